"""Counting what follows what, within a few events."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offbeat.cooccurrence.counting import Counts
from offbeat.data.histories import Histories
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, unsigned, unsigned_code
from offbeat.kernels.grouping import group, row_of_each
from offbeat.kernels.simd import prefetch
from offbeat.kernels.types import Bytes, Codes, Longs
from offbeat.parallel import run_blocks

WINDOW = 8
#: What a pair counts at a distance of 1. Whole numbers add up alike in any order.
_UNIT = 256
#: More events than this at one time are an import or a wholesale order, and teach no sequence.
_LARGEST_STEP = 200
#: What a pair counts, by twice its distance.
_BY_DISTANCE = np.rint(_UNIT * (np.arange(1, 1000) / 2).clip(1) ** -0.7).astype(np.int64)


class FollowIndex(NamedTuple):
    """Histories in time order, indexed by item.

    Events at one time form a *step*, and have no order among themselves.
    """

    item: Codes
    #: For each event: the size of its step, at most 255, and the step's events from this one on.
    step: Bytes
    left: Bytes
    #: Whether the event ends its history.
    last: Bytes
    #: Each item's events: `events[offsets[item] : offsets[item + 1]]`.
    offsets: Longs
    events: Codes
    #: How many events ahead count, and whether an item can follow itself.
    window: int
    repeats: bool

    @classmethod
    def of(
        cls, sequences: Histories, items: int, window: int = WINDOW, repeats: bool = False
    ) -> FollowIndex:
        step, left, last = np.zeros((3, len(sequences.item)), np.uint8)
        _mark_steps(sequences.offsets, sequences.time, step, left, last)
        return cls(sequences.item, step, left, last, *group(sequences.item, items), window, repeats)

    def count(self, start: int, stop: int) -> Counts:  # type: ignore[override]
        """For the items from `start` to `stop`: each follower, weighted by 1 / distance^0.7."""
        items = len(self.offsets) - 1
        reach = np.diff(self.offsets[start : stop + 1]) * (2 * self.window + _LARGEST_STEP)
        room, offsets = np.minimum(reach, items).sum() + 1, np.zeros(stop - start + 1, np.int64)
        other, count = np.empty(room, np.int32), np.empty(room, np.int64)
        _count(self[:], start, _BY_DISTANCE, np.zeros(items, np.int64), offsets, other, count)
        return Counts(offsets, other[: offsets[-1]], count[: offsets[-1]])

    def links(self, select: Callable[[Counts, int], Links]) -> Links:
        """`select` of the counts of each block of items, given the block's start."""
        blocks = run_blocks(
            lambda start, stop: select(self.count(start, stop), start),
            self.offsets,
            max(2e4, len(self.offsets) / 2),
            "Counting what follows",
        )
        return Links.stack(blocks)


def strongest_follows(
    counts: Counts, start: int, events: Longs, k: int, penalty: float = 0.2
) -> Links:
    """Each item's `k` best followers, by count / (its events + 3) / (theirs + 1)^`penalty`."""
    own = _UNIT * (events[start + row_of_each(counts.offsets)] + 3.0)
    score = (counts.count / own / (events[counts.item] + 1.0) ** penalty).astype(np.float32)
    return Links(counts.offsets, counts.item, score).best(k)


@kernel
def _mark_steps(offsets: Longs, time: Longs, step: Bytes, left: Bytes, last: Bytes) -> None:
    for row in range(len(offsets) - 1):
        first, end = offsets[row], offsets[row + 1]
        while first < end:
            stop = first + 1
            while len(time) and stop < end and time[stop] == time[first]:
                stop += 1
            for at in range(first, stop):
                step[at], left[at] = min(stop - first, 255), min(stop - at, 255)
            first, last[stop - 1] = stop, stop == end


@kernel
def _count(
    index: tuple[Codes, Bytes, Bytes, Bytes, Longs, Codes, int, bool],
    start: int,
    by_distance: Longs,
    tally: Longs,
    offsets: Longs,
    other: Codes,
    count: Longs,
) -> None:
    """The distance between events of two steps is its mean over the orders that they could have.

    Events of one small step follow each other at half weight.
    """
    item, step, left, last, starts, events, window, repeats = index
    filled = unsigned(0)
    for row in range(len(offsets) - 1):
        for use in range(starts[start + row], starts[start + row + 1]):
            ahead, event = events[min(use + 6, len(events) - 1)], np.int64(events[use])
            for column in step, left, last:
                prefetch(column, ahead)
            prefetch(item, ahead)
            size, end = np.int64(step[event]), event + left[event]
            at = end - size if 1 < size <= window else end
            while size <= _LARGEST_STEP and (at < end or not last[at - 1]):
                gap = at + left[at] - step[at] - end  # the events between the two steps
                if gap >= window or step[at] > _LARGEST_STEP:
                    break
                weight = by_distance[2 * (size + 1) // 3 - 1] // 2
                if at >= end:
                    weight = by_distance[2 * gap + size + step[at] - 1]
                follower = unsigned_code(item[at])
                if follower != start + row or (repeats and at >= end):
                    other[filled] = follower
                    filled += unsigned(tally[follower] == 0)
                    tally[follower] += weight
                at += 1
        for found in range(offsets[row], np.int64(filled)):
            count[found], tally[other[found]] = tally[other[found]], 0
        offsets[row + 1] = filled
