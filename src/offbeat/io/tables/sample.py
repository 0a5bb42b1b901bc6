"""The rows from which the reader decides what a log's columns mean."""

import math
from typing import Protocol

import numpy as np
import polars as pl

from offbeat.data.ids import Ids, is_coded, per_distinct
from offbeat.io.columns.consistency import Groups, consistency, value_keys
from offbeat.io.columns.ids import NOBODY
from offbeat.io.columns.numbers import numbers_among
from offbeat.io.tables.table import Table, is_text
from offbeat.kernels.types import Codes

#: A sample is so many runs of consecutive rows, spread evenly: a sorted log's head would mislead.
RUNS, RUN_ROWS = 100, 2_000
_GLANCE_ROWS, _FEW_WORDS, _LONG_COUNT = 300, 30, 20


def run_spacing(rows: int) -> int:
    """The rows from the start of one run to that of the next. A small log is its own sample."""
    return max(math.ceil(rows / RUNS), RUN_ROWS)


class WholeLog(Protocol):
    """What a sample cannot tell, since one row may settle it."""

    def distinct(self, *names: str) -> pl.DataFrame:
        """The distinct rows of some columns."""

    def found(self, name: str, pattern: str) -> pl.Series:
        """The distinct texts that the first group of a pattern finds in a column of text."""

    def lowest(self, name: str) -> float | None:
        """The least number in a column."""


class InMemory:
    """The `WholeLog` of one table."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def distinct(self, *names: str) -> pl.DataFrame:
        frame = self._table.frame.select(names)
        if len(names) == 1 and is_coded(column := frame.to_series()):  # which needs no hashing
            return Ids.of(column).labels.to_frame(column.name)
        return frame.unique()

    def found(self, name: str, pattern: str) -> pl.Series:
        text = self.distinct(name).to_series().cast(pl.String)
        return text.str.extract(pattern).drop_nulls().unique()

    def lowest(self, name: str) -> float | None:
        column = self._table.frame[name]
        numbers = column if column.dtype.is_numeric() else self.distinct(name).to_series()
        lowest = numbers_among(self._table, numbers, self._table.hints.decimal).min()
        return lowest if isinstance(lowest, float) else None


class Sample:
    """Some rows of a log as a `table`, and the few questions that go to the `whole` of it."""

    def __init__(self, table: Table, whole: WholeLog) -> None:
        self.table, self.whole = table, whole
        self._filled: dict[str, pl.Series] = {}
        self._words: dict[str, list[str]] = {}

    @classmethod
    def of(cls, table: Table) -> Sample:
        """Of a log in memory."""
        height = table.frame.height
        if (spacing := run_spacing(height)) == RUN_ROWS:
            return cls(table, InMemory(table))
        rows = np.add.outer(np.arange(0, height, spacing), np.arange(RUN_ROWS)).ravel()
        return cls(table.take(rows[rows < height]), InMemory(table))

    def filled(self, name: str) -> pl.Series:
        """Which rows have a value in a column, and not a blank or a word such as NULL."""
        if name not in self._filled:
            self._filled[name] = _is_filled(self.table.frame[name])
        return self._filled[name]

    def share(self, name: str) -> float:
        """The share of the rows that are `filled`."""
        return float(self.filled(name).sum()) / self.table.frame.height

    def values(self, name: str) -> pl.Series:
        """A column's values, without blanks. If there are none here, the whole log's."""
        if self.filled(name).any():
            return self.table.frame[name].filter(self.filled(name))
        values = self.whole.distinct(name).to_series()
        return values.filter(_is_filled(values))

    def count(self, name: str) -> int:
        """How many distinct `values` a column has."""
        return self.values(name).n_unique()

    def numbers(self, name: str) -> pl.Series:
        """Those of a column's `values` that are numbers with either decimal mark, or else null."""
        values = self.values(name)
        numbers = numbers_among(self.table, values, ".")
        if numbers.null_count():
            return numbers.fill_null(numbers_among(self.table, values, ","))
        return numbers

    def glance(self, name: str) -> pl.Series:
        """A few of a column's values as text, for a test that is run on every column."""
        few = self.spread(name)
        return few.filter(_is_filled(few)).cast(pl.String)

    def spread(self, name: str) -> pl.Series:
        """A few of a column's cells, from all over it."""
        column = self.table.frame[name].drop_nulls()
        return column.gather_every(len(column) // _GLANCE_ROWS + 1)

    def words(self, name: str) -> list[str]:
        """Every distinct value of a column in the whole log, as text."""
        if name not in self._words:
            values = Ids.of(self.whole.distinct(name).to_series()).labels
            self._words[name] = values.cast(pl.String).to_list()
        return self._words[name]

    def some_words(self, name: str) -> list[str]:
        """A column's `words` without blanks, if they are few; or else some of them."""
        if len(few := self.glance(name).unique(maintain_order=True)) <= _FEW_WORDS:
            few = pl.Series(self.words(name)[:_GLANCE_ROWS], dtype=pl.String)
        return few.filter(_is_filled(few)).to_list()

    def per_group(self, name: str, group: str) -> pl.DataFrame:
        """The `lowest` and `highest` number in a column, for each value of another."""
        groups = self.table.frame[group].filter(self.filled(name))
        numbers = self.numbers(name).head(len(groups))
        rows = pl.DataFrame({"group": groups, "number": numbers}).group_by("group")
        return rows.agg(lowest=pl.min("number"), highest=pl.max("number"))

    def counts_rows(self, name: str) -> bool:
        """Whether a column goes up by one on each row, and on too many for chance."""
        steps = self.numbers(name).head(RUN_ROWS).diff()[1:]
        return len(steps) >= _LONG_COUNT and bool(steps.eq_missing(1).all())

    def codes(self, name: str) -> Codes:
        """A number for each distinct value of a column; -1 where it is not `filled`."""
        return np.where(self.filled(name), Ids.factorize(self.table.frame[name])[1], np.int32(-1))

    def describes(self, name: str, subject: str | None) -> bool | None:
        """Whether the rows of each `subject` agree on a column; None if too few can be compared."""
        if subject is None:
            return None
        subjects = self.codes(subject)
        rows = Groups.of(subjects, np.arange(len(subjects), dtype=np.int32))
        agreement = consistency(rows, value_keys(self.table.frame[name]))
        return None if agreement is None else agreement >= 0.95


def _is_filled(column: pl.Series) -> pl.Series:
    if is_text(column):
        return per_distinct(
            column, lambda text: ~text.cast(pl.String).str.to_lowercase().is_in(NOBODY)
        ).fill_null(False)
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_not_null()
