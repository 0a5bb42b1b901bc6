"""Items and their typed attributes."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from offbeat.data.ids import UNKNOWN, Ids

Kind = Literal["number", "boolean", "category", "terms", "text", "vector"]
#: These describe new items, but play no part in DANCE's similarity of two items.
INCOMPARABLE: tuple[Kind, ...] = ("text", "vector")


@dataclass(frozen=True, eq=False, repr=False)
class Catalog:
    """Items and their typed attributes. `offbeat.read_items` makes it.

    Args:
        ids: The items; `.values` lists their ids.
        attributes: A row for each of `ids`, in that order. A missing value is null. Numbers are
            numeric columns, booleans Boolean, term lists List(String), vectors List(Float32), and
            the rest String.
        kinds: Each column's kind: number, boolean, category, terms, text or vector.
        title: The name of the column that is shown beside an item.
        notes: What the reader decided or left out.

    Example:
        >>> tracks = offbeat.read_items("demo/tracks.csv")
        >>> len(tracks), tracks.kinds["genres"]
        (3000, 'terms')
    """

    ids: Ids
    attributes: pl.DataFrame
    kinds: dict[str, Kind]
    title: str | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        kinds = ", ".join(f"{name}: {kind}" for name, kind in self.kinds.items())
        return f"Catalog({len(self):,} items; {kinds or 'no attributes'})"

    @property
    def titles(self) -> pl.Series | None:
        """Each item's title by code, if the catalogue has titles."""
        return self.attributes[self.title] if self.title else None

    def aligned(self, ids: Ids) -> Catalog:
        """Select and order the items.

        Args:
            ids: Other ids, such as a log's `items`.

        Returns:
            The catalogue of exactly those. An item that this one lacks has every attribute missing.

        Example:
            >>> log = offbeat.read({"user": [1, 1], "item": ["new", "t1"]})
            >>> offbeat.read_items("demo/tracks.csv").aligned(log.items).titles.is_null().to_list()
            [True, False]
        """
        if ids is self.ids:
            return self
        rows = pl.Series(self.ids.encode(ids.labels)).replace(UNKNOWN, None)
        return replace(self, ids=ids, attributes=self.attributes.select(pl.all().gather(rows)))
