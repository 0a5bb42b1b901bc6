"""A DataFrame or a Parquet path as flat, numbered rows, with a sample on the driver."""

import os
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from offbeat.data.ids import UUID_GROUPS, spelling_of
from offbeat.errors import InputError
from offbeat.io.options import Options
from offbeat.io.shapes import as_events
from offbeat.io.tables.arrow import from_arrow
from offbeat.io.tables.files import natural_key
from offbeat.io.tables.sample import RUN_ROWS, InMemory, Sample, run_spacing
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints, Table
from offbeat.spark.flattening import ROW, flattened, quoted
from offbeat.spark.parquet import read_parquet

#: `monotonically_increasing_id` keeps a row's place in its partition in so many bits.
_PLACE_BITS = 33


class Source(NamedTuple):
    """`rows` has `ROW`, and the columns of `table` under their numbers: Spark trips on names.

    `table` has the rows that one machine would sample.
    """

    rows: DataFrame
    table: Table
    row_count: int

    @classmethod
    def of(cls, events: Any, options: Options) -> Source:
        if isinstance(events, str | os.PathLike):
            rows, sampled, count = _from_files(os.fspath(events))
        elif type(events).__module__.startswith("pyspark.sql.connect"):
            raise InputError("Spark Connect is not supported; use a session with a SparkContext")
        elif isinstance(events, DataFrame):
            rows, sampled, count = _from_frame(events)
        else:
            raise InputError(
                f"the log must be a Spark DataFrame or a Parquet path, not {type(events).__name__}"
            )
        if not count:
            raise InputError("the log has no events")
        rows, names, made = flattened(rows, options.item_col)
        sampled = flattened(sampled, options.item_col).rows
        frame = from_arrow(sampled.toArrow()).sort(ROW).drop(ROW)
        texts = [_as_text(rows[each.name], each).alias(each.name) for each in frame]
        frame.columns = names
        table = replace(LogPiece.of(frame, options.hints), made=made)
        if not made and as_events(replace(table, notes=[]), options).made:
            raise InputError(
                "the log is a matrix, or has its baskets in text, across columns or under one "
                "heading; on Spark, give it a full row for each event, or an array of items"
            )
        return cls(rows.select(*texts, quoted(ROW)), table, count)

    def column(self, name: str) -> Column:
        return self.rows[str(self.table.frame.get_column_index(name))]

    def sample(self) -> Sample:
        is_whole = run_spacing(self.row_count) == RUN_ROWS
        return Sample(self.table, InMemory(self.table) if is_whole else self)

    def distinct(self, *names: str) -> pl.DataFrame:
        frame = from_arrow(self.rows.select(*map(self.column, names)).distinct().toArrow())
        frame.columns = list(names)
        return LogPiece.of(frame, self.table.hints).frame

    def found(self, name: str, pattern: str) -> pl.Series:
        found = self.rows.select(sql.regexp_extract(self.column(name), pattern, 1)).distinct()
        return pl.Series(name, [text for (text,) in found.collect() if text], pl.String)

    def lowest(self, name: str) -> float | None:
        if not self.table.frame[name].dtype.is_numeric():
            return InMemory(replace(self.table, frame=self.distinct(name))).lowest(name)
        [(lowest,)] = self.rows.agg(sql.min(self.column(name).cast("double"))).collect()
        return None if lowest is None else float(lowest)


class LogPiece(Table):
    """Some rows of a log. Their numbers would mean nothing to the user."""

    @classmethod
    def of(cls, frame: pl.DataFrame, hints: Hints) -> LogPiece:
        return cls(read_table(frame, hints).frame, "the log", hints)

    def place(self, row: int) -> str:
        return self.name


def _as_text(column: Column, sampled: pl.Series) -> Column:
    """Bytes in the spelling that the reader gives their sample; any other column as it is."""
    if sampled.dtype != pl.Binary:
        return column
    if (spelling := spelling_of(sampled)) == "text":
        return column.cast("string")
    digits = sql.lower(sql.hex(column))
    groups = (digits.substr(start + 1, length) for start, length in UUID_GROUPS)
    dashed = sql.when(sql.length(column) == 16, sql.concat_ws("-", *groups)).otherwise(digits)
    return dashed if spelling == "uuid" else digits


def _from_files(path: str) -> tuple[DataFrame, DataFrame, int]:
    """All rows, the sampled ones and their count. Spark would take the largest file first."""
    if not (spark := SparkSession.getActiveSession()):
        raise InputError(f"start a SparkSession to read {path}")
    rows, file = read_parquet(spark, path), sql.col("_metadata.file_path")
    counts = sorted(rows.groupBy(file).count().collect(), key=lambda each: natural_key(each[0]))
    numbered, count = _numbered(rows, file, sql.col("_metadata.row_index"), counts, ROW)
    return numbered, numbered.where(_is_sampled(ROW, count)), count


def _from_frame(events: DataFrame) -> tuple[DataFrame, DataFrame, int]:
    rows, row = events.withColumn(ROW, sql.monotonically_increasing_id()), sql.col(quoted(ROW))
    partition = sql.shiftright(row, _PLACE_BITS)
    counts = sorted(rows.groupBy(partition).count().collect())
    numbered, count = _numbered(rows, partition, row % (1 << _PLACE_BITS), counts, "(number)")
    return rows, numbered.where(_is_sampled("(number)", count)).drop("(number)"), count


def _numbered(
    rows: DataFrame, part: Column, place: Column, counts: list[Any], name: str
) -> tuple[DataFrame, int]:
    """With each row's number in the log, from its `place` in a `part`; and the number of rows."""
    *starts, count = accumulate((size for _, size in counts), initial=0)
    keys = pa.array([str(key) for key, _ in counts], pa.string())
    table = rows.sparkSession.createDataFrame(
        pa.table([keys, pa.array(starts, pa.int64())], ["part", "start"])
    )
    joined = rows.join(sql.broadcast(table), part.cast("string") == table["part"])
    return joined.select(rows["*"], (table["start"] + place).alias(name)), count


def _is_sampled(number: str, count: int) -> Column:
    return sql.col(quoted(number)) % run_spacing(count) < RUN_ROWS
