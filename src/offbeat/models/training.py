"""What a model learns from: a log, with the views of it that several models share."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from offbeat.arrays import Codes, Doubles, Longs
from offbeat.data.grouping import pieces, tally
from offbeat.data.histories import Histories, Profiles
from offbeat.data.interactions import DAY, MINUTE, NO_TIME, Interactions
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners, sessions_from_gaps, windows
from offbeat.errors import InputError
from offbeat.models.expected_rating import rating_surplus

#: A usage context is a user's profile, the log's own session or basket, a stretch without a long
#: pause, a few consecutive events, or a context that DANCE found.
ContextKind = Literal["profiles", "sessions", "gaps", "windows", "detected"]

_WINDOW = 8
_RECENT_DAYS = 28
_RECENT_SHARE = 0.02


class Totals(NamedTuple):
    """Sums per item. They add up over parts of a log that share no user."""

    #: Users, and guests' baskets.
    popularity: Longs
    events: Longs
    #: The events after `Training.recent_since`; all of them where there are no times.
    recent_events: Longs
    #: See `offbeat.models.expected_rating.rating_surplus`.
    rating_surplus: Doubles


def count_by_age(time: Longs, latest: int) -> Longs:
    """The events of the day up to `latest`, of the one before, and so on."""
    ages: Longs = np.zeros(0, np.int64)
    for piece in pieces(len(time)):
        found = np.bincount((latest - time[piece][time[piece] != NO_TIME]) // DAY, None, len(ages))
        found[: len(ages)] += ages
        ages = found
    return ages


def start_of_recent(latest: int, events_by_age: Longs) -> int:
    """Four weeks before `latest`, or more if those were too quiet to say what sells."""
    enough = np.cumsum(events_by_age).searchsorted(_RECENT_SHARE * events_by_age.sum())
    return latest - DAY * max(_RECENT_DAYS, int(enough) + 1)


class Training:
    """A log to fit on."""

    def __init__(self, events: Interactions, scale: tuple[float, float] | None = None) -> None:
        self.events = events
        self.items = len(events.items)
        self.scale = Scale(*scale) if scale else Scale.of(events.rating)
        #: Gives each event's DANCE context, for the models that ask for those.
        self.detect: Callable[[Interactions], Codes] | None = None
        self._contexts: dict[tuple[ContextKind, float], Profiles] = {}

    @cached_property
    def histories(self) -> Histories:
        """One row per user, by code, then one per guest's basket."""
        return Histories.of(self.events, *owners(self.events))

    @cached_property
    def profiles(self) -> Profiles:
        """The rows of `histories`, with one entry per item."""
        return self.histories.profiles(self.scale)

    @cached_property
    def popularity(self) -> Longs:
        """How many users, and guests' baskets, hold each item."""
        holders: Longs = tally(self.profiles.item, self.items)
        return holders

    @property
    def has_sessions(self) -> bool:
        return self.events.session is not None

    @property
    def mean_rating(self) -> float | None:
        ratings = self.profiles.rating
        rated = ~np.isnan(ratings)
        return float(ratings.mean(dtype=np.float64, where=rated)) if rated.any() else None

    @cached_property
    def recent_since(self) -> int | None:
        """The time after which events count as recent; None without times."""
        time = self.events.time
        if time is None or (latest := int(time.max())) == NO_TIME:
            return None
        return start_of_recent(latest, count_by_age(time, latest))

    @cached_property
    def totals(self) -> Totals:
        item, time = self.events.item, self.events.time
        events = recent = tally(item, self.items)
        if time is not None and self.recent_since is not None:
            recent = tally(item[time > self.recent_since], self.items)
        return Totals(self.popularity, events, recent, rating_surplus(self.profiles, self.items))

    def context_of_each(self, kind: ContextKind, gap_minutes: float) -> Codes:
        """Each event's usage context; -1 if it is in none."""
        if kind == "profiles":
            return owners(self.events)[0]
        if kind == "gaps":
            return sessions_from_gaps(self.events, round(gap_minutes * MINUTE))
        if kind == "windows":
            return windows(self.events, _WINDOW)
        if kind == "detected":
            if self.detect is None:
                raise InputError(
                    "contexts='detected' needs the model to be fitted by a Recommender"
                )
            return self.detect(self.events)
        if self.events.session is None:
            raise InputError(
                "contexts='sessions' needs a session or basket column, and this log has none; "
                "name one, or use contexts='gaps'"
            )
        return self.events.session

    def contexts(self, kind: ContextKind, gap_minutes: float = 60) -> Profiles:
        """One row per usage context."""
        if kind == "profiles":
            return self.profiles
        if (kind, gap_minutes) not in self._contexts:
            context = self.context_of_each(kind, gap_minutes)
            histories = Histories.of(self.events, context, context.max(initial=-1) + 1)
            self._contexts[kind, gap_minutes] = histories.profiles(self.scale)
        return self._contexts[kind, gap_minutes]

    def user_means(self, kind: ContextKind, gap_minutes: float = 60) -> Doubles:
        """For each usage context, the mean rating of the user whose context it is."""
        means = self.profiles.mean_ratings()
        if kind == "profiles":
            return means
        context = self.context_of_each(kind, gap_minutes)
        owner = np.zeros(context.max(initial=-1) + 1, np.int32)
        owner[context[context >= 0]] = owners(self.events)[0][context >= 0]
        return means[owner]
