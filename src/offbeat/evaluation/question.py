"""What a comparison of lists asks, as its options and its log decide."""

from typing import Any

import numpy as np

from offbeat.data.catalog import Catalog
from offbeat.data.event_types import TARGET, EventTypes
from offbeat.data.event_words import usual_meaning
from offbeat.data.ids import some_of
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.scale import Scale
from offbeat.errors import InputError, SettingsError
from offbeat.evaluation.exam import Exam, names_kinds
from offbeat.evaluation.logs import as_sequences, k_core, with_test_log
from offbeat.evaluation.notes import logger
from offbeat.evaluation.scoreboard import check_evaluation_n
from offbeat.evaluation.train_test import TEST_SHARE, Part, Split, Splitting, are_targets, types_of
from offbeat.fit.validation import LONGEST_HISTORY
from offbeat.io.log import read
from offbeat.models.training import Training
from offbeat.recommender import Recommender
from offbeat.settings import Count

TOP_N = ("catalog", "next-item", "auto")
#: Where a smaller share of the test's users has a history, the log is one of single visits.
_FEWEST_RETURNING = 0.05
#: A smaller share of repeated targets is put down to rows that were logged twice.
_FEWEST_REPEATS = 0.01


class QuestionOptions(Splitting, frozen=True, kw_only=True):
    """Those of the split; the length of a list; and how the log is prepared."""

    n: Count = 10
    core: Count = 1
    ids_only: bool = False


class Question:
    """A split of the log, whether its events are asked for `one_by_one`, and the models' `goal`."""

    def __init__(
        self,
        protocol: str,
        events: Interactions,
        items: Catalog | None,
        test: Any,
        options: QuestionOptions,
    ) -> None:
        """`protocol` is `catalog`, `next-item` or `auto`. `test` is a log in place of a split."""
        check_evaluation_n(options.n)
        self.one_by_one, self._items = protocol == "next-item", items
        splitting = options.replace(next_item=self.one_by_one)
        if test is not None and (options.split, options.test_share) != ("auto", TEST_SHARE):
            raise SettingsError("a test log takes the place of a split; leave out one or the other")
        if options.ids_only and (items is not None or options.split == "time"):
            raise SettingsError(
                "ids_only leaves out times and attributes, so it takes no cut in time and no items"
            )
        prepared = as_sequences if options.ids_only else lambda log: log
        types = events.types
        events = prepared(k_core(events, options.core) if options.core > 1 else events)
        if test is None:
            split = splitting.of(events)
        else:
            test = prepared(read(test, items=items, meanings=_own_meanings(types)))
            split = with_test_log(events, test)
        if protocol == "auto" and _is_of_single_visits(split):
            self.one_by_one = True
            logger.info(
                "Hardly any test user has training events, so the protocol is next-item: each "
                "event is asked for from those before it."
            )
        if test is not None and not self.one_by_one:
            _check_returning(events, test)
        events, self.catalog = with_catalog(split.events, items)
        self.split = split._replace(events=events)
        self.first_training = events.take(split.parts[0].training).compact()
        repeats = options.repeats
        if repeats is None:
            repeats = self.one_by_one and _has_repeats(self.first_training)
        # One held-out event for each user is their next item, and a whole basket is not.
        last = splitting.split == "leave-last-out" and _mostly_single(split)
        self.goal = Recommender(
            n=options.n, repeats=repeats, next_item=self.one_by_one or last
        ).goal

    @property
    def protocol(self) -> str:
        return "next-item" if self.one_by_one else "catalog"

    def exam(self, part: Part) -> Exam:
        return Exam(self.split.events, part, self._items, self.goal, self.one_by_one)

    def why_nobody_is_tested(self) -> str:
        events = sum(np.count_nonzero(part.test) for part in self.split.parts)
        wanted = "a relevant item" if self.goal.repeats else "a relevant, new item"
        if (log := self.split.events).type is not None:
            wanted += f" (of the type {types_of(log, are_targets(log))})"
        wanted += " after their first event" * self.one_by_one
        return f"no named user has {wanted} among the {events:,} test events; try another split"

    def rules(self, scale: Scale, pairs: int, unseen: int) -> list[str]:
        """For the method. Of so many relevant `pairs`, so many were of `unseen` items."""
        size = f"{self.goal.n} items out of {len(self.split.events.items):,}"
        asked = f"Each user gets {size}."
        if self.one_by_one:
            asked = (
                f"Each of {pairs:,} test events is to be found in a list of {size}, made from the "
                f"events before it ({LONGEST_HISTORY} at most)."
            )
        own = "may return, and count" if self.goal.repeats else "are neither shown nor counted"
        alike = "their attributes" if names_kinds(self.catalog) else "how they are used"
        fitted_for = "the next item" if self.goal.next_item else "all of a user's test events"
        return [
            f"{asked} Items that the user already has {own}.",
            self._what_is_a_hit(scale),
            f"Of {pairs:,} relevant user-item pairs, {unseen:,} are of items that have no training "
            "events.",
            f"Models are fitted for {fitted_for}. Fitting, validation and popularity use the "
            "training events alone, and opponents are tuned on the part that Offbeat validates on.",
            f"The variety in a list compares items by {alike}.",
        ]

    def _what_is_a_hit(self, scale: Scale) -> str:
        events = self.split.events
        hit = "A hit is a listed item that is relevant: it is among the user's test events"
        if scale.graded:
            hit += f", rated {scale.high - scale.quarter:g} or more"
        if self.split.hit_types:
            hit += f", with the type {self.split.hit_types}"
        if events.type is not None and (events.types.roles[events.type] < TARGET).any():
            hit += ". A view, a cart or a skip is no hit, and hides no item"
        return f"{hit}."


def _own_meanings(types: EventTypes) -> dict[str, str]:
    """Those that the user gave, which hold for the test log too."""
    return {name: each for name, each in types.by_name.items() if each != usual_meaning(name)}


def _check_returning(log: Interactions, test: Interactions) -> None:
    if len(test.users) and not (log.users.encode(test.users.labels) >= 0).any():
        raise InputError(
            f"the log and the test share no user: the test has {some_of(test.users.values)}, who "
            "would get best-sellers from every model. For unseen sessions of several events, "
            "use the next-item protocol"
        )


def _is_of_single_visits(split: Split) -> bool:
    """Whether the test's users are nearly all new, but do have several events."""
    user, (training, test, _) = split.events.user, split.parts[0]
    tested, events = np.unique(user[test & (user != GUEST)], return_counts=True)
    returning = np.isin(tested, user[training])
    return bool(returning.sum() < _FEWEST_RETURNING * len(tested) and events.max() > 1)


def _has_repeats(events: Interactions) -> bool:
    training = Training(events.take(are_targets(events)))
    return len(training.profiles.item) < (1 - _FEWEST_REPEATS) * len(training.histories.item)


def _mostly_single(split: Split) -> bool:
    events = np.bincount(split.events.user[split.parts[0].test])
    return bool(np.median(events[events > 0]) <= 2)
