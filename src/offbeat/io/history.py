"""One person's history from a table, such as their rows of a log."""

from dataclasses import replace
from typing import Any

import polars as pl

from offbeat.data.event_types import EventTypes
from offbeat.data.interactions import NO_TIME
from offbeat.io.columns.names import USUAL, matching
from offbeat.io.options import NONE, Options
from offbeat.io.roles.events import BLANK_TYPE
from offbeat.io.schema import completing
from offbeat.io.schema.applying import applied
from offbeat.io.schema.deciding import decide
from offbeat.io.tables.sample import Sample
from offbeat.io.tables.sources import read_table


def read_history(source: Any, types: EventTypes) -> pl.DataFrame:
    """The clean columns of a log. Nothing is netted, as a refund may be for an earlier event."""
    options = Options(user_col=NONE, meanings=types.by_name)
    table = read_table(source, options.hints)
    items = matching(table.frame.columns, USUAL["item"])
    if items and not any(table.frame[name].count() for name in items):  # page views alone
        return pl.DataFrame(schema={"item": str})
    sample = Sample.of(table)
    # One person's rows may hold a single type, which in a whole log would be an attribute.
    if "type" in table.frame and all(map(types.knows, sample.words("type"))):
        options = replace(options, event_col="type")
    schema = decide(sample, options)
    rows = completing.completed(schema, applied(schema, table))
    if (wanted := completing.event_rows(schema, rows)[0]) is not None:
        rows = rows.filter(wanted)
    if "type" in rows:
        rows = rows.with_columns(pl.col("type").cast(pl.String).replace(BLANK_TYPE, None))
    if "time" in rows:
        rows = rows.with_columns(pl.col("time").replace(NO_TIME, None).cast(pl.Datetime("us")))
    return rows
