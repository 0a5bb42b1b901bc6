"""Events grouped by user (`Histories`), and the same with one entry per item (`Profiles`)."""

from typing import NamedTuple

import numpy as np

from offbeat.data.event_types import DISLIKE, NO_TYPES, SKIP, TARGET, EventTypes
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.data.sessions import time_order
from offbeat.kernels.compile import kernel, kernel_step
from offbeat.kernels.grouping import group, offsets_of, row_of_each, sort_span, spans
from offbeat.kernels.types import Bytes, Codes, Doubles, Flags, Floats, Longs
from offbeat.parallel import run_blocks

NO_FLOATS: Floats = np.empty(0, np.float32)
NO_TIMES: Longs = np.empty(0, np.int64)
NO_BYTES: Bytes = np.empty(0, np.uint8)


class Profiles(NamedTuple):
    """Sparse rows, one per user or usage context, with each item once and in ascending order."""

    offsets: Longs
    item: Codes
    #: The latest rating; the mean of those that are equally late; NaN if there is none.
    rating: Floats
    #: How strongly the item speaks for the user: preference (0 to 1) times recency.
    weight: Floats
    #: The same, summed over every time that the item was used.
    total_weight: Floats
    #: The highest of its events' roles, as in `offbeat.data.event_types`; but a later target lifts
    #: a dislike, and the lowest rating is one.
    role: Bytes

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    def block(self, start: int, stop: int) -> Profiles:
        """Consecutive rows, as views."""
        first, last = self.offsets[start], self.offsets[stop]
        return Profiles._make(
            (self.offsets[start : stop + 1] - first, *(v[first:last] for v in self[1:]))
        )

    def take(self, rows: Codes | Longs) -> Profiles:
        """Some of the rows. A negative row is empty."""
        return self._gather(*spans(self.offsets, rows))

    @classmethod
    def stack(cls, parts: list[Profiles]) -> Profiles:
        """The rows of one after the rows of another."""
        if len(parts) == 1:
            return parts[0]
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(offsets, *map(np.concatenate, zip(*(part[1:] for part in parts), strict=True)))

    def where(self, kept: Flags) -> Profiles:
        """Only the flagged entries."""
        if kept.all():
            return self
        return self._gather(offsets_of(kept)[self.offsets], np.flatnonzero(kept))

    def split(self, longest: int) -> tuple[Profiles, Codes]:
        """Rows longer than `longest` split round-robin, and the row that each came from.

        Counting pairs in a row takes the square of its length; this keeps the cost linear.
        """
        lengths = np.diff(self.offsets)
        pieces = np.maximum(-(-lengths // longest), 1)
        firsts = offsets_of(pieces)
        if firsts[-1] == self.rows:
            return self, row_of_each(firsts)
        row = self.row_of_each()
        piece = firsts[row] + (np.arange(len(row)) - self.offsets[row]) % pieces[row]
        return self._gather(*group(piece.astype(np.int32), firsts[-1])), row_of_each(firsts)

    def hidden(self, repeats: bool) -> Profiles:
        """The entries that a list may not hold."""
        return self.where(self.role >= TARGET + repeats)

    def mean_ratings(self) -> Doubles:
        """Each row's mean rating; NaN for a row without one."""
        means = np.empty(self.rows)
        _row_means(self.offsets, self.rating, means)
        return means

    def row_of_each(self) -> Codes:
        return row_of_each(self.offsets)

    def _gather(self, offsets: Longs, entries: Codes | Longs) -> Profiles:
        return Profiles._make((offsets, *(values.take(entries) for values in self[1:])))


class Histories(NamedTuple):
    """Sparse rows of events, repeats included. A column that the log lacks is empty."""

    offsets: Longs
    item: Codes
    rating: Floats = NO_FLOATS
    time: Longs = NO_TIMES
    type: Bytes = NO_BYTES
    quantity: Floats = NO_FLOATS

    @classmethod
    def of(cls, events: Interactions, row: Codes, rows: int) -> Histories:
        """The events grouped by `row`, in log order. Those with a negative row are left out."""
        columns = {name: getattr(events, name) for name in cls._fields[1:]}
        columns = {name: values for name, values in columns.items() if values is not None}
        if len(row) and row[0] >= 0 and (row[:-1] <= row[1:]).all():  # grouped already, as is usual
            offsets = row.searchsorted(np.arange(rows + 1, dtype=row.dtype))
            return cls(offsets, **columns)
        offsets, order = group(row, rows)
        return cls(offsets, **columns)._gather(offsets, order)

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: Codes | Longs) -> Histories:
        """Some of the rows. A negative row is empty."""
        return self._gather(*spans(self.offsets, rows))

    def block(self, start: int, stop: int) -> Histories:
        """Consecutive rows, as views."""
        first, last = self.offsets[start], self.offsets[stop]
        columns = [values[first:last] for values in self[1:]]
        return Histories._make((self.offsets[start : stop + 1] - first, *columns))

    def where(self, kept: Flags) -> Histories:
        """Only the flagged events."""
        return self._gather(offsets_of(kept)[self.offsets], np.flatnonzero(kept))

    def skipped(self, types: EventTypes) -> Flags | None:
        """Which events are skips; None if the events have no types."""
        return types.roles[self.type] == SKIP if len(self.type) else None

    def in_time_order(self) -> Histories:
        """Each row oldest first. Without times, that is the order that it has."""
        if not len(self.time):
            return self
        return self._gather(self.offsets, time_order(self.offsets, self.time))

    def profiles(
        self,
        scale: Scale,
        types: EventTypes = NO_TYPES,
        recency: Floats = NO_FLOATS,
        emphasis: float = 1.0,
    ) -> Profiles:
        """One entry per item. `recency` weighs each event; `emphasis` is a power of preference."""
        size, lengths = len(self.item), np.empty(self.rows, np.int64)
        item, values = np.empty(size, np.int32), np.empty((3, size), np.float32)
        role, events = np.empty(size, np.uint8), (*self[1:5], recency)

        def collapse(start: int, stop: int) -> slice:
            offsets = self.offsets[start : stop + 1]
            out = lengths[start:stop], item, values, role
            end = _collapse(offsets, events, types.roles, types.worth, *scale, emphasis, out)
            return slice(offsets[0], end)

        columns, end = (item, *values, role), 0
        for part in run_blocks(collapse, self.offsets, 2e5):
            start, end = end, end + part.stop - part.start
            for column in columns if start < part.start else ():  # close the gap that repeats left
                column[start:end] = column[part]
        return Profiles._make((offsets_of(lengths), *(column[:end] for column in columns)))

    def _gather(self, offsets: Longs, entries: Codes | Longs) -> Histories:
        columns = (values.take(entries) if len(values) else values for values in self[1:])
        return Histories._make((offsets, *columns))


@kernel_step
def hides(role: int, repeats: bool) -> bool:
    """`Profiles.hidden`, for kernels."""
    return role >= TARGET + repeats


@kernel
def _collapse(
    offsets: Longs,
    events: tuple[Codes, Floats, Longs, Bytes, Floats],
    role_of: Bytes,
    worth_of: Floats,
    low: float,
    high: float,
    emphasis: float,
    out: tuple[Longs, Codes, Floats, Bytes],
) -> int:
    (item, rating, time, kind, recency), (lengths, distinct, values, roles) = events, out
    longest, never = 0, np.iinfo(np.int64).min
    for row in range(len(lengths)):
        longest = max(longest, offsets[row + 1] - offsets[row])
    keys, order = np.empty(longest, np.int64), np.empty(longest, np.int64)
    scratch = np.empty(longest + 257, np.int64)
    filled = offsets[0]
    for row in range(len(lengths)):
        start, size, before = offsets[row], offsets[row + 1] - offsets[row], filled
        for at in range(size):
            keys[at] = item[start + at]
        sort_span(keys, order, size, scratch)
        at = 0
        while at < size:
            current, total, ratings, latest = keys[order[at]], 0.0, 0, 0
            weight = total_weight = 0.0
            role, taken, disliked = 0 if len(kind) else TARGET, never, never
            while at < size and keys[order[at]] == current:
                event = start + order[at]
                at += 1
                fresh = recency[event] if len(recency) else 1.0
                if len(kind):
                    its, when = role_of[kind[event]], time[event] if len(time) else 0
                    role, fresh = max(role, its), fresh * worth_of[kind[event]]
                    taken = max(taken, when) if its == TARGET else taken
                    disliked = max(disliked, when) if its == DISLIKE else disliked
                weight, total_weight = max(weight, fresh), total_weight + fresh
                if len(rating) and not np.isnan(rating[event]):
                    when = time[event] if len(time) else 0
                    if ratings == 0 or when > latest:
                        total, ratings, latest = 0.0, 0, when
                    if when == latest:
                        total, ratings = total + rating[event], ratings + 1
            mean = total / ratings if ratings else np.nan
            graded = ratings > 0 and high > low
            mean = min(max(mean, low), high) if graded else mean
            preference = (mean - low) / (high - low) if graded else 1.0
            role = DISLIKE if preference == 0 else TARGET if taken > disliked else role
            preference *= role != DISLIKE
            if emphasis != 1:
                preference = preference * preference if emphasis == 2 else preference**emphasis
            distinct[filled], values[0, filled], roles[filled] = current, mean, role
            values[1, filled], values[2, filled] = preference * weight, preference * total_weight
            filled += 1
        lengths[row] = filled - before
    return int(filled)


@kernel
def _row_means(offsets: Longs, values: Floats, means: Doubles) -> None:
    for row in range(len(means)):
        total, count = 0.0, 0
        for at in range(offsets[row], offsets[row + 1]):
            if not np.isnan(values[at]):
                total, count = total + values[at], count + 1
        means[row] = total / count if count else np.nan
