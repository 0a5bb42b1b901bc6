"""The `catalog` protocol: every test user gets a list from the whole catalogue."""

import logging
from collections.abc import Iterable
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.data.joins import check_overlap, with_catalog
from offbeat.data.scale import Scale
from offbeat.data.splits import spans_time
from offbeat.errors import InputError, SettingsError
from offbeat.evaluation.example_lists import example_lists
from offbeat.evaluation.lineup import USUAL, Lineup, Models, OwnItems
from offbeat.evaluation.outside import encode_outside, read_outside
from offbeat.evaluation.result import Evaluation
from offbeat.evaluation.scoreboard import Scoreboard, check_evaluation_n
from offbeat.evaluation.train_test import TEST_SHARE, Method, Splitting
from offbeat.fit.holdout import HoldOut
from offbeat.io.log import read
from offbeat.kernels.types import Codes, Flags
from offbeat.metrics.accuracy import ndcg
from offbeat.metrics.intra_list import intra_list_diversity
from offbeat.models.base import Model
from offbeat.models.biased_mf import BiasedMF
from offbeat.models.goal import Goal
from offbeat.models.item_knn import ItemKNN
from offbeat.models.popular import Popular
from offbeat.models.training import Training
from offbeat.models.usage_context import UsageContext
from offbeat.query.lists import FALLBACK
from offbeat.recommender import Recommender
from offbeat.similarity import Similarity

logger = logging.getLogger("offbeat")


def evaluate_catalog(
    events: Interactions,
    items: Catalog | None,
    *,
    models: Models = USUAL,
    lists: Any = None,
    n: int = 10,
    repeats: bool = False,
    split: Method = "auto",
    test_share: float = TEST_SHARE,
    test_from: str | date | None = None,
    folds: int | None = None,
    seed: int = 0,
    test: Any = None,
) -> Evaluation:
    """`lists` were made elsewhere, from the same training part. `test` replaces the split."""
    default = Recommender(n=n, repeats=repeats)
    goal = default.goal
    check_evaluation_n(goal.n)
    splitting = Splitting(
        split=split,
        test_share=test_share,
        test_from=test_from,
        folds=folds,
        seed=seed,
        repeats=repeats,
    )
    outside = read_outside(lists)
    if outside and splitting.split == "k-fold":
        raise SettingsError("lists come from one training part, so they do not go with k-fold")
    if test is not None and splitting != Splitting(repeats=repeats):
        raise SettingsError("a test log takes the place of a split; leave out one or the other")
    parts = (
        splitting.parts(events) if test is None else [_own_split(events, read(test, items=items))]
    )

    board, lineup = Scoreboard(("coverage", "ndcg")), None
    notes: list[str] = []
    for training, held_out in parts:
        baselines = _baselines(training, goal.repeats)
        lineup = lineup or Lineup(models, default, baselines, n=goal.n, repeats=goal.repeats)
        fold = _Fold(training, held_out, items, goal, board)
        for name, recommender in lineup.fit(training, items):
            fold.enter(name, recommender)
        for name, table in outside.items():
            notes += fold.enter_outside(name, table)
    if lineup is None or not fold.lists:
        raise SettingsError("there is nothing to evaluate; give models or lists")

    origin = f"The test is a log of its own, with {len(held_out):,} events."
    told = [origin if test is not None else splitting.describe(events, held_out), fold.users_note()]
    for note in (*told, *notes):
        logger.info(note)
    lead = next(iter(fold.lists))
    results = board.results(fold.unboosted, [name for name in outside if name != lead])
    shown = [lead, results["rival"], fold.unboosted, "popular"]
    side_by_side = {name: fold.lists[name] for name in shown if name in fold.lists}
    return Evaluation(
        protocol="catalog",
        method=(*told, *fold.rules(), *notes, *lineup.refusals),
        # Under k-fold the table holds means, which the last fold's curve would not pass through.
        adventures=pl.concat(fold.adventures)
        if fold.unboosted and splitting.split != "k-fold"
        else None,
        frontier=fold.frontier,
        importance=fold.importance,
        accuracy_budget=fold.budget,
        descriptions=lineup.descriptions,
        samples=example_lists(fold.training, fold.holdout, side_by_side, fold.catalog),
        **results,
    )


def _baselines(training: Interactions, repeats: bool) -> dict[str, Model]:
    baselines = {model.name: model for model in (UsageContext(), ItemKNN(), BiasedMF(), Popular())}
    if spans_time(training):
        baselines["popular, last 28 days"] = Popular(recent_days=28)
    return baselines | ({OwnItems.name: OwnItems()} if repeats else {})


def _own_split(training: Interactions, test: Interactions) -> tuple[Interactions, Interactions]:
    check_overlap(training.items, test.items, "the items of the log and of the test")
    items = training.items.union(test.items)
    return training.with_items(items), test.with_items(items)


class _Fold:
    """One split, and the lists made for it. Items are coded alike for every contender."""

    def __init__(
        self,
        training: Interactions,
        test: Interactions,
        items: Catalog | None,
        goal: Goal,
        board: Scoreboard,
    ) -> None:
        self.training, self.catalog = with_catalog(training, items)
        self._scale, self._goal, self._board = Scale.of(training.rating), goal, board
        self.holdout = HoldOut(self.training, test, self._scale, goal.repeats)
        if not len(self.holdout):
            raise InputError(
                f"no named user has a relevant{'' if goal.repeats else ', new'} item among the "
                f"{len(test):,} test events; try another split"
            )
        self._users = Ids(test.users.decode(self.holdout.test_users))
        self.lists: dict[str, Codes] = {}
        #: The name of the first contender with its boosts off, and its figures at each strength.
        self.unboosted: str | None = None
        self.frontier: pl.DataFrame | None = None
        self.importance: pl.DataFrame | None = None
        self.budget: float | None = None
        self.adventures: list[pl.DataFrame] = []

    def enter(self, name: str, recommender: Recommender) -> None:
        leads = not self.lists
        self._score(name, *self._rank(recommender))
        if leads:
            self.importance = recommender.fitted.importance
        if leads and recommender.tuning is not None:
            self.unboosted, self.frontier = f"{name}, no boosts", recommender.tuning.frontier
            self._score(self.unboosted, *self._rank(recommender, 0))
            self.budget = recommender.goal.accuracy_budget
            for adventure, budget in self.frontier.select("adventure", "budget").rows():
                scores = self.holdout.score(self._rank(recommender, adventure)[0])
                self.adventures.append(
                    pl.DataFrame([{"adventure": adventure, "budget": budget} | scores])
                )

    def enter_outside(self, name: str, table: pl.DataFrame) -> Iterable[str]:
        # A tool that saw only the training part cannot know the new users, so it is not blamed.
        bestsellers = self._rank(Recommender(OwnItems(), None, repeats=True).fit(self.training))[0]
        defaults = np.where(self.holdout.cold[:, None], bestsellers, np.int32(-1))
        lists, notes = encode_outside(name, table, self._users, self.training.items, defaults)
        self._score(name, lists, None)
        return [f"{name} is comparable only if it was made from the training events alone.", *notes]

    def users_note(self) -> str:
        users, cold = len(self.holdout), np.count_nonzero(self.holdout.cold)
        new = (
            f"New users, with no training events, are counted with their fallback lists: {cold:,}."
        )
        return f"Users with a relevant test item: {users:,}. {new if cold else 'None is new.'}"

    def rules(self) -> list[str]:
        scale, popularity = self._scale, self.holdout.popularity
        relevant = "Every test item is relevant"
        if scale.graded:
            relevant = f"A test item is relevant if rated {scale.high - scale.quarter:g} or more"
        unseen = np.count_nonzero(popularity[self.holdout.truth.item] == 0)
        own = "may return, and count" if self._goal.repeats else "are neither shown nor counted"
        return [
            f"Each user gets {self._goal.n} items out of {len(popularity):,}. "
            f"Items that they used in training {own}.",
            f"{relevant}. Of {len(self.holdout.truth.item):,} relevant user-item pairs, "
            f"{unseen:,} are of items that have no training events.",
            "Fitting, validation and popularity use the training events alone. "
            "The baselines run at their default settings.",
        ]

    def _rank(
        self, recommender: Recommender, adventure: float | None = None
    ) -> tuple[Codes, Flags]:
        """The lists, and which of their entries the fallback filled."""
        users = recommender.users.encode(self._users.labels)
        ranked = recommender.rank(users, self._goal.n, adventure=adventure)
        codes = np.append(self.training.items.encode(recommender.items.labels), np.int32(-1))
        lists = np.full((len(users), self._goal.n), -1, np.int32)
        lists[:, : ranked.item.shape[1]] = codes[ranked.item]
        return lists, ranked.source[ranked.item >= 0] == FALLBACK

    def _score(self, name: str, lists: Codes, fallback: Flags | None) -> None:
        if name in self.lists:
            raise SettingsError(f"two contenders are called {name!r}; rename one")
        self.lists[name], cold, more = lists, self.holdout.cold, {}
        if cold.any() and not cold.all():
            more["ndcg_returning"] = float(ndcg(self.holdout.hits(lists))[~cold].mean())
        more["intra_list_diversity"] = intra_list_diversity(lists, self._similarity.pairs)
        more["fallback_share"] = (
            np.nan if fallback is None else fallback.sum() / max(fallback.size, 1)
        )
        self._board.add(name, self.holdout, lists, **more)

    @cached_property
    def _similarity(self) -> Similarity:
        if self.catalog and (by_attributes := Similarity.of(self.catalog)).names:
            return by_attributes
        return Similarity.of(vectors=UsageContext().fit(Training(self.training)).vectors)
