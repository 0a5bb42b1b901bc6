"""What play logs add: how long a play lasted, and when it began."""

import re

import polars as pl

from offbeat.data.interactions import SECOND
from offbeat.io.columns.names import name_key

#: A shorter play counts as a skip.
SHORTEST_LISTEN = 30 * SECOND
LONGEST_PLAY = 1e15


def unit_of(name: str) -> int:
    """The microseconds in one unit of a column of lengths: a second, unless it says otherwise."""
    in_milliseconds = re.search(r"^ms|playedms$|milli", name_key(name.rpartition(".")[2]))
    return SECOND // 1000 if in_milliseconds else SECOND


def starts_from_ends(user: pl.Series, end: pl.Series, duration: pl.Series) -> pl.Series:
    """When each play began, for rows sorted by `end`.

    Ends are often cut to the minute, so plain subtraction would put a play before the one that it
    followed. No play begins before the last one did.
    """
    plays = pl.DataFrame({"user": user, "start": end - duration})
    return plays.select(pl.col("start").cum_max().over("user")).to_series()
