"""Preparing a log for a split: as the papers on the next item do, or with a test log of its own."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import UNKNOWN, Ids
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.joins import check_overlap
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners, sequences
from offbeat.errors import InputError
from offbeat.evaluation.train_test import Part, Split, are_targets, types_of
from offbeat.kernels.types import Flags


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
    """Who had what, in order, and nothing else: only targets stay. A guest's basket stays whole."""
    events = events.take(are_targets(events)).compact()
    ordered = events.take(sequences(events)[1])
    baskets = ordered.session is not None and (ordered.user == GUEST).any()
    session = np.where(ordered.user == GUEST, owners(ordered)[0], np.int32(UNKNOWN))
    return Interactions(
        events.users, events.items, ordered.user, ordered.item, session=session if baskets else None
    )


def with_test_log(log: Interactions, test: Interactions) -> Split:
    """Both as one log, which has the columns of the first, and the types of either."""
    check_overlap(log.items, test.items, "the items of the log and of the test")
    _check_scale(log, test)
    users, items = log.users.union(test.users), log.items.union(test.items)
    log, test = (_recoded(each, users, items) for each in (log, test))
    said = f"The test is a log of its own, with {len(test):,} events."
    if (copies := _copies(log, test.with_types(log.types))).any():
        test = test.take(~copies)
        said += f" {copies.sum():,} of them are in the training log too, and are left out."
    if test.time is not None:
        test = test.take(np.argsort(test.time, kind="stable"))
    if log.time is not None and test.time is not None and test.time[-1] < log.time.max():
        said += " It ends before the training log does, so the models learn from its future."
    wanted, recoded = _wanted(test, log), test.with_types(log.types)
    training = np.arange(len(log) + len(test)) < len(log)
    part = Part(training, np.append(np.zeros(len(log), np.bool_), wanted))
    hit_types = types_of(test, wanted & are_targets(recoded))
    return Split(_one_after_the_other(log, recoded), [part], said, hit_types)


def _wanted(test: Interactions, log: Interactions) -> Flags:
    """The test events that can be hits, where the log has no types or ratings to tell them by."""
    wanted = np.ones(len(test), np.bool_)
    if test.rating is not None and log.rating is None:
        wanted &= Scale.of(test.rating).relevant(test.rating)
    if test.type is not None:
        # Views are the targets of a log without purchases, but not of a test that has some.
        meaning = np.array(test.types.meanings)[test.type]
        wanted &= (meaning != "interest") | ("target" not in meaning)
    return wanted


def _one_after_the_other(log: Interactions, test: Interactions) -> Interactions:
    if log.session is not None and test.session is not None:
        later = np.where(test.session < 0, test.session, test.session + log.session.max() + 1)
        test = replace(test, session=later)
    if log.type is None and test.type is not None:
        log = replace(log, type=np.full(len(log), log.types.usual, np.uint8))
    blanks = {"rating": np.nan, "quantity": np.nan, "session": UNKNOWN, "type": log.types.usual}
    blanks["time"] = 0 if log.time is None else int(log.time.max())
    columns: dict[str, Any] = {}
    for name in (each.name for each in fields(log)):
        if isinstance(first := getattr(log, name), np.ndarray):
            second = getattr(test, name)
            blank = np.full(len(test), blanks.get(name, 0), first.dtype)
            columns[name] = np.append(first, blank if second is None else second)
    return replace(log, **columns)


def _recoded(events: Interactions, users: Ids, items: Ids) -> Interactions:
    user = np.append(users.encode(events.users.labels), np.int32(GUEST))[events.user]
    return replace(events.with_items(items), users=users, user=user)


def _check_scale(log: Interactions, test: Interactions) -> None:
    if log.rating is None or test.rating is None:
        return
    own, its = Scale.of(log.rating), Scale.of(test.rating)
    if own.graded and its.high > own.high + 2 * own.quarter:
        raise InputError(
            f"the log's ratings run up to {own.high:g} and the test's up to {its.high:g}; "
            "put them on one scale"
        )


def _copies(log: Interactions, test: Interactions) -> Flags:
    """The test events that the log has too, at the same time. If that is most, it is a mistake.

    Without times, the same place among a user's events must do, though a few can match by chance.
    """
    timed = log.time is not None and test.time is not None
    place = pl.int_range(pl.len()).over("user")

    def keys(events: Interactions) -> pl.Series:
        kind = events.types.usual if events.type is None else events.type
        frame = pl.DataFrame({"user": events.user, "item": events.item, "time": events.time})
        frame = frame.with_columns(time="time" if timed else place, type=pl.lit(kind, pl.UInt8))
        return frame.to_struct()

    shared: Flags = keys(test).is_in(keys(log).implode()).to_numpy()
    if shared.mean() > 0.5:
        raise InputError(
            f"{shared.sum():,} of the test's {len(test):,} events are in the training log too, so "
            "the models would know the answers; take them out of one or the other"
        )
    return shared & timed
