"""Stage 1: which items each list may hold."""

import logging
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from offbeat.data.ids import Id, Ids, id_text, spellings
from offbeat.errors import InputError
from offbeat.kernels.grouping import offsets_of, spans
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.metrics.hits import ItemSets
from offbeat.models.base import NO_SETS, Candidates
from offbeat.parallel import before_polars
from offbeat.query.lists import Batch
from offbeat.query.query import PerUser, Query
from offbeat.stored.fitted import Fitted
lazy from offbeat.io.lists import read_user_items
lazy from offbeat.query.where import passing


class CandidateFilter:
    """Finds a query's `Candidates`, and remembers the last few `where` conditions."""

    def __init__(self, fitted: Fitted) -> None:
        self._items, self._repeats = fitted.items, fitted.goal.repeats
        self.passing = lru_cache(32)(partial(_passing, fitted))

    def __call__(self, batch: Batch, query: Query) -> Candidates:
        passing = None if query.where is None else self.passing(query.where)
        allowed = denied = NO_SETS
        if isinstance(query.allow, PerUser):
            allowed = _item_sets("allow", query.allow, batch, self._items)
            if empty := np.count_nonzero(np.diff(allowed.offsets) == 0):
                note = f"Users for whom `allow` has no known item get no list: {empty:,}."
                logging.getLogger("offbeat").info(note)
        elif query.allow is not None:
            passing = self._among(query.allow) & (passing is None or passing)
        if isinstance(query.deny, PerUser):
            denied = _item_sets("deny", query.deny._replace(shared=[]), batch, self._items)
        if barred := getattr(query.deny, "shared", query.deny):
            passing = ~self._among(barred) & (passing is None or passing)
        if batch.among is not None:
            passing = batch.among & (passing is None or passing)
        repeats = self._repeats if query.repeats is None else bool(query.repeats)
        return Candidates(passing, allowed, denied, repeats)

    def _among(self, ids: list[Id]) -> Flags:
        flags = np.zeros(len(self._items) + 1, np.bool_)  # unknown ids land in the spare slot
        flags[self._items.codes(ids)] = True
        return flags[:-1]


def _passing(fitted: Fitted, where: str) -> Flags:
    if fitted.catalog is None:
        raise InputError("`where` needs item attributes; give an items file, here or to `fit`")
    before_polars("a new `where`")
    return passing(fitted.catalog, where)


def _item_sets(name: str, given: PerUser, batch: Batch, items: Ids) -> ItemSets:
    """For each list, the known items that the table has for its user."""
    if batch.users is None:
        raise InputError(f"{name} is a table of users and items, but the query names no user")
    asked = list(map(id_text, batch.users))
    number = {user: at for at, user in enumerate(dict.fromkeys(asked))}
    spelled = {text: at for user, at in number.items() for text in spellings(user)} | number
    user, item = _pairs(given.table, spelled, items)
    shared = items.codes(given.shared)
    user = np.append(user, np.repeat(np.arange(len(number)), len(shared)))
    item = np.append(item, np.tile(shared, len(number)))
    user, item = np.divmod(
        np.unique((user * len(items) + item)[(user >= 0) & (item >= 0)]), len(items)
    )
    by_user = offsets_of(np.bincount(user, minlength=len(number)))
    offsets, entries = spans(by_user, np.array([number[user] for user in asked], np.int64))
    return ItemSets(offsets, item[entries].astype(np.int32))


def _pairs(table: Any, number: dict[str, int], items: Ids) -> tuple[Longs, Codes]:
    """Each row's user, by its `number`, and its item. Either is -1 where it is not known."""
    if isinstance(table, Mapping):
        users = np.array([number.get(id_text(user), -1) for user in table], np.int64)
        listed = items.codes(item for each in table.values() for item in each)
        return np.repeat(users, [len(each) for each in table.values()]), listed
    pairs = read_user_items(table)
    ids, user = Ids.factorize(pairs["user"])
    users = np.array([*(number.get(str(user), -1) for user in ids.values), -1], np.int64)
    return users[user], items.encode(pairs["item"])
