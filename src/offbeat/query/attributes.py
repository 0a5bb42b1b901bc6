"""Titles and attributes beside the items of a frame of lists."""

from collections.abc import Iterable

import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.errors import InputError

#: Some columns of the catalogue; True for all but vectors. `title` is the one shown, by any name.
type Attributes = bool | str | Iterable[str]


def attribute_columns(catalog: Catalog | None, wanted: Attributes) -> dict[str, str]:
    """The name to give each, and its name in the catalogue."""
    kinds = catalog.kinds if catalog else {}
    known = {name: name for name in kinds}
    if catalog and catalog.title:
        others = {name: name for name in kinds if name not in (catalog.title, "title")}
        known = {"title": catalog.title} | others
    if isinstance(wanted, bool | None):
        return {name: own for name, own in known.items() if wanted and kinds[own] != "vector"}
    if not isinstance(wanted, Iterable):
        raise InputError(f"attributes must be True, or names as in ['title'], not {wanted!r}")
    known |= {name: name for name in kinds if name not in known}
    folded, columns = {name.casefold(): name for name in known}, {}
    for name in [wanted] if isinstance(wanted, str) else wanted:
        if (found := name if name in known else folded.get(str(name).casefold())) is None:
            there = ", ".join(list(known)[:40]) or "none; give an items file"
            raise InputError(f"there is no attribute {name!r}; the model has {there}")
        columns[found] = known[found]
    return columns


def with_attributes(
    frame: pl.DataFrame, catalog: Catalog | None, wanted: Attributes
) -> pl.DataFrame:
    """They follow `item`. One that is named like a column of the frame gets the prefix `item_`."""
    if not (columns := attribute_columns(catalog, wanted)):
        return frame
    assert catalog
    # `encode` is a join, which would hang in a forked worker.
    codes, frame = catalog.ids.codes(frame["item"]), frame.clone()
    for at, (name, own) in enumerate(columns.items(), frame.get_column_index("item") + 1):
        while name in frame.columns:
            name = f"item_{name}"
        frame.insert_column(at, catalog.attributes[own].gather(codes).alias(name))
    return frame
