"""Weighted links from each item to a few others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.kernels.compile import kernel, unsigned
from offbeat.kernels.grouping import offsets_of, row_of_each, spans
from offbeat.kernels.top_k import item_of, key_buffer, score_of, sort_best, top_k
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.parallel import run_blocks

#: What a model file calls the three arrays.
_KEYS = ("offsets", "item", "weight")


class Links(NamedTuple):
    """A sparse matrix by rows, usually from items to items: `item` holds the columns."""

    offsets: Longs
    item: Codes
    weight: Floats

    @classmethod
    def stack(cls, blocks: list[Links]) -> Links:
        """Blocks of consecutive rows as one matrix."""
        return cls(
            offsets_of(np.concatenate([np.diff(block.offsets) for block in blocks])),
            np.concatenate([block.item for block in blocks]),
            np.concatenate([block.weight for block in blocks]),
        )

    @classmethod
    def empty(cls, rows: int) -> Links:
        return cls(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))

    @classmethod
    def identity(cls, items: int) -> Links:
        return cls(
            np.arange(items + 1), np.arange(items, dtype=np.int32), np.ones(items, np.float32)
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> Links:
        return cls(*(arrays[f"{name}.{field}"] for field in _KEYS))

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return {f"{name}.{key}": np.asarray(each) for key, each in zip(_KEYS, self, strict=True)}

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    def row(self, item: int) -> tuple[Codes, Floats]:
        span = slice(self.offsets[item], self.offsets[item + 1])
        return self.item[span], self.weight[span]

    def row_of_each(self) -> Codes:
        return row_of_each(self.offsets)

    def take(self, rows: Codes | Longs) -> Links:
        offsets, entries = spans(self.offsets, rows)
        return Links(offsets, self.item[entries], self.weight[entries])

    def with_rows(self, more: int) -> Links:
        """With further, empty rows."""
        return self._replace(offsets=np.pad(self.offsets, (0, more), "edge"))

    def column(self, item: int) -> tuple[Codes, Floats]:
        """The rows that link to one item, and their weights."""
        entries = np.flatnonzero(self.item == item)
        return (self.offsets.searchsorted(entries, "right") - 1).astype(np.int32), self.weight[
            entries
        ]

    def mixed(self, rows: Codes, weights: Floats) -> Floats:
        """Of a square matrix: the weighted sum of some rows."""
        sums = np.zeros(self.rows, np.float32)
        _add_rows(*self, rows, weights, sums)
        return sums

    def times(self, columns: Codes, weights: Floats) -> Floats:
        """The product with a sparse vector: a number for each row."""
        vector, product = (
            np.zeros(columns.max(initial=0) + 2, np.float32),
            np.empty(self.rows, np.float32),
        )
        vector[columns] = weights
        _times(*self, vector, product)
        return product

    def block(self, start: int, stop: int) -> Links:
        """Consecutive rows, as views."""
        span = slice(self.offsets[start], self.offsets[stop])
        return Links(
            self.offsets[start : stop + 1] - span.start, self.item[span], self.weight[span]
        )

    def transposed(self, columns: int | None = None) -> Links:
        """The transpose, with each row in ascending order. Give `columns` unless it is square."""
        offsets = np.zeros((self.rows if columns is None else columns) + 2, np.int64)
        item, weight = np.empty_like(self.item), np.empty_like(self.weight)
        _transpose(*self, offsets, item, weight)
        return Links(offsets[:-1], item, weight)

    def plus_product(self, left: Links, right: Links) -> Links:
        """Each row, followed by that row of `left` × `right`."""
        lengths = np.diff(right.offsets).astype(np.int32)
        room = self.offsets + offsets_of(lengths[left.item])[left.offsets]

        def block(start: int, stop: int) -> Links:
            size, offsets = room[stop] - room[start], np.zeros(stop - start + 1, np.int64)
            item, weight = np.empty(size, np.int32), np.empty(size, np.float32)
            place = np.zeros(self.rows, np.int64)
            _add_product(self, left, right, start, place, Links(offsets, item, weight))
            return Links(offsets, item[: offsets[-1]], weight[: offsets[-1]])

        return Links.stack(run_blocks(block, room, max(1e6, 4 * self.rows)))

    def first(self, k: int) -> Links:
        """The first `k` links of each row."""
        place = np.arange(len(self.item)) - np.repeat(self.offsets[:-1], np.diff(self.offsets))
        return self.where(place < k)

    def best(self, k: int) -> Links:
        """The `k` heaviest links of each row, heaviest first. No weight is negative."""
        offsets = offsets_of(np.minimum(np.diff(self.offsets), k))
        best = Links(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32))

        def block(start: int, stop: int) -> None:
            rows = slice(start, stop + 1)
            _best(self.offsets[rows], self.item, self.weight, k, offsets[rows], *best[1:])

        run_blocks(block, self.offsets, 3e5)
        return best

    def where(self, kept: Flags) -> Links:
        """Only the flagged links."""
        return Links(offsets_of(kept)[self.offsets], self.item[kept], self.weight[kept])

    def normalized(self) -> Links:
        """Each row scaled to unit length."""
        unit = np.empty_like(self.weight)
        _normalize(self.offsets, self.weight, unit)
        return self._replace(weight=unit)


@kernel
def _best(
    starts: Longs, target: Codes, link: Floats, k: int, offsets: Longs, item: Codes, weight: Floats
) -> None:
    keys, best = key_buffer(k), np.empty(k, np.int64)
    for row in range(len(starts) - 1):
        span = slice(starts[row], starts[row + 1])
        size = top_k(link[span], target[span], np.float32(0), k, keys)
        sort_best(keys, size, best)
        for at in range(size):
            item[offsets[row] + at] = item_of(best[at])
            weight[offsets[row] + at] = score_of(best[at])


@kernel
def _transpose(
    starts: Longs, target: Codes, link: Floats, offsets: Longs, item: Codes, weight: Floats
) -> None:
    for column in target:
        offsets[column + 2] += 1
    for slot in range(2, len(offsets)):
        offsets[slot] += offsets[slot - 1]
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            place = offsets[target[at] + 1]
            item[place], weight[place], offsets[target[at] + 1] = row, link[at], place + 1


@kernel
def _add_product(
    base: Links, left: Links, right: Links, start: int, place: Longs, out: Links
) -> None:
    """`place` comes as zeros, and holds one more than where each item was last written."""
    offsets, item, weight = out
    filled = 0
    for row in range(start, start + len(offsets) - 1):
        for at in range(base.offsets[row], base.offsets[row + 1]):
            item[filled], weight[filled] = base.item[at], base.weight[at]
            filled += 1
        first = filled
        for link in range(left.offsets[row], left.offsets[row + 1]):
            middle = left.item[link]
            for at in range(right.offsets[middle], right.offsets[middle + 1]):
                target = right.item[at]
                if place[target] <= first:
                    item[filled], weight[filled] = target, 0
                    place[target] = filled = filled + 1
                weight[place[target] - 1] += left.weight[link] * right.weight[at]
        offsets[row - start + 1] = filled


@kernel
def _add_rows(
    offsets: Longs, item: Codes, weight: Floats, rows: Codes, times: Floats, sums: Floats
) -> None:
    for place, row in enumerate(rows):
        for at in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            sums[unsigned(item[at])] += times[place] * weight[at]


@kernel
def _times(offsets: Longs, item: Codes, weight: Floats, vector: Floats, product: Floats) -> None:
    """`vector` ends with a zero, which stands for all columns from there on."""
    for row in range(len(product)):
        total = np.float32(0)
        for at in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            total += weight[at] * vector[unsigned(min(item[at], len(vector) - 1))]
        product[row] = total


@kernel
def _normalize(offsets: Longs, weight: Floats, unit: Floats) -> None:
    for row in range(len(offsets) - 1):
        squares = 0.0
        for value in weight[offsets[row] : offsets[row + 1]]:
            squares += np.float64(value) * value
        scale = 1 / np.sqrt(squares)
        for at in range(offsets[row], offsets[row + 1]):
            unit[at] = weight[at] * scale
