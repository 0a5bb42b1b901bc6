"""Item vectors from another tool: a table, a file, a mapping, or ids with an array."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import Ids, id_series
from offbeat.errors import InputError
from offbeat.io.columns.names import USUAL, matching
from offbeat.io.columns.numbers import as_numbers
from offbeat.io.lists import item_ids
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints, Table, is_text, some
from offbeat.kernels.types import Floats

_IDS = [*USUAL["item"], "id", "ids", "items"]
#: Names under which pandas and Spark save row numbers.
_ROW_NUMBERS = r"(?i)index|unnamed: 0|__index_level_0__"


class ItemVectors:
    """A row of `values` for each of `ids`."""

    def __init__(self, ids: Ids, values: Floats) -> None:
        self.ids, self.values = ids, values

    def __repr__(self) -> str:
        return f"ItemVectors({len(self.ids):,} items × {self.values.shape[1]:,})"


def read_vectors(source: Any) -> ItemVectors:
    """Ids with a list column or with number columns; `{id: vector}`; or `(ids, array)`."""
    table = _table(source)
    name = next(iter(matching(table.frame.columns, _IDS)), table.frame.columns[0])
    if table.frame[name].dtype.is_nested() or _has_fractions(table, table.frame[name]):
        raise InputError(f"{table.name} has no ids; put them first, or in a column called item")
    labels = item_ids(table, name)
    ids, code = Ids.factorize(labels)
    table.refuse(~pl.Series(code).is_first_distinct(), name, "has a vector already")
    values = _values(replace(table, frame=table.frame.drop(name)))
    table.refuse(pl.Series(~np.isfinite(values).all(axis=1)), name, "has a blank, NaN or infinity")
    return ItemVectors(ids, values[np.argsort(code)])


def _table(source: Any) -> Table:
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
    elif hasattr(source, "iloc") and not any(source.index.names):
        # In pandas, ids often stand in an index without a name.
        if not matching(list(map(str, source.to_frame() if source.ndim == 1 else source)), _IDS):
            source = source.rename_axis("item").reset_index()
    return read_table(source, Hints(), "items")


def _has_fractions(table: Table, column: pl.Series) -> bool:
    numbers = as_numbers(table, column.head(100)) if is_text(column) else column
    return numbers.dtype.is_float() and not numbers.null_count() and (numbers % 1 != 0).any()


def _values(table: Table) -> Floats:
    """The one column of lists or, without one, every column of numbers."""
    lists = [found for column in table.frame if (found := _as_lists(column)) is not None]
    if len(lists) > 1:
        raise InputError(f"{table.name} has several vectors: {some([x.name for x in lists])}")
    if lists:
        lengths = lists[0].list.len().fill_null(0)
        usual = lengths.mode().max()
        table.refuse(lengths != usual, lists[0].name, f"lacks the others' length of {usual!s}")
        return lists[0].explode().to_numpy().reshape(len(lengths), -1)
    kept = table.frame.select(~pl.selectors.matches(f"^({_ROW_NUMBERS})$"))
    columns = (as_numbers(table, each) if is_text(each) else each for each in kept)
    # A column that is mostly words, such as a title, is no part of the vector.
    numbers = [
        each.cast(pl.Float32).to_numpy()
        for each in columns
        if (each.dtype.is_numeric() or each.dtype == pl.Boolean)
        and 2 * each.null_count() <= len(each)
    ]
    if not numbers:
        raise InputError(f"{table.name} needs a column of lists, or columns of numbers")
    return np.column_stack(numbers)


def _as_lists(column: pl.Series) -> pl.Series | None:
    """A column of lists of numbers, also where a CSV file has them as `[0.1, 0.2]`."""
    if is_text(column) and column.cast(pl.String).str.contains(r"^\[[^\[]*\]$").any():
        column = column.cast(pl.String).str.extract_all(r"[^\s,;\[\]]+")
    if not isinstance(column.dtype, pl.List | pl.Array):
        return None
    lists = column.cast(pl.List(pl.Float32), strict=False)
    return lists if lists.explode().is_not_null().any() else None
