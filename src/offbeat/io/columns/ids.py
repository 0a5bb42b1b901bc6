"""Columns of ids, cleared of what a spreadsheet or a data frame did to them on the way."""

from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.ids import coded, id_column, is_coded, per_distinct
from offbeat.io.columns.attributes import MISSING
from offbeat.io.tables.table import Table, is_text

#: These are never an id.
UNSET = ("(not set)", "\\n")
#: These stand for a blank among numbers and in a shop's log. Elsewhere they may be a name.
NOBODY = (*MISSING, *UNSET, "guest", "anonymous", "unknown", "undefined")
NOTHING = (*UNSET, "null", "nan", "none", "<na>", "n/a", "#n/a", "undefined")
_WHOLE_NUMBER = r"^-?\d+([.,]0+)?$"
_ROUNDED = r"^\d[.,]\d+E\+\d\d$"


class IdFormat(NamedTuple):
    """How the cells of a column become ids."""

    blanks: tuple[str, ...] = ()  #: what stands for no id, in lower case
    whole: bool = False  #: the ids are whole numbers, so `7.0` is `7`

    @classmethod
    def of(cls, values: pl.Series, blanks: tuple[str, ...], shop: bool = False) -> IdFormat:
        """From some of a column's values, and the words that may stand for a blank in it."""
        if not is_text(values):
            return cls(whole=id_column(values).dtype.is_integer())
        labels = values.unique().drop_nulls().cast(pl.String)
        named = labels.filter(~labels.str.to_lowercase().is_in(blanks))
        whole = bool(len(named)) and named.str.contains(_WHOLE_NUMBER).all()
        return cls(blanks if whole or shop else tuple(set(blanks) & set(UNSET)), whole)

    def read(self, table: Table, name: str) -> pl.Series:
        """The ids in a column, null where there is none."""
        column = table.frame[name]
        if not is_text(column):
            ids = id_column(column) if self.whole else id_column(column).cast(pl.String)
            numbers = [int(each) for each in self.blanks if each.lstrip("-").isdecimal()]
            for number in numbers if ids.dtype.is_integer() else ():
                ids = ids.set((ids.cast(pl.Int128) == number).fill_null(False), None)
            return ids
        column = coded(column)
        labels = _labels(column)
        if labels.str.contains(_ROUNDED).any():
            rounded = per_distinct(column, lambda text: text.str.contains(_ROUNDED))
            problem = "is an id that a spreadsheet has rounded; export the column as text"
            table.refuse(rounded, name, problem)
        return (
            column if self._cleared(labels).equals(labels) else per_distinct(column, self._cleared)
        )

    def _cleared(self, text: pl.Series) -> pl.Series:
        text = text.cast(pl.String)
        if self.whole:
            text = text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")
        return text.set(text.str.to_lowercase().is_in(self.blanks).fill_null(False), None)


def read_id_column(table: Table, name: str, *, required: bool) -> pl.Series:
    """The ids of a table that is not a log. Where one is `required`, a blank is refused."""
    ids = IdFormat.of(table.frame[name], () if required else NOBODY).read(table, name)
    if required and ids.null_count():
        table.refuse(ids.is_null(), name, "is blank")
    return ids


def _labels(column: pl.Series) -> pl.Series:
    """Text that includes every value of a column. Of a coded one, it reads no row's text."""
    codes = column.to_physical()
    if not is_coded(column) or not isinstance(last := codes.max(), int) or last > len(column):
        return column.cast(pl.String)
    return pl.Series(np.arange(last + 1)).cast(codes.dtype).cat.to(column.dtype).cast(pl.String)
