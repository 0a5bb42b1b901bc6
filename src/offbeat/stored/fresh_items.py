"""A fit with today's products: fresh attributes, and items that it has never met."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Ids, some_of
from offbeat.data.joins import check_overlap, gaps_filled, refreshed, renamed
from offbeat.errors import InputError
from offbeat.io.columns.counterparts import counterparts
from offbeat.models.base import with_more_rows
from offbeat.similarity.content import Content, describing_columns
from offbeat.stored.fitted import Fitted
lazy from offbeat.dance import Dance


def with_fresh_items(fitted: Fitted, fresh: Catalog) -> Fitted:
    """New items get the next codes, so nothing that was learned has to be numbered anew."""
    before, codes = fitted.catalog, fitted.items.encode(fresh.ids.labels)
    other_names = {
        name: own
        for name, own in counterparts(fresh.kinds, before).items()
        if before and before.kinds[own] == fresh.kinds[name]
    }
    describes = _describes(renamed(fresh, other_names), before)
    only_adds = describes and not fitted.popularity[codes[codes != UNKNOWN]].any()
    if only_adds:
        fresh, other_names = renamed(fresh, other_names), {}
    elif not describes:
        _check_overlap(fitted, fresh)
    items = _with_new_ids(fitted, fresh, describes)
    before, fresh = before and before.aligned(items), fresh.aligned(items)
    # What an item is does not end when today's table lacks it.
    whole = gaps_filled(refreshed(before, fresh, keep=True), other_names)
    catalog = whole if only_adds else gaps_filled(refreshed(before, fresh), other_names)
    if more := len(items) - len(fitted.items):
        logging.getLogger("offbeat").info(f"Items that the model had never met: {more:,}.")
        fitted = _widened(fitted, whole, more)
    names = describing_columns(whole)
    if more or any(not (before and _same(before, whole, name)) for name in names):
        content, popularity = Content.of(whole), fitted.popularity
        new = np.flatnonzero(popularity == 0).astype(np.int32)
        neighbours = content.neighbours(new, popularity) if content else {}
        fitted = replace(fitted, content=content, content_neighbours=neighbours)
    return replace(fitted, catalog=catalog)


def widened_detector(dance: Dance, catalog: Catalog, more: int) -> Dance:
    """For a catalogue with the attributes that it learned from, and `more` items at its end."""
    values, arrays = dance.state()
    by_item = {key.removesuffix(".offsets"): 0 for key in arrays if key.endswith(".offsets")}
    arrays = with_more_rows(arrays, by_item | {"edges": 0}, more)
    return Dance.from_state(values, arrays, catalog.ids, catalog)


def _describes(fresh: Catalog, fitted: Catalog | None) -> bool:
    """Whether it tells what its items are in a way that the fitted catalogue does too."""
    if fitted is None:
        return bool(fresh.title)
    known = {name.casefold() for name in describing_columns(fitted)}
    return bool(fresh.title) or any(name.casefold() in known for name in fresh.kinds)


def _check_overlap(fitted: Fitted, fresh: Catalog) -> None:
    try:
        check_overlap(fitted.items, fresh.ids, "the model and the items")
    except InputError as error:
        catalog = fitted.catalog
        known = (
            [name for name in describing_columns(catalog) if name != catalog.title]
            if catalog
            else []
        )
        others = f", or one of the columns {some_of(known)}" if known else ""
        raise InputError(f"{error}. New products need a title{others}") from None


def _with_new_ids(fitted: Fitted, fresh: Catalog, describes: bool) -> Ids:
    """A stray line in a stock file, such as `GIFT`, must not turn integer ids into text."""
    new, id_type = fresh.ids.without(fitted.left_out).labels, fitted.items.labels.dtype
    if not describes:
        text = new.cast(pl.String)
        new = new.filter(text.cast(id_type, strict=False).cast(pl.String) == text)
    return fitted.items.followed_by(Ids(new))


def _same(before: Catalog, after: Catalog, name: str) -> bool:
    return name in before.kinds and before.attributes[name].equals(after.attributes[name])


def _widened(fitted: Fitted, catalog: Catalog, more: int) -> Fitted:
    boosts = fitted.boosts
    if boosts is not None:  # an item that expects no hit gets the highest
        boosts = np.pad(boosts, ((0, 0), (0, more)), "maximum")
    return replace(
        fitted,
        items=catalog.ids,
        scorer=fitted.model.widened(fitted.scorer, more),
        popularity=np.pad(fitted.popularity, (0, more)),
        fallback=np.pad(fitted.fallback, (0, more)),
        baskets=fitted.baskets and fitted.baskets.widened(more),
        boosts=boosts,
        dance=fitted.dance and widened_detector(fitted.dance, catalog, more),
    )
