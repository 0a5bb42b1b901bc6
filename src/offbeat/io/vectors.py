"""Item vectors from another tool: a table, a file, a mapping, or ids with an array."""

import re
from collections.abc import Mapping
from dataclasses import replace
from statistics import mode
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import Ids, id_series
from offbeat.errors import InputError
from offbeat.io.columns.names import USUAL, matching
from offbeat.io.columns.numbers import as_numbers
from offbeat.io.columns.vectors import as_number_lists
from offbeat.io.lists import item_ids
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints, Table, is_text, some
from offbeat.kernels.types import Floats

_IDS = [*USUAL["item"], "id", "ids", "items", "indexlevel0"]  # the last is from pandas


class ItemVectors:
    """A row of `values` for each of `ids`."""

    def __init__(self, ids: Ids, values: Floats) -> None:
        self.ids, self.values = ids, values

    def __repr__(self) -> str:
        return f"ItemVectors({len(self.ids):,} items × {self.values.shape[1]:,})"


def read_vectors(source: Any) -> ItemVectors:
    """Ids with a list column or with number columns; `{id: vector}`; or `(ids, array)`."""
    table = _table(source)
    if not table.named and table.frame.row(0)[0] is None:  # pandas' header over a bare index
        table = table.filter(np.arange(table.frame.height) > 0)
    name = next(iter(matching(table.frame.columns, _IDS)), table.frame.columns[0])
    if table.frame[name].dtype.is_nested() or _has_fractions(table, table.frame[name]):
        raise InputError(f"{table.name} has no ids; put them first, or in a column called item")
    labels = item_ids(table, name)
    ids, code = Ids.factorize(labels)
    table.refuse(~pl.Series(code).is_first_distinct(), name, "has a vector already")
    values = _values(replace(table, frame=table.frame.drop(name)))
    finite = np.isfinite(values).sum(axis=1) == values.shape[1]
    table.refuse(~pl.Series(finite), name, "has a blank, NaN or infinity")
    if not values.any():
        raise InputError(f"{table.name} has only zeros for vectors")
    return ItemVectors(ids, values[np.argsort(code)])


def _table(source: Any) -> Table:
    if hasattr(source, "iloc") and source.ndim == 1:
        source = source.index, source
    if isinstance(source, Mapping) and not matching(list(map(str, source)), _IDS):
        source = list(source), list(source.values())
    if isinstance(source, np.ndarray):
        raise InputError("an array does not say which item each row is; give (ids, array)")
    if isinstance(source, tuple) and len(source) == 2:
        ids, rows = (each.to_numpy() if hasattr(each, "to_numpy") else each for each in source)
        if len(ids) != len(rows):
            raise InputError(f"there are {len(ids):,} ids for {len(rows):,} vectors")
        if not (isinstance(rows, np.ndarray) and rows.dtype.kind in "fiub"):
            rows = [np.asarray(row).tolist() for row in rows]
        ids = id_series("item", ids.tolist() if isinstance(ids, np.ndarray) else list(ids))
        source = {"item": ids, "vector": rows}
    elif hasattr(source, "iloc") and _has_ids_in_index(source):
        source = source.rename_axis("item")
    return read_table(source, Hints(), "items")


def _has_ids_in_index(frame: Any) -> bool:
    """Whether a pandas frame has only fractions, and an index that is not its row numbers."""
    return type(frame.index).__name__ != "RangeIndex" and all(t.kind == "f" for t in frame.dtypes)


def _has_fractions(table: Table, column: pl.Series) -> bool:
    numbers = as_numbers(table, column.head(100)) if is_text(column) else column
    return numbers.dtype.is_float() and not numbers.null_count() and (numbers % 1 != 0).any()


def _values(table: Table) -> Floats:
    """The one column of lists or, without one, every column of numbers."""
    lists = [found for column in table.frame if (found := as_number_lists(column)) is not None]
    if len(lists) > 1:
        raise InputError(f"{table.name} has several vectors: {some([x.name for x in lists])}")
    if lists:
        lengths = lists[0].list.len().fill_null(0)
        usual = lengths.mode().max()
        table.refuse(lengths != usual, lists[0].name, f"lacks the others' length of {usual!s}")
        return lists[0].explode().to_numpy().reshape(len(lengths), -1)
    columns = [
        as_numbers(table, each).alias(each.name) if is_text(each) else each for each in table.frame
    ]
    if not (numbers := _longest_series([each for each in columns if _is_dimension(each)])):
        raise InputError(f"{table.name} needs a column of lists, or columns of numbers")
    return np.column_stack([each.cast(pl.Float32).to_numpy() for each in numbers])


def _is_dimension(column: pl.Series) -> bool:
    """Not a column of words, though a title may be 1984, nor the row numbers that pandas saves."""
    if len(column) > 2 and column.dtype.is_integer() and (column == np.arange(len(column))).all():
        return False
    numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return numeric and 10 * column.null_count() < 9 * len(column)


def _longest_series(columns: list[pl.Series]) -> list[pl.Series]:
    """Of `v0`, `v1` and `year`, the numbered ones; all, unless most are numbered alike."""
    stems = [re.sub(r"\d+", "0", each.name) for each in columns]
    usual = mode(stems or [""])
    alike = [each for each, stem in zip(columns, stems, strict=True) if stem == usual]
    return alike if len(alike) > 1 and 2 * len(alike) >= len(columns) else columns
