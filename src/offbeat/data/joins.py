"""Joining a catalogue to a log, and fresh attributes to a catalogue."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids, some_of
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError


def with_catalog(
    events: Interactions, items: Catalog | None
) -> tuple[Interactions, Catalog | None]:
    """The log and the catalogue, both coded against the items of either."""
    if not len(events):
        raise InputError("the log has no events")
    if items is None:
        return events, events.catalog and events.catalog.aligned(events.items)
    if items.ids is events.items and items is events.catalog:
        return events, items
    check_overlap(events.items, items.ids, "the log and the items")
    ids = events.items.union(items.ids.without(events.left_out) if events.left_out else items.ids)
    if lacking := np.count_nonzero(items.ids.encode(events.items.labels) < 0):
        note = f"{lacking:,} of the log's {len(events.items):,} items are not in the items file."
        logging.getLogger("offbeat").info(note)
    return events.with_items(ids), _completed(items.aligned(ids), events.catalog)


def lent_attributes(logged: Catalog, listed: Catalog) -> list[str]:
    """What a log adds to an items file: names and prices, where the file has no such column."""
    own = {"title" if name == listed.title else name.casefold() for name in listed.kinds}
    return sorted({"title", "price"} & logged.kinds.keys() - own)


def _completed(items: Catalog, logged: Catalog | None) -> Catalog:
    """`items`, with the log's names and prices where it has no such column, as a stock file."""
    if logged is None or not (lent := lent_attributes(logged, items)):
        return items
    return replace(
        items,
        attributes=items.attributes.hstack(logged.aligned(items.ids).attributes[lent]),
        kinds=items.kinds | {name: logged.kinds[name] for name in lent},
        title=logged.title if "title" in lent else items.title,
    )


def renamed(catalog: Catalog, names: Mapping[str, str]) -> Catalog:
    """`catalog`, with new names for some columns."""
    return replace(
        catalog,
        attributes=catalog.attributes.rename(dict(names)),
        kinds={names.get(name, name): kind for name, kind in catalog.kinds.items()},
        title=catalog.title and names.get(catalog.title, catalog.title),
    )


def gaps_filled(catalog: Catalog, sources: Mapping[str, str]) -> Catalog:
    """`catalog`, where each column in `sources` gives the one named there what it lacks."""
    table = catalog.attributes
    filled = (_filled(table[own], table[source]) for source, own in sources.items())
    return replace(catalog, attributes=table.with_columns(filled))


def refreshed(catalog: Catalog | None, fresh: Catalog, keep: bool = False) -> Catalog:
    """`catalog`, with the columns of `fresh` in place of its own. Both have the same items.

    Titles stay where `fresh` has none and, with `keep`, so do all other values.
    """
    if catalog is None:
        return fresh
    spelling = {name.casefold(): name for name in catalog.kinds}
    fresh = renamed(fresh, {name: spelling.get(name.casefold(), name) for name in fresh.kinds})
    kinds, columns = catalog.kinds | fresh.kinds, fresh.attributes.get_columns()
    for at, column in enumerate(columns):
        name = column.name
        if (keep or name == catalog.title) and catalog.kinds.get(name) == kinds[name]:
            columns[at] = _filled(column, catalog.attributes[name])
    attributes = catalog.attributes.with_columns(columns)
    if catalog.title and fresh.titles is not None:  # which may be in a column of another name
        attributes = attributes.with_columns(attributes[catalog.title].fill_null(fresh.titles))
    return Catalog(fresh.ids, attributes, kinds, catalog.title or fresh.title)


def _filled(fresh: pl.Series, fitted: pl.Series) -> pl.Series:
    if fresh.dtype == pl.List(pl.Float32):
        sizes = [each.list.len().max() for each in (fresh, fitted)]
        if (
            None not in sizes
            and sizes[0] != sizes[1]
            and (fresh.is_null() & fitted.is_not_null()).any()
        ):
            raise InputError(
                f"the vectors in column {fresh.name!r} have {sizes[0]!s} numbers, and the fitted "
                f"ones {sizes[1]!s}"
            )
    return pl.select(pl.coalesce(fresh, fitted)).to_series()


def check_overlap(first: Ids, second: Ids, both: str) -> None:
    """Refuse two sets of ids with nothing in common: a wrong file or column."""
    if not (second.encode(first.labels) >= 0).any():
        raise InputError(
            f"{both} share no id: one has {some_of(first.values)}; "
            f"the other has {some_of(second.values)}"
        )
