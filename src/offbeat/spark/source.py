"""A DataFrame or a Parquet path as flat, numbered rows, with the first few on the driver."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, MapType, StructType

from offbeat.data.ids import UUID_GROUPS, spelling_of
from offbeat.errors import InputError
from offbeat.io.log import HEAD_ROWS
from offbeat.io.tables.arrow import from_arrow
from offbeat.io.tables.files import natural_key
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints, Table
from offbeat.spark.parquet import read_parquet

#: The column that orders the rows, which decides between equal times.
ROW = "(row)"
_USUAL_BATCH_ROWS = 10_000


class Source(NamedTuple):
    """`rows` has `ROW`, and the columns of `head` under their numbers: Spark trips on names."""

    rows: DataFrame
    head: Table

    @classmethod
    def of(cls, events: Any, hints: Hints) -> "Source":
        if isinstance(events, str | os.PathLike):
            rows, first_rows = _from_files(os.fspath(events))
        elif type(events).__module__.startswith("pyspark.sql.connect"):
            raise InputError("Spark Connect is not supported; use a session with a SparkContext")
        elif isinstance(events, DataFrame):
            rows = first_rows = events.withColumn(ROW, sql.monotonically_increasing_id())
        else:
            raise InputError(
                f"the log must be a Spark DataFrame or a Parquet path, not {type(events).__name__}"
            )
        names, columns = zip(*_leaves(rows.drop(ROW).schema), strict=True)
        flat = [column.alias(str(at)) for at, column in enumerate(columns)]
        head = _head(first_rows.select(*flat, quoted(ROW)))
        head.columns = list(names)
        flat = [_as_text(column, head[:, at]).alias(str(at)) for at, column in enumerate(columns)]
        return cls(rows.select(*flat, quoted(ROW)), LogPiece.of(head, hints))

    def column(self, name: str) -> Column:
        return self.rows[str(self.head.frame.get_column_index(name))]


class LogPiece(Table):
    """Some rows of a log. Their numbers would mean nothing to the user."""

    @classmethod
    def of(cls, frame: pl.DataFrame, hints: Hints) -> "LogPiece":
        return cls(read_table(frame, hints).frame, "the log", hints)

    def place(self, row: int) -> str:
        return self.name


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _as_text(column: Column, head: pl.Series) -> Column:
    """Bytes in the spelling that the reader gives their first rows; any other column as it is."""
    if head.dtype != pl.Binary:
        return column
    if (spelling := spelling_of(head)) == "text":
        return column.cast("string")
    digits = sql.lower(sql.hex(column))
    groups = (digits.substr(start + 1, length) for start, length in UUID_GROUPS)
    dashed = sql.when(sql.length(column) == 16, sql.concat_ws("-", *groups)).otherwise(digits)
    return dashed if spelling == "uuid" else digits


def _from_files(path: str) -> tuple[DataFrame, DataFrame]:
    """All rows and the first ones, in order of file name. Spark would take the largest first."""
    if not (spark := SparkSession.getActiveSession()):
        raise InputError(f"start a SparkSession to read {path}")
    rows = read_parquet(spark, path)
    file, index = sql.col("_metadata.file_path"), sql.col("_metadata.row_index")
    counts, starts, start = rows.groupBy(file).count().collect(), {}, 0
    for name, count in sorted(counts, key=lambda each: natural_key(each[0])):
        starts[name], start = start, start + count
    table = spark.createDataFrame(
        pa.table([pa.array(starts, pa.string()), pa.array(starts.values(), pa.int64())], ["f", "s"])
    )

    def numbered(rows: DataFrame) -> DataFrame:
        joined = rows.join(sql.broadcast(table), file == table["f"])
        return joined.select(rows["*"], (table["s"] + index).alias(ROW))

    first_files = [name for name, start in starts.items() if start < HEAD_ROWS]
    first_rows = numbered(rows.where(file.isin(first_files)))
    return numbered(rows), first_rows.where(sql.col(quoted(ROW)) < HEAD_ROWS)


def _leaves(schema: StructType, *path: str) -> Iterator[tuple[str, Column]]:
    """The fields of a nested record are columns, such as `user.id`. Lists are of no use."""
    for field in schema:
        steps = (*path, field.name)
        if isinstance(field.dataType, StructType):
            yield from _leaves(field.dataType, *steps)
        elif isinstance(field.dataType, ArrayType | MapType):
            yield ".".join(steps), sql.lit(None).cast("string")
        else:
            yield ".".join(steps), sql.col(".".join(map(quoted, steps)))


def _head(rows: DataFrame) -> pl.DataFrame:
    # `limit(n).toArrow()` would read n rows of every partition.
    def packed(batches: Any) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as stream:
                stream.write(batch)
            yield pa.record_batch([[sink.getvalue().to_pybytes()]], ["batch"])

    batches = rows.mapInArrow(packed, "batch binary").take(2 * HEAD_ROWS // _USUAL_BATCH_ROWS)
    if not batches:
        raise InputError("the log has no events")
    head = pl.concat(from_arrow(pa.ipc.open_stream(batch)) for (batch,) in batches)
    return head.sort(ROW).head(HEAD_ROWS).drop(ROW)
