"""What DANCE found in one log, as arrays and as frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from offbeat.dance.description import Describer
from offbeat.dance.sequences import Sequences
from offbeat.dance.track import Track
from offbeat.data.catalog import Catalog
from offbeat.data.interactions import NO_TIME, Interactions
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.similarity import Similarity


@dataclass(frozen=True, eq=False)
class Detection:
    """`track` follows `log`, the sequences of `events`, with the item codes of `catalog`."""

    events: Interactions
    log: Sequences
    track: Track
    paused: Flags
    catalog: Catalog
    similarity: Similarity
    describer: Callable[[], Describer]

    @cached_property
    def opens(self) -> Flags:
        """Which events are the first of a context."""
        opens = self.track.change.copy()
        opens[self.log.firsts()] = True
        return opens

    def context_ids(self) -> Codes:
        """For each row of the log, a context that no other user has; -1 if it is in none."""
        ids = np.full(len(self.events), -1, np.int32)
        ids[self.log.row] = np.cumsum(self.opens) - 1
        return ids

    def frame(self) -> pl.DataFrame:
        """A row per event."""
        log, track = self.log, self.track
        position, context = np.empty(len(log.item), np.int32), np.empty(len(log.item), np.int32)
        _number(log.offsets, track.change, position, context)
        return pl.DataFrame(
            {
                "user": self._users(log.owners()),
                "position": position,
                "item": self.events.items.decode(log.item),
                "diversity": pl.Series(track.diversity, nan_to_null=True),
                "score": track.score,
                "change": track.change,
                "context": context,
            }
        )

    @cached_property
    def explained(self) -> pl.DataFrame:
        """`frame`, with why each context began, what it is like, and each attribute's diversity."""
        context = np.cumsum(self.opens) - 1
        first = pl.Series(context).set(pl.Series(~self.track.change), None)
        curves = zip(self.similarity.names, self.track.by_attribute.T, strict=True)
        return self.frame().with_columns(
            pl.Series("pause", self.paused),
            self._moved().gather(first),
            self._descriptions().gather(context),
            *(pl.Series(f"diversity: {name}", curve, nan_to_null=True) for name, curve in curves),
        )

    def contexts(self) -> pl.DataFrame:
        """A row per context."""
        starts, offsets = self._offsets[:-1], self.log.offsets
        owner = offsets.searchsorted(starts, "right") - 1
        context = np.arange(len(starts)) - starts.searchsorted(offsets[owner])
        times = [] if self.events.time is None else [self.times(starts)]
        return pl.select(
            self._users(owner.astype(np.int32)).alias("user"),
            pl.Series("context", context, pl.Int32),
            pl.Series("position", starts - offsets[owner], pl.Int32),
            *times,
            pl.Series("length", np.diff(self._offsets)),
            pl.Series("score", self.track.score[starts]),
            pl.Series("pause", self.paused[starts]),
            self._moved(),
            self._descriptions(),
        )

    def times(self, entries: Longs | slice = slice(None)) -> pl.Series:
        """When each event began; null if the log does not say."""
        time = np.full(len(self.events), NO_TIME) if self.events.time is None else self.events.time
        ordered = pl.Series("time", time[self.log.row[entries]])
        return ordered.replace(NO_TIME, None).cast(pl.Datetime("us", "UTC"))

    def summary(self) -> str:
        """What was found, in a sentence or two."""
        changes, events = int(self.track.change.sum()), len(self.opens)
        pauses = f", {self.paused.sum():,} of them after a long pause" if self.paused.any() else ""
        skipped = self.log.skipped(self.events)
        blind = (np.isnan(self.track.diversity) & (skipped is None or ~skipped)).mean()
        caveat = f" {blind:.0%} of events had nothing to be compared by." if blind >= 0.05 else ""
        return (
            f"Found {changes:,} change{'s' * (changes != 1)} in {events:,} events{pauses}.{caveat}"
        )

    @cached_property
    def _offsets(self) -> Longs:
        return np.append(np.flatnonzero(self.opens), len(self.opens))

    def _users(self, owner: Codes) -> pl.Series:
        """Guests' baskets come after the users, and have no id."""
        labels = self.events.users.labels
        if len(self.log.offsets) - 1 == len(labels):
            return labels.gather(owner)
        return labels.clone().extend_constant(None, 1).gather(np.minimum(owner, len(labels)))

    def _moved(self) -> pl.Series:
        """For each context, the attributes that moved at its start."""
        starts = self._offsets[:-1]
        flags = self.track.moved[starts] & self.track.change[starts, None]
        # Few sets of attributes occur, so each is spelled out once.
        packed = np.packbits(flags, axis=1)
        _, firsts, which = np.unique(
            packed.view(f"S{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        sets = [list(compress(self.similarity.names, row)) for row in flags[firsts].tolist()]
        return pl.Series("moved", sets, pl.List(pl.String)).gather(which)

    def _descriptions(self) -> pl.Series:
        skipped = self.log.skipped(self.events)
        words = self.describer().describe(self._offsets, self.track.item, skipped)
        return pl.Series("description", words, pl.String)


@kernel
def _number(offsets: Longs, change: Flags, position: Codes, context: Codes) -> None:
    for row in range(len(offsets) - 1):
        changes = 0
        for at in range(offsets[row], offsets[row + 1]):
            changes += change[at]
            position[at], context[at] = at - offsets[row], changes
