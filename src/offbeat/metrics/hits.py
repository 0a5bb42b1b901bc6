"""Which recommendations were right. Every accuracy metric starts from here."""

from typing import NamedTuple

import numpy as np

from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import holds
from offbeat.kernels.types import Codes, Doubles, Flags, Longs
from offbeat.parallel import run_blocks


class ItemSets(NamedTuple):
    """Sparse rows of distinct items in ascending order, such as each user's relevant ones."""

    offsets: Longs
    item: Codes

    def contain(self, offsets: Longs, item: Codes) -> Flags:
        """For as many sparse rows of items, in any order: which are in the same row here."""
        found = np.empty(len(item), np.bool_)

        def search(start: int, stop: int) -> None:
            rows = slice(start, stop + 1)
            _search(self.offsets[rows], self.item, offsets[rows], item, found)

        run_blocks(search, offsets, 5e5)
        return found


class Hits(NamedTuple):
    """The slots that hold a relevant item, by row and then by rank."""

    row: Longs
    rank: Longs  #: from 0
    item: Codes
    relevant: Longs  #: how many relevant items each row has
    n: int  #: the length of a full list

    @classmethod
    def of(cls, lists: Codes, truth: ItemSets) -> Hits:
        """`truth` has one row for each list. No list may hold an item twice."""
        rows, n = lists.shape
        if rows != len(truth.offsets) - 1:
            raise ValueError(f"{rows} lists cannot be scored for {len(truth.offsets) - 1} users")
        item = np.ascontiguousarray(lists, np.int32).ravel()
        slot = np.flatnonzero(truth.contain(np.arange(rows + 1) * n, item))
        row = slot // n
        return cls(row, slot - row * n, item[slot], np.diff(truth.offsets), n)

    @property
    def counts(self) -> Longs:
        """The number of hits in each row."""
        return np.bincount(self.row, minlength=len(self.relevant))

    @property
    def discounts(self) -> Doubles:
        """The weight of each rank: 1 / log2(rank + 1), counting ranks from 1."""
        return np.reciprocal(np.log2(np.arange(2, self.n + 2, dtype=np.float64)))

    @property
    def ideal(self) -> Doubles:
        """For each row, the sum of the discounts of a list with min(n, relevant) hits first."""
        return np.cumsum(self.discounts)[np.clip(self.relevant, 1, self.n) - 1]


@kernel
def _search(offsets: Longs, known: Codes, asked: Longs, item: Codes, found: Flags) -> None:
    for row in range(len(offsets) - 1):
        own = known[offsets[row] : offsets[row + 1]]
        for at in range(asked[row], asked[row + 1]):
            found[at] = holds(own, item[at])
