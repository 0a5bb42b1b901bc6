"""Tables about users and items that are not logs: pairs, ranked lists and lists of ids."""

from dataclasses import replace
from typing import Any

import polars as pl

from offbeat.data.ids import id_column
from offbeat.errors import EmptyTableError, InputError
from offbeat.io.atomic import StrPath
from offbeat.io.columns.ids import read_id_column
from offbeat.io.columns.names import LAST_RESORT, USUAL, matching
from offbeat.io.columns.numbers import read_numbers
from offbeat.io.formats.exporters import ANY_LOG
from offbeat.io.options import Options
from offbeat.io.roles.choices import Choices
from offbeat.io.roles.identities import choose_owner_and_item, missing_column
from offbeat.io.tables.sample import Sample
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints, Table, some
from offbeat.io.write import without_guard

_RANKS = ["rank", "position", "pos"]
_SCORES = ["score", "scores", "prediction", "relevance", "est"]


def read_pairs(
    source: Any, *, user_col: str | None = None, item_col: str | None = None
) -> pl.DataFrame:
    """The columns `user` and `item`, with every row in its order."""
    return _pairs(read_table(source, Hints(columns=(user_col, item_col))), user_col, item_col)


def read_user_items(source: Any) -> pl.DataFrame:
    """`read_pairs`, for a table that may have no rows, as last week's lists have in week one."""
    try:
        return read_pairs(source)
    except EmptyTableError:
        return pl.DataFrame(schema={"user": str, "item": str})


def names_users(path: StrPath) -> bool:
    """Whether a file is a table of users and items, and not one of items alone."""
    try:
        table = read_table(path, Hints())
    except EmptyTableError:
        return True
    except InputError:
        return False  # ids, one a line, need not form a table
    users = matching(table.frame.columns, USUAL["user"] + LAST_RESORT["user"])
    return table.frame.width > 1 and bool(users or not table.named)


def read_lists(
    source: Any, *, user_col: str | None = None, item_col: str | None = None
) -> pl.DataFrame:
    """Ranked lists: `user`, `item`, `rank` from 1, and `score` if there is one.

    The order comes from a rank column, else from the score, else from the rows. An item that a
    list repeats keeps its best place.
    """
    table = read_table(source, Hints(columns=(user_col, item_col)))
    lists = _pairs(table, user_col, item_col)
    table.refuse(lists["user"].is_null(), table.frame.columns[0], "is on a row with no user")
    if not table.named and table.frame.width > 2:
        raise InputError(f"{table.name} needs a header, to tell ranks from scores")
    order = pl.int_range(pl.len())
    if scores := matching(table.frame.columns, _SCORES):
        lists = lists.with_columns(score=read_numbers(table, scores[0]))
        order = -pl.col("score")
    if ranks := matching(table.frame.columns, _RANKS):
        order = pl.lit(read_numbers(table, ranks[0]))
    return (
        lists.with_columns(rank=order, first=pl.int_range(pl.len()))
        .sort(pl.col("first").min().over("user"), "rank", "first", nulls_last=True)
        .unique(["user", "item"], keep="first", maintain_order=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("user"))
        .select("user", "item", "rank", *["score"] * bool(scores))
    )


def read_ids(path: StrPath) -> pl.Series:
    """Item ids: one a line, with or without a header, or the item column of a wider table."""
    names = [*USUAL["item"], "id", "ids", "items"]
    table = read_table(path, Hints(header=False, separator="\x1f"), "items")
    first = table.frame.head(1).row(0)[0]
    if table.separator and first and any(mark in first for mark in ",;\t"):
        wide = read_table(path, Hints(header=True), "items")
        table = wide if matching(wide.frame.columns, names) else table
    found = matching(table.frame.columns, names)
    if not found and isinstance(first, str) and matching([first], names):
        table = replace(table, frame=table.frame[1:], lines=table.numbering()[1:])
    elif not found and table.frame.width > 1:
        raise InputError(
            f"{table.name}: no column looks like the item among {some(table.frame.columns)}"
        )
    return item_ids(table, (found or table.frame.columns)[0])


def item_ids(table: Table, name: str) -> pl.Series:
    """One column as the ids of items."""
    return _ids(table, name, required=True).alias("item")


def _pairs(table: Table, user_col: str | None, item_col: str | None) -> pl.DataFrame:
    given = Options(user_col, item_col, session_col="none").given
    choices = Choices(Sample.of(table), ANY_LOG, given)
    choose_owner_and_item(choices)
    if "user" not in choices:
        raise missing_column(choices, "user")
    columns = {role: choices.chosen[role].column for role in ("user", "item")}
    return pl.DataFrame({role: _ids(table, name, role == "item") for role, name in columns.items()})


def _ids(table: Table, name: str, required: bool) -> pl.Series:
    ids = id_column(read_id_column(table, name, required=required))
    return without_guard(ids) if table.separator else ids
