"""Preparing a log for a split: as the papers on the next item do, or with a test log of its own."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import UNKNOWN, Ids
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.joins import check_overlap
from offbeat.data.sessions import owners, sequences
from offbeat.errors import InputError
from offbeat.evaluation.train_test import Part, Split


def k_core(events: Interactions, least: int) -> Interactions:
    """What is left once every user and every item has at least so many events."""
    while len(events):
        kept = np.bincount(events.item)[events.item] >= least
        kept &= (np.bincount(events.user + 1)[events.user + 1] >= least) | (events.user == GUEST)
        if kept.all():
            return events.compact()
        events = events.take(kept)
    raise InputError(f"no users and items are left with {least:,} events each; lower core")


def as_sequences(events: Interactions) -> Interactions:
    """Who used what, in order, and nothing else. A guest's basket stays together."""
    ordered = events.take(sequences(events)[1])
    baskets = ordered.session is not None and (ordered.user == GUEST).any()
    session = np.where(ordered.user == GUEST, owners(ordered)[0], np.int32(UNKNOWN))
    return Interactions(
        events.users, events.items, ordered.user, ordered.item, session=session if baskets else None
    )


def with_test_log(log: Interactions, test: Interactions) -> Split:
    """Both as one log, which has the columns of the first."""
    check_overlap(log.items, test.items, "the items of the log and of the test")
    users, items = log.users.union(test.users), log.items.union(test.items)
    log, test = (_recoded(each, users, items) for each in (log, test.with_types(log.types)))
    _check_unseen(log, test)
    if test.time is not None:
        test = test.take(np.argsort(test.time, kind="stable"))
    if log.session is not None and test.session is not None:
        later = np.where(test.session < 0, test.session, test.session + log.session.max() + 1)
        test = replace(test, session=later)
    blanks = {"rating": np.nan, "quantity": np.nan, "session": UNKNOWN, "type": log.types.usual}
    blanks["time"] = 0 if log.time is None else int(log.time.max())
    columns: dict[str, Any] = {}
    for name in (each.name for each in fields(log)):
        if isinstance(first := getattr(log, name), np.ndarray):
            second = getattr(test, name)
            blank = np.full(len(test), blanks.get(name, 0), first.dtype)
            columns[name] = np.append(first, blank if second is None else second)
    tested = np.arange(len(log) + len(test)) >= len(log)
    said = f"The test is a log of its own, with {len(test):,} events."
    if log.time is not None and test.time is not None and test.time[-1] < log.time.max():
        said += " It ends before the training log does, so the models learn from its future."
    return Split(replace(log, **columns), [Part(~tested, tested)], said)


def _recoded(events: Interactions, users: Ids, items: Ids) -> Interactions:
    user = np.append(users.encode(events.users.labels), np.int32(GUEST))[events.user]
    return replace(events.with_items(items), users=users, user=user)


def _check_unseen(log: Interactions, test: Interactions) -> None:
    """An event is known by its time or, without one, by its place among its user's events."""
    timed = log.time is not None and test.time is not None
    when = pl.col("time") if timed else pl.int_range(pl.len()).over("user")
    known, asked = (
        pl.DataFrame({"user": each.user, "item": each.item, "time": each.time}).with_columns(
            time=when
        )
        for each in (log, test)
    )
    if (shared := asked.join(known, on=asked.columns, how="semi").height) > 0.9 * len(test):
        raise InputError(
            f"{shared:,} of the test's {len(test):,} events are in the training log too, so the "
            "models would know the answers; take them out of the training log"
        )
