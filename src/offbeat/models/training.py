"""What a model learns from: a log, with the views of it that several models share."""

from functools import cached_property
from typing import Literal

import numpy as np

from offbeat.arrays import Codes, Doubles, Longs
from offbeat.data.histories import Histories, Profiles
from offbeat.data.interactions import MINUTE, Interactions
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners, sessions_from_gaps
from offbeat.errors import InputError

#: A usage context is a user's profile, the log's own session or basket, a stretch without a long
#: pause, or a context that DANCE found.
ContextKind = Literal["profiles", "sessions", "gaps", "detected"]


class Training:
    """A log to fit on. `detected` gives each event's DANCE context, if a model asked for those."""

    def __init__(
        self,
        events: Interactions,
        scale: tuple[float, float] | None = None,
        detected: Codes | None = None,
    ) -> None:
        self.events = events
        self.items = len(events.items)
        self.scale = Scale(*scale) if scale else Scale.of(events.rating)
        self.detected = detected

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
        return np.bincount(self.profiles.item, minlength=self.items)

    def context_of_each(self, kind: ContextKind, gap_minutes: float) -> Codes:
        """Each event's usage context; -1 if it is in none."""
        if kind == "profiles":
            return owners(self.events)[0]
        if kind == "gaps":
            return sessions_from_gaps(self.events, round(gap_minutes * MINUTE))
        contexts = self.events.session if kind == "sessions" else self.detected
        if contexts is None:
            raise InputError(
                f"contexts={kind!r} needs a session or basket column, and this log has none; "
                "name one, or use contexts='gaps'"
            )
        return contexts

    def contexts(self, kind: ContextKind, gap_minutes: float = 60) -> Profiles:
        """One row per usage context."""
        if kind == "profiles":
            return self.profiles
        context = self.context_of_each(kind, gap_minutes)
        return Histories.of(self.events, context, context.max(initial=-1) + 1).profiles(self.scale)

    def user_means(self, kind: ContextKind, gap_minutes: float = 60) -> Doubles:
        """For each usage context, the mean rating of the user whose context it is."""
        means = self.profiles.mean_ratings()
        if kind == "profiles":
            return means
        context = self.context_of_each(kind, gap_minutes)
        owner = np.zeros(context.max(initial=-1) + 1, np.int32)
        owner[context[context >= 0]] = owners(self.events)[0][context >= 0]
        return means[owner]
