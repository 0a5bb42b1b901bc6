"""One part of a split as questions: what to learn from, the histories to ask about, the answers."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.interactions import Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.sessions import sequences
from offbeat.evaluation.notes import collected_notes
from offbeat.evaluation.train_test import Part, are_targets
from offbeat.fit.holdout import HoldOut
from offbeat.fit.validation import LONGEST_HISTORY, next_item_cases
from offbeat.kernels.grouping import evenly_spaced, row_of_each
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.metrics.hits import ItemSets
from offbeat.models.goal import Goal
from offbeat.models.popular import best_sellers
from offbeat.models.training import Training
from offbeat.models.usage_context import usage_vectors
from offbeat.query.lists import FALLBACK, PROMOTED
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.query.rules import Rules
from offbeat.similarity import Similarity

#: For the next item: the most lists, and the most events in all of their histories.
_MOST_CASES, _MOST_HISTORY = 100_000, 4_000_000


class Exam:
    """A list is asked for each test user or, `one_by_one`, for each test event.

    Lists have a row for each of `holdout.users`, and hold codes of `events.items`.
    """

    def __init__(
        self, events: Interactions, part: Part, items: Catalog | None, goal: Goal, one_by_one: bool
    ) -> None:
        """`events` are coded against their own items and `items`."""
        self.events, self.goal, self._items = events, goal, items
        self._past = Training(events.take(part.training))
        self.scale, self._positions = self._past.scale, None
        if one_by_one:
            asked, whose, self._positions = _cases(events, part.test & are_targets(events))
            before, after = next_item_cases(events, asked, _MOST_CASES)
            self._before = Training(before, self.scale)
        else:
            self._before, after = self._past, events.take(part.test)
            whose = np.arange(len(events.users), dtype=np.int32)
        self.holdout = HoldOut(self._before, after, self.scale, goal.repeats)
        self.holdout.popularity = self._past.popularity
        #: Whose each list is: a user's code or, past those, a guest's basket.
        self.persons: Codes = whose[self.holdout.test_users]

    @cached_property
    def training(self) -> Interactions:
        """All that a model may know: no user, item or attribute that only the test has."""
        with collected_notes(shown=False):
            training, catalog = with_catalog(self._past.events.compact(), self._items)
        return replace(training, catalog=catalog)

    @cached_property
    def histories(self) -> Histories:
        """For each list, in the codes of the lists, and oldest first."""
        return self._before.histories.take(self.holdout.users).in_time_order()

    @cached_property
    def user_ids(self) -> pl.Series:
        """For each list, its user's id as text."""
        users = self.events.users.labels.cast(pl.String)
        guests = range(int(self.persons.max()) + 1 - len(users))
        baskets = pl.Series([f"guest {each + 1}" for each in guests], dtype=pl.String)
        return pl.concat([users, baskets]).gather(self.persons)

    @property
    def list_ids(self) -> pl.Series:
        """Its user's id and, for a single event, `#` and the event's number among that user's."""
        if self._positions is None:
            return self.user_ids
        numbers = pl.Series(self._positions[self.holdout.test_users] + 1)
        return self.user_ids + "#" + numbers.cast(pl.String)

    def histories_frame(self) -> pl.DataFrame:
        """The events behind each list, under `list_ids`."""
        before = self._before.events
        row = np.full(len(before.users) + 1, -1)
        row[self.holdout.users] = np.arange(len(self.holdout))
        asked = before.take(row[before.user] >= 0)
        return asked.to_polars().with_columns(user=self.list_ids.gather(row[asked.user]))

    def lists(
        self, pipeline: Pipeline, adventure: float | None = None, rules: Rules | None = None
    ) -> tuple[Codes, float]:
        """Those of a model of `training`, and the share of them that the fallback filled."""
        query = Query.of(self.goal.n, {"adventure": adventure, "rules": rules})
        ranked = pipeline.lists(pipeline.batch(self._known_histories), query)
        lists = np.full((len(self.holdout), self.goal.n), -1, np.int32)
        lists[:, : ranked.item.shape[1]] = self._list_codes[ranked.item]
        source = ranked.source[ranked.item >= 0]
        return lists, float((source % PROMOTED == FALLBACK).sum() / max(len(source), 1))

    @cached_property
    def best_sellers(self) -> Codes:
        """Every model's fallback, best first and in the codes of the lists."""
        likes = Training(self.training).likes
        return self._list_codes[np.argsort(-best_sellers(likes), kind="stable")]

    @cached_property
    def liked_histories(self) -> Histories:
        """`histories` as plain ids can give them: no skip or dislike, and only trained items."""
        histories = self.histories
        kept = self._past.popularity[histories.item] > 0
        if len(histories.type):
            kept &= self.events.types.worth[histories.type] > 0
        return histories.where(kept)

    @cached_property
    def hidden(self) -> ItemSets:
        """For each list, the items that it may not hold."""
        profiles = self._before.profiles.take(self.holdout.users).hidden(self.goal.repeats)
        return ItemSets(profiles.offsets, profiles.item)

    def similarity(self, catalog: Catalog | None) -> Similarity:
        """What the variety in a list is measured by."""
        if names_kinds(catalog):
            return Similarity.of(catalog)
        return Similarity.of(vectors=usage_vectors(self._past.profiles, self._past.items))

    @cached_property
    def _list_codes(self) -> Codes:
        return np.append(self.events.items.encode(self.training.items.labels), np.int32(-1))

    @cached_property
    def _known_histories(self) -> Histories:
        """In the models' codes. As in a query, an item that they do not know is passed over."""
        before = self._before.events
        known = before.take(self.training.items.encode(before.items.labels)[before.item] >= 0)
        known = known.with_items(self.training.items)
        return Histories.of(known, known.user, len(known.users)).take(self.holdout.users)


def names_kinds(catalog: Catalog | None) -> bool:
    """Whether attributes tell what kind of thing an item is, as prices and flags alone do not."""
    return catalog is not None and bool({"category", "terms"} & set(catalog.kinds.values()))


def _cases(events: Interactions, test: Flags) -> tuple[Flags, Codes, Longs]:
    """The test events to ask for; and in the order of the lists, their owners and positions."""
    offsets, order = sequences(events)
    owner = row_of_each(offsets)
    position = np.arange(len(order)) - offsets[owner]
    at = np.flatnonzero(test[order] & (position > 0))
    history = int(np.minimum(position[at], LONGEST_HISTORY).sum())
    at = at[evenly_spaced(len(at), min(len(at) * _MOST_HISTORY // max(history, 1), _MOST_CASES))]
    asked = np.zeros(len(events), np.bool_)
    asked[order[at]] = True
    return asked, owner[at], position[at]
