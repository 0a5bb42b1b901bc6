"""Weighted links from each item to a few others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.arrays import Codes, Flags, Floats, Longs, kernel
from offbeat.data.grouping import offsets_of, row_of_each


class Links(NamedTuple):
    """A square sparse matrix over items, by rows."""

    offsets: Longs
    item: Codes
    weight: Floats

    @classmethod
    def stack(cls, blocks: list["Links"]) -> "Links":
        """Blocks of consecutive rows as one matrix."""
        return cls(
            offsets_of(np.concatenate([np.diff(block.offsets) for block in blocks])),
            np.concatenate([block.item for block in blocks]),
            np.concatenate([block.weight for block in blocks]),
        )

    @classmethod
    def identity(cls, items: int) -> "Links":
        return cls(
            np.arange(items + 1), np.arange(items, dtype=np.int32), np.ones(items, np.float32)
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> "Links":
        return cls(*(arrays[f"{name}.{field}"] for field in cls._fields))

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return {f"{name}.{field}": values for field, values in self._asdict().items()}

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    def row(self, item: int) -> tuple[Codes, Floats]:
        span = slice(self.offsets[item], self.offsets[item + 1])
        return self.item[span], self.weight[span]

    def block(self, start: int, stop: int) -> "Links":
        """Consecutive rows, as views."""
        span = slice(self.offsets[start], self.offsets[stop])
        return Links(
            self.offsets[start : stop + 1] - span.start, self.item[span], self.weight[span]
        )

    def transposed(self) -> "Links":
        """The same links reversed, with each row in ascending order of item."""
        offsets = np.zeros(self.rows + 2, np.int64)
        item, weight = np.empty_like(self.item), np.empty_like(self.weight)
        _transpose(*self, offsets, item, weight)
        return Links(offsets[:-1], item, weight)

    def first(self, k: int) -> "Links":
        """The first `k` links of each row."""
        place = np.arange(len(self.item)) - np.repeat(self.offsets[:-1], np.diff(self.offsets))
        return self.where(place < k)

    def where(self, kept: Flags) -> "Links":
        """Only the flagged links."""
        return Links(offsets_of(kept)[self.offsets], self.item[kept], self.weight[kept])

    def normalized(self) -> "Links":
        """Each row scaled to unit length."""
        unit = np.empty_like(self.weight)
        _normalize(self.offsets, self.weight, unit)
        return self._replace(weight=unit)

    def to_dense(self) -> Floats:
        """As an items × items array, for looking at small examples."""
        dense = np.zeros((self.rows, self.rows), np.float32)
        dense[row_of_each(self.offsets), self.item] = self.weight
        return dense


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
def _normalize(offsets: Longs, weight: Floats, unit: Floats) -> None:
    for row in range(len(offsets) - 1):
        squares = 0.0
        for value in weight[offsets[row] : offsets[row + 1]]:
            squares += np.float64(value) * value
        scale = 1 / np.sqrt(squares)
        for at in range(offsets[row], offsets[row + 1]):
            unit[at] = weight[at] * scale
