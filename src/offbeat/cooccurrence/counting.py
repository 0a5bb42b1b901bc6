"""Counting the contexts in which two items agree, one block of items at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from offbeat.cooccurrence.agreement import Agreement
from offbeat.data.histories import Profiles
from offbeat.errors import LimitError
from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned, unsigned_code
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.simd import prefetch
from offbeat.kernels.types import Codes, Longs
from offbeat.parallel import run_blocks

_NO_CODES: Codes = np.empty(0, np.int32)


class Counts(NamedTuple):
    """For consecutive items: the others that each co-occurs with, in any order, and how often."""

    offsets: Longs
    item: Codes
    count: Codes  # type: ignore[assignment]


class ContextIndex(NamedTuple):
    """Usage contexts, indexed by item."""

    #: The items of every context, end to end.
    members: Codes
    #: Where each item's rows of `spans` begin.
    offsets: Longs
    #: One row per appearance: the first and last position in `members` of what the item
    #: co-occurs with there, and how much that context counts.
    spans: Codes
    #: The total length of each item's spans, which is what it costs to count.
    work: Longs
    #: How many contexts hold each item, and how many there are; both by weight.
    frequency: Longs
    contexts: int

    @classmethod
    def of(
        cls,
        contexts: Profiles,
        items: int,
        agreement: Agreement | None = None,
        weights: Codes = _NO_CODES,
    ) -> ContextIndex:
        """Without `agreement` every pair agrees. Each context counts `weights` times, or once."""
        members, first, last = contexts.item, _NO_CODES, _NO_CODES
        blanks = np.empty(0, np.int64)
        if agreement:
            members, first, last = agreement.arrange(contexts)
            if (blank := np.isnan(contexts.rating)).any():
                blanks = np.diff(offsets_of(blank)[contexts.offsets])
        tallies = np.zeros((3, items), np.int64)
        offsets, spans = _index(contexts.offsets, members, first, last, blanks, weights, tallies)
        if max(len(members), tallies[1].max()) >= 2**31:
            raise LimitError("this log is too large to count on one machine; fit it on Spark")
        used = np.diff(contexts.offsets) > 0
        total = weights[used].sum() if len(weights) else used.sum()
        return cls(
            members.astype(member_type(items), copy=False),
            offsets,
            spans,
            tallies[0],
            tallies[1],
            int(total),
        )

    def count(self, start: int, stop: int) -> Counts:  # type: ignore[override]
        """O11 of the items from `start` to `stop`, for every pair that has any."""
        items = len(self.work)
        room = int(np.minimum(self.work[start:stop], items).sum()) + 1
        offsets, item, count = (
            np.zeros(stop - start + 1, np.int64),
            np.empty(room, np.int32),
            np.empty(room, np.int32),
        )
        tally = np.zeros(items, np.int32)
        _count(
            self.members, self.offsets, self.spans, self.work, start, tally, offsets, item, count
        )
        return Counts(offsets, item[: offsets[-1]], count[: offsets[-1]])

    def run_blocks[Result](self, work: Callable[[int, int], Result], label: str) -> list[Result]:
        """`work(start, stop)` on blocks of items whose counts stay in the processor's cache."""
        items = len(self.work)
        cost = offsets_of(self.work + 8 * np.minimum(self.work, items) + 200)
        return run_blocks(work, cost, max(4e6, 30 * items), label)


def context_weights(contexts: Profiles) -> Codes:
    """A long context counts for less per pair of items.

    They are whole numbers, so that sums do not depend on the order in which they are made.
    """
    lengths = np.diff(contexts.offsets)
    weights: Codes = np.rint(256 / np.sqrt(np.maximum(lengths, 4))).astype(np.int32) * (lengths > 0)
    return weights


def member_type(items: int) -> Any:
    """Counting waits mostly for the members, so they take half the room where they can."""
    return np.uint16 if items <= 2**16 else np.int32


@kernel
def _index(
    offsets: Longs,
    members: Codes,
    first: Codes,
    last: Codes,
    blanks: Longs,
    weights: Codes,
    tallies: Longs,
) -> tuple[Longs, Codes]:
    work, frequency, cursor = tallies[0], tallies[1], tallies[2]
    for row in range(len(offsets) - 1):
        rated = offsets[row] + blanks[row] if len(blanks) and blanks[row] else offsets[row + 1]
        for at in range(offsets[row], offsets[row + 1]):
            frequency[members[at]] += weights[row] if len(weights) else 1
            cursor[members[at]] += 1 + (at >= rated)
    starts = np.zeros(len(work) + 1, np.int64)
    for item in range(len(work)):
        starts[item + 1] = starts[item] + cursor[item]
        cursor[item] = starts[item]
    spans = np.empty((starts[-1], 3), np.int32)
    for row in range(len(offsets) - 1):
        start, stop, weight = offsets[row], offsets[row + 1], weights[row] if len(weights) else 1
        rated = start + blanks[row] if len(blanks) and blanks[row] else stop
        for at in range(start, stop):
            item = members[at]
            begin, end = (signed(first[at]), signed(last[at])) if len(first) else (start, stop)
            # A rated item gets a second span where its context has blanks.
            for _ in range(1 + (at >= rated)):
                span = cursor[item]
                spans[span, 0], spans[span, 1], spans[span, 2] = begin, end, weight
                cursor[item] += 1
                work[item] += end - begin
                begin, end = start, rated
    return starts, spans


@kernel_step
def add_spans(members: Codes, spans: Codes, begin: int, end: int, tally: Codes) -> None:
    """Add one item's co-occurrences, itself included, to a counter per item."""
    for span in range(begin, end):
        # On a large log the spans come from main memory, so the next is fetched during this one.
        weight, following = spans[span, 2], min(span + 1, len(spans) - 1)
        ahead, line = spans[following, 0], 64 // members.itemsize
        for at in range(ahead, min(spans[following, 1], ahead + 32 * line), line):
            prefetch(members, at)
        for at in range(unsigned(spans[span, 0]), unsigned(spans[span, 1])):
            tally[unsigned_code(members[at])] += weight


@kernel_step
def clear_spans(
    members: Codes, spans: Codes, begin: int, end: int, work: int, tally: Codes
) -> None:
    """Undo `add_spans`."""
    if 8 * work > len(tally):
        for item in range(len(tally)):
            tally[item] = 0
    else:
        for span in range(begin, end):
            for at in range(unsigned(spans[span, 0]), unsigned(spans[span, 1])):
                tally[unsigned_code(members[at])] = 0


@kernel
def _count(
    members: Codes,
    starts: Longs,
    spans: Codes,
    work: Longs,
    start: int,
    tally: Codes,
    offsets: Longs,
    other: Codes,
    count: Codes,
) -> None:
    filled = unsigned(0)
    for row in range(len(offsets) - 1):
        item = start + row
        add_spans(members, spans, starts[item], starts[item + 1], tally)
        tally[item] = 0
        if 2 * work[item] > len(tally):
            for found in range(len(tally)):
                other[filled], count[filled] = found, tally[found]
                filled += unsigned(tally[found] > 0)
                tally[found] = 0
        else:  # visiting the spans again is cheaper than visiting the catalogue
            for span in range(starts[item], starts[item + 1]):
                for at in range(unsigned(spans[span, 0]), unsigned(spans[span, 1])):
                    member = unsigned_code(members[at])
                    other[filled], count[filled] = member, tally[member]
                    filled += unsigned(tally[member] > 0)
                    tally[member] = 0
        offsets[row + 1] = filled
