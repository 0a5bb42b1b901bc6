"""Rows that hold a list of items, or of records about items, such as an order's lines."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.io.columns.names import ITEM_NOUNS, USUAL, matching, name_key
from offbeat.io.tables.sources import flat
from offbeat.io.tables.table import Table, is_text

#: The number of the row that an item was listed in.
BASKET = "(basket)"
_PLURALS = [f"{noun}s" for noun in f"{ITEM_NOUNS} sku lineitem orderitem orderline".split()]
#: The names of lists that hold items.
LIST_NAMES = [
    *_PLURALS,
    *(f"{noun}{end}" for noun in ITEM_NOUNS.split() for end in ("ids", "list", "idlist", "names")),
    *"itemset basket cart history sequence playlist".split(),
]
_RECORD_LISTS = [*LIST_NAMES, *"track lines events listens scrobbles orders data".split()]


def list_of_records(
    columns: list[str], fields: Mapping[str, list[str]], item_col: str | None
) -> str | None:
    """Which of the lists of records, with these `fields`, holds the items."""
    for name in fields:
        if item_col and (item_col == name or item_col.startswith(f"{name}.")):
            return name
    if item_col in columns:
        return None
    with_items = [name for name in fields if matching(fields[name], USUAL["item"])]
    others = [name for name in columns if name not in fields]
    if matching(others, USUAL["item"] + USUAL["artist"]):
        # Where one event names an item and another lists several, both have the same parent.
        return next(iter(matching(with_items, _PLURALS)), None)
    return next(
        iter(matching(with_items, _RECORD_LISTS) or with_items or matching(fields, _RECORD_LISTS)),
        None,
    )


def unnested(table: Table, item_col: str | None) -> Table:
    """With a row for each record of the list that holds the items, however deep it lies."""
    while True:
        frame = _with_decoded_records(table.frame)
        fields = {
            name: [field.name for field in dtype.inner.fields]
            for name, dtype in frame.schema.items()
            if isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct)
        }
        if not (name := list_of_records(frame.columns, fields, item_col)):
            return table
        table = _with_siblings(flat(exploded(replace(table, frame=frame), [name])), name)


def exploded(table: Table, names: list[str]) -> Table:
    """With a row for each entry of some lists of equal lengths. An empty list leaves a blank."""
    lengths = table.frame[names[0]].list.len().fill_null(0).clip(1).to_numpy()
    rows = np.repeat(np.arange(len(lengths)), lengths)
    entries = table.frame.select(names).explode(names, empty_as_null=True, keep_nulls=True)
    table = replace(
        table,
        frame=table.frame.drop(names).with_columns(pl.Series(BASKET, np.arange(len(lengths)))),
    ).take(rows)
    return replace(table, frame=table.frame.hstack(entries), made={"session": BASKET})


def _with_decoded_records(frame: pl.DataFrame) -> pl.DataFrame:
    """A CSV export holds a list of records as JSON in one cell."""
    for name in matching(frame.columns, LIST_NAMES):
        text = frame[name].cast(pl.String) if is_text(frame[name]) else pl.Series(dtype=pl.String)
        if text.str.contains(r'^\[\s*\{\s*"').any():
            try:
                frame = frame.with_columns(text.str.json_decode(infer_schema_length=None))
            except pl.exceptions.PolarsError:
                continue  # it stays text, and is refused if the item is nowhere else
    return frame


def siblings(columns: list[str], name: str) -> dict[str, str]:
    """For `a.products.sku` of the list `name`, the `a.sku` that events about one product have."""
    parent = name.rpartition(".")[0]
    shared = USUAL["item"] + USUAL["quantity"] + USUAL["price"] + USUAL["title"]
    fields = (each.removeprefix(f"{name}.") for each in columns if each.startswith(f"{name}."))
    pairs = {
        f"{name}.{field}": outer
        for field in fields
        if name_key(field) in shared and (outer := f"{parent}.{field}".lstrip(".")) in columns
    }
    return pairs if matching(pairs.values(), USUAL["item"]) else {}


def _with_siblings(table: Table, name: str) -> Table:
    frame = table.frame
    for inner, outer in siblings(frame.columns, name).items():
        if not frame[inner].dtype.is_nested() and not frame[outer].dtype.is_nested():
            frame = frame.with_columns(pl.coalesce(inner, outer)).drop(outer)
    return replace(table, frame=frame)
