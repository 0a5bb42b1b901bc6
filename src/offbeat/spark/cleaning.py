"""Reading any piece of a log as the reader would read the whole.

The reader decides some things from a whole column, such as the unit of its times. A few values,
such as the extremes, decide each of those. Spark collects them as a schema sample, which is put
before every piece while it is read, so that all pieces get the same types.
"""

from typing import NamedTuple

import polars as pl
from pyspark.sql import Column
from pyspark.sql import functions as sql

from offbeat.errors import InputError
from offbeat.io.columns.attributes import MISSING
from offbeat.io.columns.events import TRACK_NAMES, untimed_columns
from offbeat.io.columns.ids import NOBODY, WHOLE_NUMBER
from offbeat.io.columns.names import USUAL, matching
from offbeat.io.columns.times import read_times
from offbeat.io.tables.arrow import from_arrow
from offbeat.io.tables.table import Hints, Table, is_text
from offbeat.spark.source import ROW, LogPiece, Source

_IDS = ("user", "item", "session")
#: These are read once each user's rows are together.
ORDER_ROLES = ("quantity", "status")
_YEAR_FIRST = r"^\d{4}-\d\d-\d\d"


class Cleaner(NamedTuple):
    """`names` has the column for each role. `schema_sample` has a few values of each column."""

    names: dict[str, str]
    hints: Hints
    schema_sample: pl.DataFrame

    @classmethod
    def of(cls, source: Source, names: dict[str, str]) -> tuple["Cleaner", int]:
        """From one pass over the log, which also counts its rows."""
        _refuse_composed(source.head, names)
        hints = source.head.hints
        found = {name: _sample_values(source, role, name) for role, name in names.items()}
        lists = [sql.array(*each).alias(str(at)) for at, each in enumerate(found.values())]
        summary = from_arrow(source.rows.agg(sql.count("*"), *lists).toArrow())
        schema_sample = summary[:, 1:].explode(pl.selectors.all())
        schema_sample.columns = list(found)
        for role in names.keys() - {"time"} if hints.date_order else names:
            _refuse_ambiguous(role, schema_sample[names[role]])
        return cls(names, hints, schema_sample.fill_null(strategy="forward")), summary.item(0, 0)

    def clean(self, rows: pl.DataFrame, notes: list[str] | None = None) -> pl.DataFrame:
        """The columns that `Interactions` takes, with `ROW` and those of `ORDER_ROLES`."""
        schema_sample = self.schema_sample.cast(rows.drop(ROW).schema)
        both = pl.concat([schema_sample, rows], how="diagonal")
        table, names = LogPiece.of(both, self.hints), self.names
        columns = untimed_columns(table, names, whole_baskets=False).with_columns(
            both[ROW],
            *(table.frame[names[role]].alias(role) for role in names.keys() & ORDER_ROLES),
        )
        if "time" in names and both[names["time"]].count():
            columns = columns.with_columns(time=read_times(table, names["time"]))
        if notes is not None:
            notes += table.notes
        # Codes of text mean nothing in another process.
        columns = columns.cast({pl.selectors.categorical(): pl.String})
        return columns.select(sorted(columns.columns)).slice(self.schema_sample.height)


def _sample_values(source: Source, role: str, name: str) -> list[Column]:
    """The four values from which the reader infers a column's type, each null if there is none.

    They are the least, the greatest, one that tells ratings or fractions apart, and one that is
    neither a number nor a date. The first is null only if the whole column is.
    """
    column, head, nothing = source.column(name), source.head.frame[name], sql.lit(None)
    if not (is_text(head) or head.dtype.is_numeric()) or role in ("skipped", "status"):
        return [sql.min(column), sql.max(column), nothing, nothing]
    if not is_text(head):
        column = sql.when(~sql.isnan(column), column) if head.dtype.is_float() else column
        fractional = column % 1 != 0 if head.dtype.is_float() else sql.lit(False)
        decisive = column > -1 if role == "rating" else fractional
        return [sql.min(column), sql.max(column), sql.min(sql.when(decisive, column)), nothing]
    column = sql.when(column != "", column)
    if role in _IDS:
        return [sql.lit(_sample_id(source, column)).cast("string"), nothing, nothing, nothing]
    number = column.try_cast("double")
    number = sql.when(~sql.isnan(number), number)
    unusual = number.isNull() & ~sql.lower(sql.trim(column)).isin(MISSING)
    dated = unusual & column.rlike(_YEAR_FIRST) & sql.lit(role == "time")
    least, above = (sql.min_by(column, key) for key in (number, sql.when(number > -1, number)))
    first = sql.coalesce(least, sql.min(sql.when(dated, column)), sql.min(column))
    return [first, sql.max_by(column, number), above, sql.min(sql.when(unusual & ~dated, column))]


def _sample_id(source: Source, column: Column) -> str | None:
    """A name if there is one, else a number, else a word such as NULL."""
    somebody = ~sql.lower(column).isin(NOBODY)
    for wanted in (~column.rlike(WHOLE_NUMBER) & somebody, somebody, column.isNotNull()):
        if found := source.rows.where(wanted).select(column).first():
            return str(found[0])
    return None


def _refuse_ambiguous(role: str, schema_sample: pl.Series) -> None:
    """How to read `1,200` or `03/04/21` depends on every other cell."""
    if (unusual := schema_sample[-1]) is not None:
        cure = "set --date-order, or make it a timestamp" if role == "time" else "make it a number"
        raise InputError(
            f"the log: on Spark, {unusual!r} in column {schema_sample.name!r} "
            f"cannot be read; {cure}"
        )


def _refuse_composed(head: Table, names: dict[str, str]) -> None:
    """The reader puts some values together from two columns."""
    frame = head.frame
    if matching([names["item"]], list(TRACK_NAMES)) and matching(frame.columns, USUAL["artist"]):
        raise InputError(
            f"the log: two artists may share a name in column {names['item']!r}; "
            "on Spark, make a column 'item' that tells their tracks apart"
        )
    dates = matching(frame.columns, USUAL["time"])
    for name in dates if names.get("time") in dates and len(dates) > 1 else ():
        if frame[name].head(100).cast(pl.String).str.contains(r"^\d\d?:\d\d").any():
            raise InputError(
                f"the log: column {name!r} has the time of day apart from the date; "
                "on Spark, make them one timestamp"
            )
