"""Holding out part of a log, in the way that the recommender will be used."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.data.sessions import sequences
from offbeat.data.splits import random_split, spans_time, time_split
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.grouping import offsets_of, row_of_each
from offbeat.kernels.types import Flags
from offbeat.models.goal import Goal
from offbeat.models.training import Training

#: With fewer lists to judge than this, differences between settings are mostly noise.
FEWEST_LISTS = 100
_HELD_OUT = 0.2
_MOST_MOMENTS, _MOMENT_HISTORY = 4_000, 200


class Validation(NamedTuple):
    """What to fit on, the histories to ask about, and what would be right for them."""

    training: Training
    #: `holdout.users` are rows of these.
    histories: Histories
    holdout: HoldOut
    method: str


def validation_for(events: Interactions, scale: Scale, goal: Goal) -> Validation | None:
    """By time where there are times, else at random. None if the log is too small."""
    if goal.next_item:
        found = next_item_validation(events, latest_share(events, _HELD_OUT), scale, goal.repeats)
        return found if len(found.holdout) >= FEWEST_LISTS else None
    splits: dict[str, Callable[[Interactions, float], Flags]]
    splits = {"the latest events": time_split} if spans_time(events) else {}
    at_random = partial(random_split, repeats=goal.repeats)
    for method, split in (splits | {"a random part of the log": at_random}).items():
        test = split(events, _HELD_OUT)
        if test.all():
            continue
        training = Training(events.take(~test), scale)
        holdout = HoldOut(training.events, events.take(test), scale, goal.repeats, cold=False)
        if len(holdout) >= FEWEST_LISTS:
            return Validation(
                training, training.histories.block(0, len(events.users)), holdout, method
            )
    return None


def latest_share(events: Interactions, share: float) -> Flags:
    """The last `share` of each user's events."""
    offsets, order = sequences(events)
    lengths = np.diff(offsets)
    first = offsets[1:] - np.minimum(np.rint(share * lengths), lengths - 1)
    test = np.zeros(len(events), np.bool_)
    test[order] = np.arange(len(order)) >= np.repeat(first, lengths)
    return test


def next_item_validation(
    events: Interactions, test: Flags, scale: Scale, repeats: bool, most: int = _MOST_MOMENTS
) -> Validation:
    """Each test event is to be found from the events before it; the model learns from none."""
    before, following = next_item_cases(events, test, most)
    histories = Histories.of(before, before.user, len(before.users))
    holdout = HoldOut(before, following, scale, repeats)
    return Validation(Training(events.take(~test), scale), histories, holdout, "each next item")


def next_item_cases(
    events: Interactions, asked: Flags, most: int = _MOST_MOMENTS
) -> tuple[Interactions, Interactions]:
    """Up to `most` of the `asked` events, each as a user: the events before it, and itself."""
    offsets, order = sequences(events)
    start = np.repeat(offsets[:-1], np.diff(offsets))
    at = np.flatnonzero(asked[order] & (np.arange(len(order)) > start))
    at = at[np.linspace(0, len(at), min(most, len(at)), endpoint=False, dtype=int)]
    first = np.maximum(start[at], at - _MOMENT_HISTORY)
    rows = offsets_of(at - first)
    row = row_of_each(rows)
    earlier = order[(first - rows[:-1])[row] + np.arange(len(row))]
    users = Ids(pl.Series("id", np.arange(len(at))))
    return (
        replace(events.take(earlier), users=users, user=row, session=None),
        replace(
            events.take(order[at]),
            users=users,
            user=np.arange(len(at), dtype=np.int32),
            session=None,
        ),
    )
