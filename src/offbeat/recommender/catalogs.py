"""Joining a catalogue to a log, and fresh attributes to a catalogue."""

from dataclasses import replace
from typing import Any

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError
from offbeat.recommender.results import some_of


def with_catalog(
    events: Interactions, items: Catalog | None
) -> tuple[Interactions, Catalog | None]:
    """The log and the catalogue, both coded against the items of either."""
    if not len(events):
        raise InputError("the log has no events")
    if items is None:
        return events, events.catalog and events.catalog.aligned(events.items)
    check_overlap(events.items, items.ids, "the log and the items")
    ids = events.items.union(items.ids.without(events.left_out) if events.left_out else items.ids)
    return events.with_items(ids), _completed(items.aligned(ids), events.catalog)


def _completed(items: Catalog, logged: Catalog | None) -> Catalog:
    """`items`, with the log's names and prices where it has no such column, as a stock file."""
    from offbeat.io.items import lent_attributes  # a model that only answers needs no reader

    if logged is None or not (lent := lent_attributes(logged, items)):
        return items
    return replace(
        items,
        attributes=items.attributes.hstack(logged.aligned(items.ids).attributes[lent]),
        kinds=items.kinds | {name: logged.kinds[name] for name in lent},
        title=logged.title if "title" in lent else items.title,
    )


def refreshed(catalog: Catalog | None, source: Any, items: Ids) -> Catalog:
    """`catalog`, with the columns of the items table `source` in place of its own."""
    from offbeat.io.items import read_fresh_items

    fresh = read_fresh_items(source, catalog)
    check_overlap(items, fresh.ids, "the model and the items")
    fresh = fresh.aligned(items)
    if catalog is None:
        return fresh
    spelling = {name.casefold(): name for name in catalog.kinds}
    names = {name: spelling.get(name.casefold(), name) for name in fresh.kinds}
    attributes = catalog.attributes.with_columns(fresh.attributes.rename(names))
    if catalog.title:
        attributes = attributes.with_columns(attributes[catalog.title].fill_null(catalog.titles))
    kinds = catalog.kinds | {names[name]: kind for name, kind in fresh.kinds.items()}
    return Catalog(items, attributes, kinds, catalog.title or names.get(fresh.title or ""))


def check_overlap(first: Ids, second: Ids, both: str) -> None:
    """Refuse two sets of items with nothing in common: a wrong file or column."""
    if not (second.encode(first.labels) >= 0).any():
        raise InputError(
            f"{both} share no id: one has {some_of(first.values)}; "
            f"the other has {some_of(second.values)}"
        )
