"""What play logs add: how long a play lasted, whether it was skipped, and when it began."""

import re

import polars as pl

from offbeat.data.ids import per_distinct
from offbeat.data.interactions import SECOND
from offbeat.errors import InputError
from offbeat.io.columns.attributes import TRUTH
from offbeat.io.columns.names import name_key
from offbeat.io.columns.numbers import is_blank, read_numbers
from offbeat.io.tables.table import Table

#: A shorter play counts as a skip.
SHORTEST_LISTEN = 30 * SECOND
_LONGEST_PLAY = 1e15


def unit_of(name: str) -> int:
    """The microseconds in one unit of a column of lengths: a second, unless it says otherwise."""
    return SECOND // 1000 if re.search(r"^ms|playedms$|milli", name_key(name)) else SECOND


def read_durations(table: Table, name: str) -> pl.Series:
    """A column of play times in microseconds."""
    durations = read_numbers(table, name) * unit_of(name)
    table.refuse(~durations.is_between(0, _LONGEST_PLAY), name, "is not a length of time")
    return durations.round().cast(pl.Int64)


def read_flags(table: Table, name: str) -> pl.Series:
    """A column of true and false, however they are spelled."""
    column = table.frame[name]
    if column.dtype == pl.Boolean:
        return column
    if column.dtype.is_nested():
        raise InputError(f"{table.name}: column {name!r} holds {column.dtype}, not true or false")

    def flags(cells: pl.Series) -> pl.Series:
        words = cells.cast(pl.String).str.to_lowercase()
        return words.replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)

    values = per_distinct(column, flags)
    table.refuse(values.is_null() & ~per_distinct(column, is_blank), name, "is not true or false")
    return values


def starts_from_ends(user: pl.Series, end: pl.Series, duration: pl.Series) -> pl.Series:
    """When each play began, for rows sorted by `end`.

    Ends are often cut to the minute, so plain subtraction would put a play before the one that it
    followed. No play begins before the last one did.
    """
    plays = pl.DataFrame({"user": user, "start": end - duration})
    return plays.select(pl.col("start").cum_max().over("user")).to_series()
