"""What enters the pipeline and what leaves it, in codes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Histories, Profiles
from offbeat.data.ids import Id
from offbeat.kernels.types import Bytes, Codes, Flags, Floats, Longs

#: Where an entry of a list came from: the model's score, the best-sellers, the user's own history,
#: or the links borrowed by an item that has no events yet.
MODEL, FALLBACK, REPEAT, NEW = range(4)
#: Added to any of those for an item that fills a promoted place.
PROMOTED = 4
SOURCES = ("model", "fallback", "repeat", "new", *["promoted"] * 4)


class Batch(NamedTuple):
    """The histories to make lists for."""

    histories: Histories
    #: The same rows, weighted.
    profiles: Profiles
    #: For each list, its row of `histories`; -1 stands for an empty history.
    rows: Codes
    #: For each list, its user's id, by which per-user filters apply. None if there are no users.
    users: Iterable[Id] | None = None
    #: The only items that these lists may hold, whatever the query allows.
    among: Flags | None = None

    def of_rows(self, rows: Codes) -> tuple[Histories, Profiles]:
        """Some rows, in a batch of their own."""
        first, last = rows[0], rows[-1]
        if first >= 0 and (len(rows) == 1 or (np.diff(rows) == 1).all()):  # views will do
            if len(rows) == self.profiles.rows:
                return self.histories, self.profiles
            return self.histories.block(first, last + 1), self.profiles.block(first, last + 1)
        return self.histories.take(rows), self.profiles.take(rows)


class Lists(NamedTuple):
    """Three arrays of lists × n, best first. `item` is -1 where a list has run out."""

    item: Codes
    score: Floats
    source: Bytes

    @classmethod
    def unwritten(cls, lists: int, n: int) -> Lists:
        shape = lists, n
        return cls(
            np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.uint8)
        )

    def take(self, rows: Longs) -> Lists:
        return Lists(self.item[rows], self.score[rows], self.source[rows])

    def block(self, start: int, stop: int) -> Lists:
        """Consecutive lists, as views."""
        return Lists(self.item[start:stop], self.score[start:stop], self.source[start:stop])
