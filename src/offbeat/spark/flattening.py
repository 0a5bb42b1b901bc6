"""A DataFrame's nested records and lists of items as plain columns, with a row for each item."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, MapType, StructType

from offbeat.io.columns.names import USUAL, matching
from offbeat.io.shapes.nested import BASKET, LIST_NAMES, list_of_records, siblings

#: The column that orders the rows, which decides between equal times.
ROW = "(row)"
#: The entries of a list keep their order up to this length.
_LONGEST_LIST = 1 << 12
_PLACE, _ENTRY = "(place)", "(entry)"


class Flat(NamedTuple):
    """`rows` has `ROW`, and the columns that `names` lists under their numbers."""

    rows: DataFrame
    names: list[str]
    made: dict[str, str]  #: as in `Table`


class _Leaf(NamedTuple):
    column: Column
    dtype: Any


def flattened(rows: DataFrame, item_col: str | None) -> Flat:
    """`rows` has `ROW` already. Lists that hold no items become blank."""
    leaves, made = dict(_leaves(rows.drop(ROW).schema)), {}
    if name := _list_of_items(leaves, item_col):
        row, entries = sql.col(quoted(ROW)), sql.posexplode_outer(leaves.pop(name).column)
        rows = rows.select("*", row.alias(BASKET), entries.alias(_PLACE, _ENTRY))
        place = sql.least(sql.coalesce(rows[_PLACE], sql.lit(0)), sql.lit(_LONGEST_LIST - 1))
        rows = rows.withColumn(ROW, row * _LONGEST_LIST + place)
        added = _leaves(rows.select(BASKET, _ENTRY).schema)
        leaves |= {each.replace(_ENTRY, name): leaf for each, leaf in added}
        made = {"session": BASKET} | ({"item": name} if name in leaves else {})
        for inner, outer in siblings(list(leaves), name).items():
            both = (leaf.column.cast("string") for leaf in (leaves[inner], leaves.pop(outer)))
            leaves[inner] = _Leaf(sql.coalesce(*both), None)
    columns = (
        sql.lit(None).cast("string") if isinstance(dtype, ArrayType | MapType) else column
        for column, dtype in leaves.values()
    )
    numbered = (column.alias(str(at)) for at, column in enumerate(columns))
    return Flat(rows.select(*numbered, quoted(ROW)), list(leaves), made)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _list_of_items(leaves: dict[str, _Leaf], item_col: str | None) -> str | None:
    lists = {
        name: dtype.elementType
        for name, (_, dtype) in leaves.items()
        if isinstance(dtype, ArrayType)
    }
    fields = {name: each.names for name, each in lists.items() if isinstance(each, StructType)}
    named = matching(leaves, USUAL["item"]) or matching(leaves, LIST_NAMES)
    name = list_of_records(list(leaves), fields, item_col) or item_col or next(iter(named), None)
    return name if name in lists else None


def _leaves(schema: StructType, *path: str) -> Iterator[tuple[str, _Leaf]]:
    """The fields of a nested record are columns, such as `user.id`."""
    for field in schema:
        steps = (*path, field.name)
        if isinstance(field.dataType, StructType):
            yield from _leaves(field.dataType, *steps)
        else:
            yield ".".join(steps), _Leaf(sql.col(".".join(map(quoted, steps))), field.dataType)
