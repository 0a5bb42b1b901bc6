"""A mapping from each user to a list of items, or to a value for each item."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from offbeat.data.ids import id_series
from offbeat.io.columns.names import count_known
from offbeat.io.columns.ratings import looks_like_ratings
from offbeat.io.tables.table import Hints, Table


def from_users(source: Any, name: str, hints: Hints) -> Table | None:
    """A row for each user and item; None if `source` is anything else, such as columns by name."""
    if not isinstance(source, Mapping) or not source or hints.layout == "events":
        return None
    if hints.columns or count_known(map(str, source)):
        return None
    entries = list(source.values())
    valued = all(isinstance(each, Mapping) for each in entries)
    if not valued and not all(isinstance(each, list | tuple | set) for each in entries):
        return None
    # Columns would all have the same rows.
    rows = {tuple(each) if valued else len(each) for each in entries}
    items = [item for each in entries for item in each]
    if (len(rows) == 1 and not hints.layout) or not all(isinstance(i, str | int) for i in items):
        return None
    users = [user for user, each in source.items() for _ in each]
    frame = pl.DataFrame([id_series("user", users), id_series("item", items)])
    if valued:
        cells = [value for each in entries for value in each.values()]
        if not all(isinstance(each, int | float | None) for each in cells):
            return None
        values = pl.Series(cells, dtype=pl.Float64, strict=False)
        frame = frame.hstack([values.alias("rating" if looks_like_ratings(values) else "weight")])
    return Table(frame, name, hints, unit="entry", made={"user": "user", "item": "item"})
