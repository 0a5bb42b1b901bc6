"""Changes laid over a catalogue, in the server and in the next fit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog, Kind
from offbeat.data.ids import UNKNOWN, Id, Ids, id_text, spelled_alike, spellings
from offbeat.live.products.values import as_kind, column_name, is_title, settled_kind, vector_length
from offbeat.live.store import Change, Value

_TYPES: dict[Kind, Any] = {
    "boolean": pl.Boolean,
    "terms": pl.List(pl.String),
    "vector": pl.List(pl.Float32),
}


def catalog_of(items: Ids, catalog: Catalog | None) -> Catalog:
    """`catalog`, or one without attributes."""
    return Catalog(items, pl.DataFrame(), {}) if catalog is None else catalog


def with_new_items(items: Ids, changes: Iterable[Change]) -> Ids:
    """`items` and those of the changes; the very same object if none is new."""
    new = [item for item in dict.fromkeys(each.item for each in changes) if items.code(item) < 0]
    return items.union(Ids.of(spelled_alike(pl.Series(new)))) if new else items


def spellings_of(items: Iterable[Id]) -> set[str]:
    return {name for item in items for name in spellings(id_text(item))}


def without_items(changes: list[Change], items: Iterable[Id]) -> list[Change]:
    unwanted = spellings_of(items)
    return [change for change in changes if change.item not in unwanted]


def overlaid(catalog: Catalog, changes: Iterable[Change]) -> Catalog:
    """`catalog` after the changes of its items, which come in order. Other columns are shared."""
    by_attribute = defaultdict(list)
    for change in changes:
        by_attribute[change.attribute].append(change)
    by_attribute.pop("", None)
    by_column: dict[str, list[Change]] = defaultdict(list)
    for attribute, own in by_attribute.items():
        by_column[column_name(catalog, attribute)] += own
    for name, own in by_column.items():
        own.sort(key=lambda change: change.position)
        catalog = _with_column(catalog, column_name(catalog, name), own)
    return catalog


def _with_column(catalog: Catalog, name: str, changes: list[Change]) -> Catalog:
    settled, size = settled_kind(catalog, name), len(catalog)
    kind = settled or changes[-1].kind
    by_code = {catalog.ids.code(each.item): each for each in changes}
    by_code.pop(UNKNOWN, None)
    posted = [_value(each, kind) for each in by_code.values()]
    if kind == "vector":
        posted = _of_length(posted, vector_length(catalog, name))
    values = _column(name, posted, kind)
    rows = np.arange(size)
    rows[list(by_code)] = size + np.arange(len(values))
    old = catalog.attributes[name] if settled else values.clear(size)
    both = pl.concat([old.to_frame(), values.to_frame()], how="vertical_relaxed")
    column, title = both.to_series().gather(rows), catalog.title
    if not (settled or title) and is_title(name):
        title = name
    kinds = catalog.kinds | {name: kind}
    columns = {each.name: each for each in catalog.attributes} | {name: column}
    return replace(catalog, attributes=pl.DataFrame(columns), kinds=kinds, title=title)


def _value(change: Change, kind: Kind) -> Value:
    """A later model may have given the attribute a kind that cannot hold the value."""
    try:
        return change.value if change.kind == kind else as_kind(change.value, kind)
    except ValueError:
        return None


def _column(name: str, values: list[Value], kind: Kind) -> pl.Series:
    if kind == "number":
        return pl.Series(name, values, pl.Float64 if float in map(type, values) else pl.Int64)
    return pl.Series(name, values, _TYPES.get(kind, pl.String))


def _of_length(vectors: list[Any], length: int) -> list[Value]:
    """Drop those of another length than `length` or the last one's: an earlier model took them."""
    length = length or next((len(each) for each in reversed(vectors) if each), 0)
    return [each if each and len(each) == length else None for each in vectors]
