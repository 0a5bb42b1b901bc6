"""An items file as a `Catalog`."""

from typing import Any

import polars as pl

from offbeat.data.catalog import Catalog, Kind
from offbeat.data.ids import Ids
from offbeat.io.tables import read_table


def read_items(source: Any, *, item_col: str | None = None, **options: Any) -> Catalog:
    """Read an items file."""
    if isinstance(source, Catalog):
        return source
    frame = read_table(source, ["item", "title", "genres"])
    key = item_col or frame.columns[0]
    frame = frame.unique(key, keep="first")
    ids, codes = Ids.factorize(frame[key])
    frame = frame.drop(key)[codes.argsort()]
    title = next((name for name in frame.columns if name in ("title", "name")), None)
    kinds: dict[str, Kind] = {}
    for column in frame.get_columns():
        kind: Kind = "category"
        if column.name == title:
            kind = "text"
        elif column.dtype == pl.List:
            kind = "terms"
        elif column.name in ("genre", "genres", "tags"):
            kind, column = "terms", column.str.replace_all(", ", "|").str.split("|")
        elif (
            column.name != "artist"
            and column.cast(pl.Float64, strict=False).null_count() == column.null_count()
        ):
            kind, column = "number", column.cast(pl.Float64)
        kinds[column.name] = kind
        frame = frame.with_columns(column)
    return Catalog(ids, frame, kinds, title)
