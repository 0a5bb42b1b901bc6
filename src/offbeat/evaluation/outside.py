"""Lists that another tool made."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import Ids
from offbeat.data.joins import check_overlap
from offbeat.errors import InputError
from offbeat.io.lists import read_lists
from offbeat.kernels.types import Codes


def read_outside(lists: Any) -> dict[str, pl.DataFrame]:
    """One table or path, several paths, or a mapping from names to either."""
    if lists is None:
        return {}
    if not isinstance(lists, Mapping):
        sources = lists if isinstance(lists, list | tuple) else [lists]
        lists = {_name(source): source for source in sources}
        if len(lists) < len(sources):
            raise InputError("two sets of lists have the same name; rename one, or pass a dict")
    return {str(name): read_lists(source) for name, source in lists.items()}


def _name(source: Any) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else "your lists"


def encode_outside(
    name: str, table: pl.DataFrame, users: Ids, items: Ids, defaults: Codes
) -> tuple[Codes, list[str]]:
    """The lists of `users`, cut to the length of `defaults`, and notes on what was missing.

    A user whom `table` lacks gets their row of `defaults`. An unknown item leaves its place empty:
    it took a slot and was no hit.
    """
    user, item = users.encode(table["user"]), items.encode(table["item"])
    for kind, ids in (("user", users), ("item", items)):
        check_overlap(Ids.of(table[kind]), ids, f"the {kind}s of {name} and of the test")
    place = table["rank"].to_numpy() - 1
    kept = (user >= 0) & (place < defaults.shape[1])
    lists = defaults.copy()
    lists[user[kept]] = -1
    lists[user[kept], place[kept]] = item[kept]
    notes = []
    missing = np.bincount(user[kept], minlength=len(users)) == 0
    if new := np.count_nonzero(missing & (defaults[:, 0] >= 0)):
        notes.append(f"{name} has no list for {new:,} of the new users, who get the fallback list.")
    if others := np.count_nonzero(missing) - new:
        notes.append(f"{name} has no list for {others:,} of the returning users, who score 0.")
    if unknown := np.count_nonzero(item[kept] < 0):
        notes.append(f"In {name}, {unknown:,} entries are unknown items, and count as misses.")
    return lists, notes
