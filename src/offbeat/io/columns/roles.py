"""Which column plays which role, and why."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from offbeat.data.ids import per_distinct
from offbeat.errors import InputError
from offbeat.io.columns.names import (
    ITEM_NOUNS,
    LAST_RESORT,
    USER_NOUNS,
    USUAL,
    VERDICTS,
    matching,
    name_key,
)
from offbeat.io.columns.numbers import as_numbers
from offbeat.io.tables.table import Table, is_text, some

#: In place of a column's name: the table has no such column, whatever its names suggest.
NONE = "none"
_NOUN = re.compile("|".join(f"{USER_NOUNS} {ITEM_NOUNS}".split()))
_HIGHEST_SCORE = 100


class Choice(NamedTuple):
    """A column, and why it was taken."""

    column: str
    reason: str


def choose_columns(
    table: Table, roles: Iterable[str], given: Mapping[str, str | None]
) -> dict[str, Choice]:
    """The column for each of `roles` that the table has. No column is guessed for two."""
    chosen = {
        role: Choice(find_column(table, name, f"--{role}-col"), f"from --{role}-col")
        for role, name in given.items()
        if name is not None and (name != NONE or name in table.frame.columns)
    }
    for role in roles:
        if given.get(role) is None:
            taken = {choice.column for choice in chosen.values()}
            free = [name for name in table.frame.columns if name not in taken]
            choice = _by_name(table, role, free) if table.named else _by_place(table, role, free)
            if choice:
                chosen[role] = choice
    return chosen


def find_column(table: Table, name: str, option: str) -> str:
    """The column that the user means: by name, however it is spelled, or by number from 1."""
    columns, name = table.frame.columns, str(name)
    if name in columns:
        return name
    if len(alike := matching(columns, [name_key(name)])) == 1:
        return alike[0]
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise InputError(f"{option}: {table.name} has no column {name!r}, only {some(columns)}")


def missing_column(table: Table, role: str) -> InputError:
    """The error for a table in which no column was found for `role`."""
    return InputError(
        f"{table.name}: no column looks like the {role} among {some(table.frame.columns)}; "
        f"name it with --{role}-col"
    )


def looks_like_ratings(values: pl.Series) -> bool:
    """Whether unnamed numbers are on a rating scale. Counts are unbounded, and mostly 1."""
    values = values.drop_nulls().cast(pl.Float64)
    return bool(
        len(values)
        and values.is_between(-10, 10).all()
        and (values == 1).sum() * 5 < 2 * len(values)
    )


def _by_name(table: Table, role: str, free: list[str]) -> Choice | None:
    found = matching(free, USUAL[role])
    found = [name for name in found if table.frame[name].count()] or found
    sold = matching(table.frame.columns, USUAL["quantity"] + USUAL["price"])
    if role == "session" and (not sold or matching(table.frame.columns, ["session"])):
        found = [name for name in found if name_key(name) != "order"]  # a position, not a purchase
    if role == "session" and matching(table.frame.columns, ["lineitemname"]):
        found += matching(free, ["name"])  # Shopify's word for an order's number
    if role in LAST_RESORT and found:
        # Beside `product_id`, a column `product` holds names.
        best = name_key(found[0])
        bare = [
            name for name in found if best != name_key(name) and _NOUN.fullmatch(name_key(name))
        ]
        rivals = [name for name in found if name not in bare or not best.startswith(name_key(name))]
        if len(rivals) > 1:
            raise InputError(
                f"{table.name}: {rivals[0]!r} and {rivals[1]!r} could both be the {role}; "
                f"choose one with --{role}-col"
            )
    if role == "rating":
        _refuse_doubtful_ratings(table, found or matching(free, VERDICTS))
    if found:
        return Choice(found[0], "by its name")
    found = matching(free, LAST_RESORT.get(role, []))
    return Choice(found[0], "by its name; there is no column of ids") if found else None


def _refuse_doubtful_ratings(table: Table, names: list[str]) -> None:
    """Refuse a yes or no that may be no rating, and a `score` on no rating scale."""
    for column in table.frame.select(names[:1]):
        key = name_key(column.name)
        highest = _numbers(table, column).max() if key == "score" else None
        unbounded = isinstance(highest, int | float) and highest > _HIGHEST_SCORE
        if unbounded or (key in VERDICTS and column.drop_nulls().n_unique() > 1):
            raise InputError(
                f"{table.name}: column {column.name!r} may or may not hold ratings, whose lowest "
                f"is a dislike; set --rating-col {column.name} or --rating-col none"
            )


def _numbers(table: Table, column: pl.Series) -> pl.Series:
    return per_distinct(column, lambda text: as_numbers(table, text)) if is_text(column) else column


def _by_place(table: Table, role: str, free: list[str]) -> Choice | None:
    free = [name for name in free if table.frame[name].count()]
    if role in ("user", "item"):
        return Choice(free[0], "by its place; there is no header") if free else None
    times = [name for name in free if _looks_like_times(table.frame[name])]
    if role == "time" and times:
        return Choice(times[0], "its values look like times")
    others = [name for name in free if name not in times]
    if role != "rating" or not others:
        return None
    column = table.frame[others[0]]
    values = _numbers(table, column)
    if not values.dtype.is_numeric() or values.drop_nulls().n_unique() <= 1:
        return None
    if not looks_like_ratings(values):
        raise InputError(
            f"{table.name} has no header, and {column.name} could hold ratings or counts; "
            f"set --rating-col {column.name} or --rating-col none"
        )
    return Choice(column.name, "its values look like ratings")


def _looks_like_times(column: pl.Series) -> bool:
    if column.dtype.is_temporal() or column.dtype.is_nested():
        return column.dtype.is_temporal()
    sample = column.drop_nulls().head(100).cast(pl.String)
    return sample.str.contains(r"^\d{8,}(\.\d+)?$|^\d+[-/. ]\w+[-/. ]\d+").sum() * 2 > len(sample)
