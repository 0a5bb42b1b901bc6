"""Bringing each user's rows together. They travel as packed columns, far cheaper than as rows."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from offbeat.io.tables.arrow import from_arrow
from offbeat.spark.cleaning import Cleaner
from offbeat.spark.cluster import keep_to_task_cores, to_partitions
from offbeat.spark.flattening import ROW

#: Rows that agree in the first of these columns that they have a value in stay together.
Keys = tuple[str, ...]


def clean_parts(
    rows: DataFrame, cleaner: Cleaner, keys: Keys, parts: int, chunk_rows: int
) -> RDD[pl.DataFrame]:
    """A frame to a partition, unless it would be empty. `rows` has the schema's columns."""

    def scatter(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        keep_to_task_cores()
        for chunk in _chunks(batches, chunk_rows):
            chunk.columns = [*cleaner.schema.used(), ROW]
            for part, rows in _by_partition(keys, parts, cleaner.clean(chunk)):
                yield pa.record_batch([[part], [rows]], ["part", "rows"])

    return _gathered(rows.mapInArrow(scatter, "part long, rows binary").rdd, parts)


def regrouped(frames: RDD[pl.DataFrame], keys: Keys) -> RDD[pl.DataFrame]:
    parts = frames.getNumPartitions()
    return _gathered(frames.flatMap(partial(_by_partition, keys, parts)), parts)


def packed(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None, compression="zstd").getvalue()


def in_log_order(pieces: Iterable[bytes]) -> pl.DataFrame:
    """`packed` frames as one."""
    return pl.concat(map(pl.read_ipc_stream, pieces), rechunk=True).sort(ROW)


def _chunks(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pl.DataFrame]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= rows:
            yield from_arrow(pa.Table.from_batches(held))
            held = []
    if any(map(len, held)):
        yield from_arrow(pa.Table.from_batches(held))


def _by_partition(keys: Keys, parts: int, frame: pl.DataFrame) -> Iterator[tuple[int, bytes]]:
    # A row's part follows from its values alone, so a task that runs again sends the same rows.
    hashes = [pl.when(pl.col(k).is_not_null()).then(pl.col(k).hash()) for k in keys if k in frame]
    part = pl.coalesce(*hashes, pl.struct("^(item|time)$").hash()) % parts
    pieces = frame.with_columns(part=part).partition_by("part", include_key=False, as_dict=True)
    return ((number, packed(piece)) for (number,), piece in pieces.items())


def _gathered(numbered: RDD[Any], parts: int) -> RDD[pl.DataFrame]:
    def gather(arriving: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        keep_to_task_cores()
        if pieces := list(arriving):
            yield in_log_order(pieces)

    return to_partitions(numbered, parts).mapPartitions(gather)
