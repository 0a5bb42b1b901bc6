"""What a model learns from: a log, with the views of it that several models share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from offbeat.cooccurrence import ContextIndex, Cooccurrences, LocalCooccurrences
from offbeat.cooccurrence.counting import Counts
from offbeat.cooccurrence.follows import FollowIndex
from offbeat.data.event_types import DISLIKE
from offbeat.data.histories import Histories, Profiles
from offbeat.data.interactions import DAY, MINUTE, Interactions
from offbeat.data.links import Links
from offbeat.data.recency import Period, recent_period
from offbeat.data.sampling import Sample, sample_of
from offbeat.data.scale import RatingCounts, Scale
from offbeat.data.sessions import owners, sessions_from_gaps, windows
from offbeat.errors import InputError
from offbeat.kernels.grouping import tally
from offbeat.kernels.types import Codes, Doubles, Longs
from offbeat.models.expected_rating import rating_surplus

#: A usage context is a user's profile, the log's own session or basket, a stretch without a long
#: pause, a few consecutive events, or a context that DANCE found.
ContextKind = Literal["profiles", "sessions", "gaps", "windows", "detected"]

_WINDOW = 8
# Recent sales are compared with expected ones as if both were this much higher.
_TREND_DAMPING = 3


class Totals(NamedTuple):
    """Sums for each item. They add up over parts of a log that share no user."""

    events: Longs
    #: The events in `Training.recent`; all of them where there are no times.
    recent_events: Longs
    #: See `offbeat.models.expected_rating.rating_surplus`.
    rating_surplus: Doubles

    @property
    def rise(self) -> Doubles:
        """Each item's recent events, over those that its share of all events would give it."""
        expected = self.events * (self.recent_events.sum() / self.events.sum())
        rise: Doubles = (self.recent_events + _TREND_DAMPING) / (expected + _TREND_DAMPING)
        return rise


class Training:
    """A log to fit on, held in memory.

    `offbeat.spark` has a subclass for a log in parts. It serves the views from `rating_counts` to
    `cooccurrences`, so a model that uses only those fits on both.
    """

    in_memory = True

    def __init__(
        self,
        events: Interactions,
        scale: tuple[float, float] | None = None,
        recent: Period | None = None,
    ) -> None:
        """Unless they are given, `scale` and `recent` are found from the events."""
        self.events, self.items = events, len(events.items)
        self.scale = Scale(*scale) if scale else self.rating_counts.scale()
        self._recent = recent
        self._contexts: dict[tuple[ContextKind, float], Profiles] = {}

    @cached_property
    def rating_counts(self) -> RatingCounts:
        return RatingCounts.of(self.events.rating)

    @cached_property
    def recent(self) -> Period | None:
        """The period whose events count as recent; None without times."""
        if self._recent or self.events.time is None:
            return self._recent
        return recent_period(self.over_times)

    @cached_property
    def popularity(self) -> Longs:
        """How many users and guests hold each item."""
        holders: Longs = tally(self.profiles.item, self.items)
        return holders + tally(self.lone_guests.item, self.items)  # type: ignore[no-any-return]

    @cached_property
    def likes(self) -> Doubles:
        """Two rows: `likes_in` the recent period, and of all time."""
        return np.stack([self.likes_in(self.recent), self.likes_in(None)])

    @cached_property
    def totals(self) -> Totals:
        item, time = self.events.item, self.events.time
        events = recent = tally(item, self.items)
        if time is not None and self.recent:
            recent = tally(item[self.recent.holds(time)], self.items)
        return Totals(events, recent, rating_surplus(self.profiles, self.items))

    @cached_property
    def mean_rating(self) -> float | None:
        ratings = self.profiles.rating
        rated = ~np.isnan(ratings)
        return float(ratings.mean(dtype=np.float64, where=rated)) if rated.any() else None

    def total[Sum](self, measure: Callable[[Training], Sum], add: Callable[[Sum, Sum], Sum]) -> Sum:
        """`measure` of the whole log, given how to `add` those of parts that share no user."""
        return measure(self)

    def over_times[Sum](
        self, measure: Callable[[Longs], Sum], add: Callable[[Sum, Sum], Sum]
    ) -> Sum:
        """`total`, for a measure of the events' times."""
        assert self.events.time is not None
        return measure(self.events.time)

    def follows(self, select: Callable[[Counts, int], Links]) -> Links:
        """`select` of the counts of what follows each block of items, given the block's start."""
        return FollowIndex.of(self.sequences_without(DISLIKE), self.items).links(select)

    def sample(self) -> Sample:
        """A bounded sample of the users, to validate on."""
        return sample_of(self.events)

    def with_detected(self, detect: Callable[[Interactions], Codes]) -> Training:
        """The same log, with each event's DANCE context as `detect` gives it."""
        events = replace(self.events, context=detect(self.events))
        return Training(events, self.scale, self.recent)

    def cooccurrences(
        self, index_of: Callable[[Training], ContextIndex]
    ) -> AbstractContextManager[Cooccurrences]:
        """The co-occurrences in the usage contexts that `index_of` takes from a log."""
        return nullcontext(LocalCooccurrences(index_of(self)))

    @cached_property
    def histories(self) -> Histories:
        """One row per user, by code, then one per guest's basket."""
        return Histories.of(self.events, *owners(self.events))

    @cached_property
    def sequences(self) -> Histories:
        """`histories`, each oldest first."""
        return self.histories.in_time_order()

    def sequences_without(self, *roles: int) -> Histories:
        """`sequences` without the events of some roles, so that no follow link leads to those."""
        unwanted = np.isin(self.events.types.roles, roles)[self.sequences.type]
        return self.sequences.where(~unwanted) if unwanted.any() else self.sequences

    @cached_property
    def profiles(self) -> Profiles:
        """The rows of `histories`, with one entry per item."""
        return self.histories.profiles(self.scale, self.events.types)

    def faded_profiles(self, half_life_days: float | None) -> Profiles:
        """`profiles`, where an event's weight halves for each half-life before the log's end."""
        if half_life_days is None:
            return self.profiles
        if self.recent is None:
            raise InputError("a half-life needs a time column, and this log has none")
        age = (float(self.recent.until) - self.histories.time).clip(0) / (DAY * half_life_days)
        # The floor keeps products of two weights clear of the slow, subnormal numbers.
        recency = (0.5 ** age.clip(max=20)).astype(np.float32)
        return self.histories.profiles(self.scale, self.events.types, recency)

    @cached_property
    def lone_guests(self) -> Histories:
        """A row for each event that has neither a user nor a basket."""
        some = len(self.histories.item) < len(self.events)
        lone = self.events.take(owners(self.events)[0] < 0 if some else np.arange(0))
        rows = np.arange(len(lone), dtype=np.int32)
        return Histories.of(lone, rows, len(rows))

    def likes_in(self, period: Period | None) -> Doubles:
        """`popularity` within a period, with each holder counted by preference."""
        log = self
        if period and (time := self.events.time) is not None:
            log = Training(self.events.take(np.flatnonzero(period.holds(time))), self.scale)
        holders = log.profiles, log.lone_guests.profiles(self.scale, self.events.types)
        return np.add(*(tally(each.item, self.items, each.weight) for each in holders))  # type: ignore[no-any-return]

    def context_of_each(self, kind: ContextKind, gap_minutes: float) -> Codes:
        """Each event's usage context; -1 if it is in none."""
        if kind == "profiles":
            return owners(self.events)[0]
        if kind == "gaps":
            return sessions_from_gaps(self.events, round(gap_minutes * MINUTE))
        if kind == "windows":
            return windows(self.events, _WINDOW)
        if kind == "detected":
            if self.events.context is None:
                raise InputError(
                    "contexts='detected' needs the model to be fitted by a Recommender"
                )
            return self.events.context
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
            histories = Histories.of(self.events, context, int(context.max(initial=-1)) + 1)
            self._contexts[kind, gap_minutes] = histories.profiles(self.scale, self.events.types)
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
