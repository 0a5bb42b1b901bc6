"""A fitted detector, on item codes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offbeat.dance.out_of_fold import OutOfFold
from offbeat.dance.relative_diversity import Tile
from offbeat.dance.scan import UNWRAPPED, Rule, Track, Work, scan
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs
from offbeat.parallel import run_blocks
from offbeat.similarity import Similarity

#: An attribute moved if its diversity rose by at least `_MOVED` of the largest rise, and its
#: weighted rise is at least `_NEGLIGIBLE` of the largest weighted one.
_MOVED, _NEGLIGIBLE = 1 / 3, 1 / 20
#: A pause is a change even if nothing moved, so there a rise has to reach this.
_NOTICEABLE = 0.05
_COMPARISONS_PER_BLOCK = 1e6
#: So many pairs of items are compared at a time, which fits the processor's cache.
_TILE = 768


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

    def follow(
        self,
        offsets: Longs,
        item: Codes,
        paused: Flags | None = None,
        *,
        ended: bool = True,
        by_attribute: bool = False,
        features: bool = False,
    ) -> Track:
        """Scan sequences. Items with codes past the catalogue's have no attributes."""
        packed, rule = self.similarity.packed, self.rule
        change = np.zeros(len(item), np.bool_) if paused is None else paused.copy()
        attributes = len(packed.weights)
        track = Track.of(item, change, attributes * by_attribute, rule.model.shape[1] * features)

        def block(start: int, stop: int) -> None:
            room = max(min(_TILE // rule.lags, len(item)), 1)
            memory = track, Tile.of(rule.lags, attributes, room), Work.of(rule, attributes)
            sequences = offsets[start : stop + 1]
            scan(packed, rule, self.out_of_fold, *memory, sequences, 0, UNWRAPPED, False, ended)

        events = _COMPARISONS_PER_BLOCK / (attributes * rule.lags)
        run_blocks(block, offsets, events, "Following contexts")
        return track


def moved(before: Floats, at: Floats, weights: Doubles, paused: Flags | bool) -> Flags:
    """Which attributes moved, from their diversities before and at each change."""
    level = np.where(np.isnan(at), 0, at)
    rise = np.where(np.isnan(before), level, level - before)
    # A change that only the look-ahead shows has no rise: then name what differs most.
    evidence = np.where(rise.max(axis=-1, keepdims=True) > 0, rise, level)
    evidence *= evidence >= _NOTICEABLE * np.asarray(paused)[..., None]
    parts = evidence * weights
    evidence *= parts >= _NEGLIGIBLE * parts.max(axis=-1, keepdims=True)
    flags: Flags = (evidence > 0) & (evidence >= _MOVED * evidence.max(axis=-1, keepdims=True))
    return flags
