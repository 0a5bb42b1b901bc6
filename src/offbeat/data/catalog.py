"""Items and their typed attributes."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from offbeat.data.ids import UNKNOWN, Ids

#: `text` is shown and can be filtered on, but says nothing about how alike two items are.
Kind = Literal["number", "boolean", "category", "terms", "text"]


@dataclass(frozen=True, eq=False, repr=False)
class Catalog:
    """One row of `attributes` for each of `ids`, in code order. A missing value is null.

    Numbers are numeric columns, booleans Boolean, term lists List(String), and the rest String.
    `title` names the text column that is shown beside an item.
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

    def aligned(self, ids: Ids) -> "Catalog":
        """The catalogue of exactly `ids`. Those that it lacks have every attribute missing."""
        if ids is self.ids:
            return self
        rows = pl.Series(self.ids.encode(ids.labels)).replace(UNKNOWN, None)
        return replace(self, ids=ids, attributes=self.attributes.select(pl.all().gather(rows)))
