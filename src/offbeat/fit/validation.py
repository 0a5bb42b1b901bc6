"""Holding out parts of a log, in the way that the recommender will be used."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.event_types import INTEREST
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.data.sessions import sequences
from offbeat.data.splits import random_split, spans_time, time_split
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.grouping import evenly_spaced, offsets_of, row_of_each
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.models.goal import Goal
from offbeat.models.training import Training

#: With fewer lists to judge than this, what validation measures is mostly noise.
FEWEST_LISTS = 100
MOST_LISTS = 12_000
#: The share held out at random or for the next item; and by each of the cuts in time.
_HELD_OUT, _CUT_OFF, _CUTS = 0.2, 0.15, 2
#: For the next item: the events held out of a history, at least; and those before each, at most.
_SHORTEST_ENDING, LONGEST_HISTORY = 8, 200
#: The most events before each validated one, in turn. A player or a basket page also asks with
#: short histories, which a log of long ones would never teach.
_HISTORY_LENGTHS = (*[LONGEST_HISTORY] * 36, 1, 2, 4, 10, 30)


class Interests(NamedTuple):
    """What a fold's users, and then some others, went on to view or to cart as well as to buy."""

    holdout: HoldOut
    #: The histories of those others.
    others: Histories


class Fold(NamedTuple):
    """What to fit on, the histories to ask about, and what would be right for each."""

    training: Training
    histories: Histories
    holdout: HoldOut
    #: How many users have a held-out event to find. `holdout` may have only some of them.
    returning: int
    interests: Interests | None = None


class Validation(NamedTuple):
    #: What was held out, in words.
    method: str
    #: The latest first.
    folds: list[Fold]


def validation_for(events: Interactions, scale: Scale, goal: Goal) -> Validation | None:
    """By time where there are times, else at random. None if the log is too small.

    Where targets are too few to judge by, interests count as hits too.
    """
    for interests in (False, True)[: 1 + events.types.logs(INTEREST)]:
        for method, folds in _ways_to_validate(
            events, scale, goal, partial(_fold, goal, interests)
        ):
            if sum(len(fold.holdout) for fold in folds) >= FEWEST_LISTS:
                method += ", with any interest as a hit" * interests
                return Validation(method, [fold for fold in folds if len(fold.holdout)])
    return None


def _ways_to_validate(
    events: Interactions,
    scale: Scale,
    goal: Goal,
    fold_of: Callable[[Training, Interactions, int], Fold],
) -> Iterator[Validation]:
    if goal.next_item:
        events = in_fixed_order(events)
        test = _endings(events)
        if 0 < test.sum() < len(test):
            before, after = next_item_cases(events, test, MOST_LISTS, _HISTORY_LENGTHS)
            fold = fold_of(Training(before, scale), after, MOST_LISTS)
            yield Validation(
                "each next item", [fold._replace(training=Training(events.take(~test), scale))]
            )
        return
    folds: list[Fold] = []
    earlier = events
    while len(folds) < _CUTS and spans_time(earlier):
        test = time_split(earlier, _CUT_OFF)
        earlier, later = earlier.take(~test), earlier.take(test)
        folds.append(fold_of(Training(earlier, scale), later, MOST_LISTS // _CUTS))
    yield Validation("the latest events", folds)
    if not (test := random_split(events, _HELD_OUT, repeats=goal.repeats)).all():
        fold = fold_of(Training(events.take(~test), scale), events.take(test), MOST_LISTS)
        yield Validation("a random part of the log", [fold])


def _fold(goal: Goal, interests: bool, training: Training, test: Interactions, most: int) -> Fold:
    held_out = partial(HoldOut, training, test, training.scale, goal.repeats, cold=False)
    holdout = held_out(interests=interests)
    asked = holdout.thinned(most)
    fold = Fold(training, training.histories.take(asked.users), asked, len(holdout))
    if interests or not test.types.logs(INTEREST):
        return fold
    wider = held_out(interests=True)
    others = np.flatnonzero(~np.isin(wider.test_users, asked.test_users))
    others = others[evenly_spaced(len(others), most - len(asked))]
    rows = np.append(wider.test_users.searchsorted(asked.test_users), others)
    further = training.histories.take(wider.users[others])
    return fold._replace(interests=Interests(wider.take(rows), further))


def in_fixed_order(events: Interactions) -> Interactions:
    """With the events at each time in a seeded order, on which the order of rows has no bearing.

    In order of id, a basket would seem to go from each product to the next of its kind.
    """
    if events.time is None:
        return events
    shuffled = np.random.default_rng(0).permutation(len(events.items))[events.item]
    keys = [
        each for each in (events.rating, events.type, shuffled, events.session) if each is not None
    ]
    return events.take(np.lexsort(keys))


def _endings(events: Interactions) -> Flags:
    """The last few events of some histories, and the whole of a short one, as a new session is."""
    offsets, order = sequences(events)
    lengths, wanted = np.diff(offsets), min(1.2 * MOST_LISTS, _HELD_OUT * len(order))
    held = np.minimum(lengths, max(_SHORTEST_ENDING, int(wanted / max(len(lengths), 1))))
    drawn = np.random.default_rng(0).permutation(len(held))
    held[drawn[np.cumsum(held[drawn]) > wanted]] = 0
    return _last_of_each(len(events), offsets, order, held)


def latest_share(events: Interactions, share: float) -> Flags:
    """The last `share` of each user's events."""
    offsets, order = sequences(events)
    lengths = np.diff(offsets)
    return _last_of_each(
        len(events), offsets, order, np.minimum(np.rint(share * lengths), lengths - 1)
    )


def _last_of_each(size: int, offsets: Longs, order: Codes, counts: Longs) -> Flags:
    test = np.zeros(size, np.bool_)
    test[order] = np.arange(len(order)) >= np.repeat(offsets[1:] - counts, np.diff(offsets))
    return test


def next_item_cases(
    events: Interactions, asked: Flags, most: int, longest: tuple[int, ...] = (LONGEST_HISTORY,)
) -> tuple[Interactions, Interactions]:
    """Up to `most` of the `asked` events, each as a user: the events before it, and itself."""
    offsets, order = sequences(events)
    start = np.repeat(offsets[:-1], np.diff(offsets))
    at = np.flatnonzero(asked[order] & (np.arange(len(order)) > start))
    at = at[evenly_spaced(len(at), most)]
    first = np.maximum(start[at], at - np.resize(longest, len(at)))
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
