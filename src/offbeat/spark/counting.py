"""Neighbours and their weights, from usage contexts that lie in many parts.

A part's pair counts are hundreds of times the size of its contexts. So the contexts travel, to
blocks of items, and each pair is counted and tested where it lands. Blocks are cut so that their
sums fit a task's memory, and one with much work is shared by tasks that each take some parts.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyspark import RDD

from offbeat.cooccurrence import ContextIndex, Significance
from offbeat.cooccurrence.counting import Counts
from offbeat.cooccurrence.follows import WINDOW, FollowIndex
from offbeat.cooccurrence.ridge import Equations, Rows, cell_offsets
from offbeat.data.event_types import DISLIKE
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Longs
from offbeat.models.training import Training
from offbeat.spark.cluster import keep_to_task_cores, to_partitions
from offbeat.spark.shards import IndexShard, add_counts, narrowed, rounds

#: How many sums one task holds.
TASK_SUMS = 2**25
# Counts are merged a slice of a block at a time, so that the block is never held twice.
_SLICES = 32


class Block(NamedTuple):
    """Consecutive items, and how many tasks share their counting."""

    start: int
    stop: int
    tasks: int = 1

    def holds(self, item: NDArray[Any]) -> NDArray[np.bool_]:
        return (self.start <= item) & (item < self.stop)


class Margins(NamedTuple):
    """The sums of a `ContextIndex` that add up over parts."""

    work: Longs
    frequency: Longs
    contexts: int
    members: int

    @classmethod
    def of(cls, usage: ContextIndex) -> Margins:
        return cls(usage.work, usage.frequency, usage.contexts, len(usage.members))

    def plus(self, other: Margins) -> Margins:
        return Margins(*(mine + its for mine, its in zip(self, other, strict=True)))  # type: ignore[operator]

    @property
    def dtype(self) -> type[np.integer]:
        """A type that holds any count."""
        return np.int32 if self.frequency.max() < 2**31 else np.int64


class SparkCooccurrences:
    """`offbeat.cooccurrence.Cooccurrences`, for usage contexts in parts."""

    def __init__(self, usages: RDD[ContextIndex]) -> None:
        margins = usages.map(Margins.of).treeReduce(Margins.plus)
        self.select = partial(select, usages, margins)
        self.regress = partial(regress, usages, margins)


def select(usages: RDD[ContextIndex], margins: Margins, significance: Significance) -> Links:
    """`select_each`, for a usage in parts."""
    items, slice_sums = len(margins.work), TASK_SUMS / _SLICES
    room = np.minimum(margins.work, items)

    def selected(start: int, counts: Counts | Links) -> tuple[int, Links]:
        if isinstance(counts, Counts):
            counts = significance.select(counts, start, margins.frequency, margins.contexts)
        return start, counts

    add: Callable[[Any, Any], Counts] = partial(add_counts, items=items, dtype=margins.dtype)

    def count(block: Block, usages: Iterable[ContextIndex]) -> Iterator[tuple[int, Counts | Links]]:
        slices = _cut(room[block.start : block.stop], slice_sums, block.start)
        totals: dict[int, Counts] = {}
        for usage in usages:
            for start, stop, _ in slices:
                counts = usage.count(start, stop)
                totals[start] = add(totals[start], counts) if start in totals else counts
        for start in list(totals):
            counts = totals.pop(start)
            yield selected(start, counts) if block.tasks == 1 else (start, counts)

    counted = _on_blocks(usages, margins.work, _cut(room, TASK_SUMS), count)
    merged = counted.reduceByKey(add, usages.context.defaultParallelism)
    return _stacked(merged.map(lambda found: selected(*found)))


def regress(
    usages: RDD[ContextIndex],
    margins: Margins,
    neighbours: Links,
    solve_block: Callable[[Equations, float], Links],
) -> Links:
    """The weights of `neighbours`.

    A row of an item's equations holds the counts of one neighbour. It is made in that neighbour's
    block and sent to the item's, so each item is counted once.
    """
    context, items, dtype = usages.context, neighbours.rows, margins.dtype
    cells = np.diff(cell_offsets(neighbours))
    sent = np.bincount(neighbours.item, np.diff(Rows.of(neighbours).offsets), items)
    targets = _cut(cells, min(TASK_SUMS, 1 + cells.sum() / context.defaultParallelism))
    shared = context.broadcast(neighbours)

    def deal(
        block: Block, usages: Iterable[ContextIndex]
    ) -> Iterator[tuple[int, tuple[Block, Any]]]:
        rows = Rows.of(shared.value, block.holds(shared.value.item))
        total = np.zeros(rows.offsets[-1], dtype)
        for usage in usages:
            total += rows.cells(usage, shared.value)
        edges = rows.offsets[rows.target.searchsorted([target.stop for target in targets])]
        for target, its_cells in enumerate(np.split(total, edges[:-1])):
            if len(its_cells):
                yield target, (block, narrowed(its_cells))

    def solve(target: int, dealt: Iterable[tuple[Block, Any]]) -> Iterator[tuple[int, Links]]:
        keep_to_task_cores()
        start, stop, _ = targets[target]
        links = shared.value.block(start, stop)
        offsets = Rows.of(links).offsets
        total = np.zeros(offsets[-1], dtype)
        for block, its_cells in dealt:
            _add_rows(
                offsets, np.flatnonzero(block.holds(links.item)), its_cells.astype(dtype), total
            )
        equations = Equations(start, links, cell_offsets(links), total)
        yield start, solve_block(equations, margins.frequency.sum() / max(margins.members, 1))

    try:
        dealt = _on_blocks(usages, margins.work, _cut(sent, TASK_SUMS), deal)
        return _stacked(to_partitions(dealt, len(targets)).mapPartitionsWithIndex(solve))
    finally:
        shared.destroy()


def follows(parts: RDD[Training], events: Longs, select: Callable[[Counts, int], Links]) -> Links:
    """`Training.follows`. An event has few followers, so here the counts themselves travel."""
    items, context = len(events), parts.context
    blocks = _cut(np.minimum(WINDOW * events, items), TASK_SUMS / _SLICES)

    def count(part: Training) -> Iterator[tuple[int, Counts]]:
        index = FollowIndex.of(part.sequences_without(DISLIKE), items)
        return ((start, index.count(start, stop)) for start, stop, _ in blocks)

    add = partial(add_counts, items=items, dtype=np.int64)
    tasks = max(context.defaultParallelism, len(blocks) // _SLICES)
    summed = parts.flatMap(count).reduceByKey(add, tasks)
    return _stacked(summed.map(lambda block: (block[0], select(block[1], block[0]))))


def _on_blocks[Result](
    usages: RDD[ContextIndex],
    work: Longs,
    blocks: list[Block],
    count: Callable[[Block, Iterable[ContextIndex]], Iterable[Result]],
) -> RDD[Result]:
    """`count` for each block, on the contexts that hold its items."""
    items, parts = len(work), usages.getNumPartitions()
    fair_share = 1 + work.sum() / usages.context.defaultParallelism
    shares = (math.ceil(work[start:stop].sum() / fair_share) for start, stop, _ in blocks)
    blocks = [
        block._replace(tasks=max(1, min(share, parts)))
        for block, share in zip(blocks, shares, strict=True)
    ]
    tasks = [block for block in blocks for _ in range(block.tasks)]

    def send(part: int, usages: Iterable[ContextIndex]) -> Iterator[tuple[int, IndexShard]]:
        for usage in usages:
            task = 0
            for block in blocks:
                yield task + part % block.tasks, IndexShard.of(usage, block.start, block.stop)
                task += block.tasks

    def receive(task: int, shards: Iterable[IndexShard]) -> Iterable[Result]:
        keep_to_task_cores()
        return count(tasks[task], rounds(shards, tasks[task].start, items))

    return to_partitions(usages.mapPartitionsWithIndex(send), len(tasks)).mapPartitionsWithIndex(
        receive
    )


def _cut(costs: NDArray[Any], most: float, first: int = 0) -> list[Block]:
    """Blocks of the items from `first` on that cost `most`, give or take one item."""
    total = np.cumsum(costs)
    inner = 1 + total.searchsorted(np.arange(most, total[-1], most))
    edges = sorted({0, len(costs), *inner.tolist()})
    return [Block(first + start, first + stop) for start, stop in pairwise(edges)]


def _stacked(blocks: RDD[tuple[int, Links]]) -> Links:
    return Links.stack([links for _, links in sorted(blocks.collect(), key=lambda each: each[0])])


@kernel
def _add_rows(offsets: Longs, rows: Longs, cells: NDArray[Any], total: NDArray[Any]) -> None:
    taken = 0
    for row in rows:
        for at in range(offsets[row], offsets[row + 1]):
            total[at] += cells[taken]
            taken += 1
