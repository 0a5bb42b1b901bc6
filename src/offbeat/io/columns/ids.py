"""Columns of ids, cleared of what a spreadsheet or a data frame did to them on the way."""

import numpy as np
import polars as pl

from offbeat.data.ids import Ids, coded, id_column, is_coded, per_distinct
from offbeat.io.columns.attributes import MISSING
from offbeat.io.tables.table import Table, is_text, some

NOBODY = [*MISSING, "guest", "anonymous", "unknown", "(not set)", "undefined"]
WHOLE_NUMBER = r"^-?\d+([.,]0+)?$"


def read_id_column(table: Table, name: str, *, required: bool, shop: bool = False) -> pl.Series:
    """A column of ids. Where one is not `required`, a word such as NULL can stand for a blank.

    It does so among numbers, and in a `shop`'s orders; elsewhere it may be somebody's name.
    """
    column = table.frame[name]
    column = (
        _from_text(table, coded(column), required, shop) if is_text(column) else id_column(column)
    )
    if required and column.null_count():
        table.refuse(column.is_null(), name, "is blank")
    return column


def _may_need_clearing(column: pl.Series) -> bool:
    """Whether any id looks like a float or a word for nobody. Reads only the distinct values."""
    codes = column.to_physical()
    if not isinstance(last := codes.max(), int):
        return False
    text = pl.Series(np.arange(last + 1)).cast(codes.dtype).cat.to(column.dtype).cast(pl.String)
    return (text.str.contains(r"\d[.,]\d") | text.str.to_lowercase().is_in(NOBODY)).any()


def _from_text(table: Table, column: pl.Series, required: bool, shop: bool) -> pl.Series:
    if is_coded(column) and not _may_need_clearing(column):
        return column
    labels = Ids.of(column).labels
    rounded = labels.filter(labels.str.contains(r"^\d[.,]\d+E\+\d\d$"))
    if len(rounded):
        problem = "is an id that a spreadsheet has rounded; export the column as text"
        table.refuse(column.cast(pl.String) == rounded[0], column.name, problem)
    placeholder = labels.str.to_lowercase().is_in(NOBODY)
    numeric = labels.filter(~placeholder).str.contains(WHOLE_NUMBER).all() and not placeholder.all()
    blanks = labels.filter(placeholder & (not required and (numeric or shop))).to_list()
    has_points = numeric and labels.str.contains("[.,]").any()
    if blanks:
        table.notes.append(f"Took {some(blanks)} in {column.name} for a blank.")
    if not blanks and not has_points:
        return column

    def cleared(text: pl.Series) -> pl.Series:
        text = text.cast(pl.String)
        text = text.set(text.is_in(blanks).fill_null(False), None) if blanks else text
        return text.str.replace(r"[.,]0+$", "") if has_points else text

    return per_distinct(column, cleared)
