"""Arrow data as Polars frames, whatever its time zones."""

from typing import Any

import polars as pl
import pyarrow as pa


def from_arrow(source: Any) -> pl.DataFrame:
    """A frame from anything that `pyarrow.table` takes."""
    table = pa.table(source)
    schema = with_known_zones(table.schema)
    return pl.DataFrame(table if schema == table.schema else table.cast(schema))


def with_known_zones(schema: pa.Schema) -> pa.Schema:
    """The schema with UTC for zones such as `+05:30` and `PST`, on which Polars panics.

    Arrow counts every instant from UTC, so no time changes.
    """
    return pa.schema(map(_with_known_zone, schema))


def _with_known_zone(field: pa.Field) -> pa.Field:
    dtype = field.type
    if pa.types.is_timestamp(dtype) and dtype.tz and "/" not in dtype.tz:
        dtype = pa.timestamp(dtype.unit, "UTC")
    elif pa.types.is_struct(dtype):
        dtype = pa.struct(map(_with_known_zone, dtype))
    elif pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        list_of = pa.list_ if pa.types.is_list(dtype) else pa.large_list
        dtype = list_of(_with_known_zone(dtype.value_field))
    return field.with_type(dtype)
