"""Weighted links from each item to a few others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.arrays import Codes, Flags, Floats, Longs
from offbeat.data.grouping import group, offsets_of, row_of_each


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
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> "Links":
        return cls(*(arrays[f"{name}.{field}"] for field in cls._fields))

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return {f"{name}.{field}": values for field, values in self._asdict().items()}

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    def row(self, item: int) -> tuple[Codes, Flags, Floats]:
        span = slice(self.offsets[item], self.offsets[item + 1])
        return self.item[span], self.weight[span]

    def transposed(self) -> "Links":
        """The same links reversed, with each row in ascending order of item."""
        offsets, order = group(self.item, self.rows)
        return Links(offsets, row_of_each(self.offsets).take(order), self.weight.take(order))

    def first(self, k: int) -> "Links":
        """The first `k` links of each row."""
        place = np.arange(len(self.item)) - np.repeat(self.offsets[:-1], np.diff(self.offsets))
        return self.where(place < k)

    def where(self, kept: Flags) -> "Links":
        """Only the flagged links."""
        return Links(offsets_of(kept)[self.offsets], self.item[kept], self.weight[kept])

    def normalized(self) -> "Links":
        """Each row scaled to unit length."""
        row = row_of_each(self.offsets)
        norms = np.sqrt(np.bincount(row, self.weight.astype(np.float64) ** 2, self.rows))
        return self._replace(weight=(self.weight / norms[row]).astype(np.float32))

    def to_dense(self) -> Floats:
        """As an items × items array, for looking at small examples."""
        dense = np.zeros((self.rows, self.rows), np.float32)
        dense[row_of_each(self.offsets), self.item] = self.weight
        return dense
