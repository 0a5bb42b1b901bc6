"""A fitted detector, on item codes."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offbeat.dance.boundaries import Rule, choose
from offbeat.dance.chances import score_chances
from offbeat.dance.learned import RECENT, Learned, Work
from offbeat.dance.out_of_fold import LAGS, OutOfFold
from offbeat.dance.peaks import score_peaks
from offbeat.dance.relative_diversity import LANES, Tile
from offbeat.dance.track import UNWRAPPED, Track, what_moved
from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.parallel import run_blocks
from offbeat.similarity import USAGE, Similarity
from offbeat.similarity.equations import Packed

_COMPARISONS_PER_BLOCK = 1e6
#: So many events are compared at a time, which fits the processor's cache.
_TILE = 256
_NOTHING: Floats = np.empty((0, 0), np.float32)
_thread = threading.local()


class Curves(NamedTuple):
    """An entry per event."""

    #: Equation 2; NaN where nothing can be compared.
    diversity: Floats
    #: The paper's rise at a peak, or the learned chance that a session starts here.
    score: Floats
    #: True on the first item of a new context, but not on a sequence's first.
    change: Flags


@dataclass(frozen=True, eq=False)
class Detector:
    similarity: Similarity
    rule: Rule
    out_of_fold: OutOfFold
    vectors: Links | None = None
    #: None for the paper's rule.
    learned: Learned | None = None
    #: Whether it learned from spliced histories, and not from the log's session ends.
    spliced: bool = False

    @property
    def width(self) -> int:
        """How many features the network takes."""
        return len(self.learned.filling) if self.learned else 0

    @property
    def lags(self) -> int:
        """How many earlier items each item is compared with."""
        return self.rule.history + (self.rule.sight if self.learned else 0)

    @property
    def memory(self) -> int:
        """How many items before the newest one the kernels may read for its sake."""
        reach = max(self.lags, self.out_of_fold.values.shape[1] - LAGS)
        return self.lags + max(reach, RECENT) if self.learned else reach

    def follow(
        self,
        offsets: Longs,
        item: Codes,
        paused: Flags | None = None,
        skipped: Flags | None = None,
        *,
        ended: bool = True,
        by_attribute: bool = False,
    ) -> Track:
        """Scan sequences. Items with codes past the catalogue's have no attributes."""
        paused = np.zeros(len(item), np.bool_) if paused is None else paused
        packed, attributes = self.similarity.packed, len(self.similarity.names) * by_attribute
        track = Track.of(item, paused.copy(), attributes)
        if self.rule.ignores_skips and skipped is not None and skipped.any():
            heard = paused | ~skipped
            events = offsets_of(heard)[offsets], item[heard], paused[heard]
            found = self.follow(*events, ended=ended, by_attribute=by_attribute)
            track.diversity[:] = track.by_attribute[:] = np.nan
            for whole, part in zip(track[1:], found[1:], strict=True):
                whole[heard[: len(whole)]] = part
            return track

        def block(start: int, stop: int) -> None:
            sequences = offsets[start : stop + 1]
            scratch = self.scratch(sequences[-1] - sequences[0])
            self.advance(packed, track, scratch, sequences, 0, UNWRAPPED, False, ended)
            if by_attribute:
                at = sequences[0] + np.flatnonzero(track.change[sequences[0] : sequences[-1]])
                curves = track.by_attribute[at - 1], track.by_attribute[at]
                track.moved[at] = what_moved(*curves, track.moved[at], packed.weights, paused[at])

        run_blocks(block, offsets, self._events_in_a_block, "Following contexts")
        return track

    def features(self, offsets: Longs, item: Codes) -> tuple[Floats, Floats]:
        """What the network sees, and each attribute's contrast. Each has a column per event."""
        packed, width = self.similarity.packed, self.width
        kept = np.empty((width + len(packed.weights) + 1, len(item)), np.float32)
        track = Track.of(item, np.zeros(len(item), np.bool_))

        def block(start: int, stop: int) -> None:
            sequences, scratch = offsets[start : stop + 1], self.scratch(len(item))
            self.advance(packed, track, scratch, sequences, 0, UNWRAPPED, False, True, kept)

        run_blocks(block, offsets, self._events_in_a_block)
        return kept[:width], kept[width:-1]

    def scratch(self, events: int) -> tuple[Tile, Work | None]:
        """Space in which `advance` takes up to `events` at a time."""
        room, attributes = int(np.clip(events, 1, _TILE)), len(self.similarity.names)
        if not self.learned:
            return Tile.of(self.lags, attributes, min(room, 1 + 3 * _TILE // self.lags)), None
        tile = Tile.of(self.lags, attributes, room + self.lags)
        return tile, Work.of(self.learned, self.similarity.packed, tile)

    def advance(
        self,
        packed: Packed,
        track: Track,
        scratch: tuple[Tile, Work | None],
        offsets: Longs,
        resume: int,
        mask: int,
        by_slot: bool,
        ended: bool,
        kept: Floats = _NOTHING,
    ) -> int:
        """Score the events from `resume` on, as `score_peaks` describes, and `choose` changes."""
        tile, work = scratch
        spread = _zeros(LANES * len(self.similarity) if USAGE in self.similarity.names else 0)
        arrays = packed, self.out_of_fold, track, tile, spread
        events = offsets, resume, mask, by_slot, ended
        if self.learned and work:
            score_chances(*arrays, *events, self.learned, self.rule.history, work, kept)
        else:
            score_peaks(*arrays, *events)
        return choose(self.rule, track.strength, track.change, offsets, resume, mask, ended)

    @property
    def _events_in_a_block(self) -> float:
        return _COMPARISONS_PER_BLOCK / (len(self.similarity.names) * self.lags)


def _zeros(size: int) -> Floats:
    """This thread's array for `compare`, which leaves it as zeros. Its streams all share it."""
    if len(getattr(_thread, "zeros", ())) <= size:
        _thread.zeros = np.zeros(size + 1, np.float32)
    return _thread.zeros  # type: ignore[no-any-return]
