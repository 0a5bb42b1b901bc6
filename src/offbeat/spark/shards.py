"""What a block of items needs from one part of a log, and the sums over many such shards."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from offbeat.cooccurrence.counting import ContextIndex, Counts, member_type
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import group, offsets_of, row_of_each
from offbeat.kernels.types import Codes, Longs

#: Shards are counted together up to this size, and while no count can pass 32 bits.
_ROUND_BYTES, _LARGEST_COUNT = 2**26, 2**31 - 1


class IndexShard(NamedTuple):
    """The `ContextIndex.spans` of consecutive items, with only the members that they cover."""

    members: NDArray[Any]
    offsets: NDArray[Any]
    begin: NDArray[Any]
    length: NDArray[Any]
    weight: NDArray[Any]
    #: No count passes this.
    largest: int

    @classmethod
    def of(cls, usage: ContextIndex, start: int, stop: int) -> IndexShard:
        offsets = usage.offsets[start : stop + 1]
        spans = usage.spans[offsets[0] : offsets[-1]]
        members, begin = np.empty_like(usage.members), np.empty(len(spans), np.int32)
        size = _cover(usage.members, spans, np.argsort(spans[:, 0]), members, begin)
        return cls(
            narrowed(members[:size]),
            narrowed(offsets - offsets[0]),
            narrowed(begin),
            narrowed(spans[:, 1] - spans[:, 0]),
            narrowed(spans[:, 2]),
            int(usage.frequency[start:stop].max()),
        )

    @property
    def size(self) -> int:
        """The bytes that it takes to count."""
        return 4 * len(self.members) + 12 * len(self.begin)


def rounds(shards: Iterable[IndexShard], start: int, items: int) -> Iterator[ContextIndex]:
    """Shards for the items from `start` on, joined into as few indexes as are safe to count."""
    held: list[IndexShard] = []
    size = largest = 0
    for shard in shards:
        if held and (size + shard.size > _ROUND_BYTES or largest + shard.largest > _LARGEST_COUNT):
            yield _joined(held, start, items)
            held, size, largest = [], 0, 0
        held.append(shard)
        size, largest = size + shard.size, largest + shard.largest
    if held:
        yield _joined(held, start, items)


def add_counts(first: Counts, second: Counts, items: int, dtype: type[np.integer]) -> Counts:
    """The counts of the same items in two parts of a log together."""
    shape = len(first.offsets) - 1, items
    left, right = (
        csr_array((count.astype(dtype, copy=False), item, offsets.astype(np.int32)), shape)
        for offsets, item, count in (first, second)
    )
    total = left + right
    return Counts(total.indptr.astype(np.int64), total.indices, total.data)


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers from 0, in the fewest bytes."""
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def _joined(shards: list[IndexShard], start: int, items: int) -> ContextIndex:
    members, _, begin, length, weight, _ = zip(*shards, strict=True)
    first = np.concatenate(begin, dtype=np.int32)
    first += np.repeat(
        offsets_of(np.array([len(m) for m in members]))[:-1], [len(b) for b in begin]
    )
    lengths = np.concatenate(length, dtype=np.int32)
    spans = np.stack([first, first + lengths, np.concatenate(weight, dtype=np.int32)], axis=1)
    item = start + np.concatenate([row_of_each(each.offsets) for each in shards])
    offsets, order = group(item, items)
    work = np.bincount(item, lengths, items).astype(np.int64)
    no_margins = np.empty(0, np.int64), 0
    return ContextIndex(
        np.concatenate(members, dtype=member_type(len(work)), casting="unsafe"),
        offsets,
        spans[order],
        work,
        *no_margins,
    )


@kernel
def _cover(members: Codes, spans: Codes, order: Longs, covered: Codes, begin: Codes) -> int:
    """Copy the members that any span covers, visiting the spans from left to right."""
    reached = skipped = 0
    for span in order:
        first, last = spans[span, 0], spans[span, 1]
        skipped += max(first - reached, 0)
        for at in range(max(first, reached), last):
            covered[at - skipped] = members[at]
        reached, begin[span] = max(reached, last), first - skipped
    return reached - skipped
