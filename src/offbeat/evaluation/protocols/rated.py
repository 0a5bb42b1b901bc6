"""The `rated` protocol (Niemann and Wolpers, section 4): only a user's test items are ranked."""

import logging
from collections.abc import Iterator
from typing import Annotated

import msgspec
import numpy as np

from offbeat.data.catalog import Catalog
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.data.splits import k_fold
from offbeat.errors import InputError, SettingsError
from offbeat.evaluation.example_lists import example_lists
from offbeat.evaluation.lineup import USUAL, Lineup, Models
from offbeat.evaluation.opponents import Opponent
from offbeat.evaluation.result import Evaluation
from offbeat.evaluation.scoreboard import Scoreboard, check_evaluation_n
from offbeat.evaluation.summary import summarize
from offbeat.evaluation.train_test import Folds, Seed
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.types import Codes, Flags, Floats
from offbeat.metrics.accuracy import rmse
from offbeat.models.base import Model, Scorer
from offbeat.models.biased_mf import BiasedMF
from offbeat.models.item_knn import ItemKNN
from offbeat.models.svd import SVD
from offbeat.models.training import Training
from offbeat.models.usage_context import UsageContext
from offbeat.models.user_knn import UserKNN
from offbeat.query.ratings import predict
from offbeat.query.weights import weigh
from offbeat.recommender import Recommender
from offbeat.settings import Count, Settings
from offbeat.stored.fitted import Fitted

UNDER_TEST: Model = UsageContext()
#: The paper's opponents. Its neighbourhood models are the textbook ones, without shrinkage.
BASELINES: dict[str, Model] = {
    model.name: model
    for model in (
        ItemKNN(shrinkage=0),
        UserKNN(shrinkage=0),
        BiasedMF(rank_by="prediction"),
        SVD(rank_by="prediction"),
    )
}

logger = logging.getLogger("offbeat")


class RatedFolds(Settings, frozen=True, kw_only=True):
    """Random folds. A user with fewer than `min_relevant` high test ratings is not tested."""

    folds: Folds = 5
    seed: Seed = 0
    min_relevant: Annotated[int, msgspec.Meta(ge=1)] = 20
    n: Count = 10

    def of(self, events: Interactions) -> Iterator[RatedFold]:
        scale = Scale.of(events.rating)
        if events.rating is None or not scale.graded:
            raise InputError("this protocol needs ratings that differ; use the catalog protocol")
        for test in k_fold(events, self.folds, self.seed):
            yield RatedFold(events, self._without_light_users(events, test, scale), scale)

    def describe(self, folds: int, users: float, scale: Scale) -> tuple[str, ...]:
        return (
            f"Random user-item pairs form {folds} folds (seed {self.seed}); figures are means.",
            f"A user with fewer than {self.min_relevant} test ratings of "
            f"{scale.high - scale.quarter:g} or more is not tested, and those ratings return to "
            f"training. That leaves {users:,.0f} test users in a fold.",
            "Only a user's own test items are ranked, by predicted rating; ties go by id. "
            "That is far easier than ranking the whole catalogue.",
        )

    def _without_light_users(self, events: Interactions, test: Flags, scale: Scale) -> Flags:
        pairs = Training(events.take(test), scale).profiles
        high = pairs.row_of_each()[pairs.rating >= np.float32(scale.high - scale.quarter)]
        counts = np.bincount(high, minlength=len(events.users) + 1)
        if counts.max() < self.min_relevant:
            raise InputError(
                f"no user has {self.min_relevant} high ratings in a test fold (the most is "
                f"{counts.max()}); lower min_relevant, or use the catalog protocol"
            )
        tested: Flags = test & (counts >= self.min_relevant)[events.user]
        return tested


class RatedFold:
    """One fold: the training events, and the rated test pairs, by user and then by item."""

    def __init__(self, events: Interactions, test: Flags, scale: Scale) -> None:
        assert events.rating is not None
        self.training, self.scale = events.take(~test), scale
        held_out = events.take(test & ~np.isnan(events.rating))
        self.holdout = HoldOut(self.training, held_out, scale)
        pairs = Training(held_out, scale).profiles.take(self.holdout.users)
        self._offsets, self._row = pairs.offsets, pairs.row_of_each()
        self.user, self.item = self.holdout.users[self._row], pairs.item
        self.rating = pairs.rating

    def predict(self, fitted: Fitted) -> Floats:
        """The rating that `fitted` expects for each test pair."""
        user = fitted.users.encode(self.training.users.labels)[self.user]
        item = fitted.items.encode(self.training.items.labels)[self.item]
        return predict(fitted, weigh(fitted, fitted.histories), user, item)[0]

    def best(self, scores: Floats, n: int) -> tuple[Codes, Floats]:
        """Each user's `n` test items with the highest `scores`, and those scores."""
        order = np.lexsort((-scores, self._row))
        place = self._offsets[:-1, None] + np.arange(n)
        filled = place < self._offsets[1:, None]
        chosen = order[np.where(filled, place, 0)]
        return np.where(filled, self.item[chosen], np.int32(-1)), scores[chosen]

    @property
    def longest(self) -> int:
        """The most test items that one user has."""
        return int(np.diff(self._offsets).max())


def evaluate_rated(
    events: Interactions,
    items: Catalog | None,
    *,
    models: Models = USUAL,
    n: int = 10,
    folds: int = 5,
    seed: int = 0,
    min_relevant: int = 20,
) -> Evaluation:
    """Models are judged by their predicted ratings, so budgets and boosts play no part."""
    setup = RatedFolds(folds=folds, seed=seed, min_relevant=min_relevant, n=n)
    check_evaluation_n(setup.n)
    baselines = {name: Opponent(model, {}) for name, model in BASELINES.items()}
    lineup = Lineup(models, UNDER_TEST, lambda: baselines, Recommender(accuracy_budget=None).goal)
    if not lineup.entries:
        raise SettingsError("there is nothing to evaluate; give models")
    if lineup.outsiders:
        raise _predicts_no_ratings(min(lineup.outsiders))
    board, lists, users = Scoreboard(("aggregate_diversity", "precision")), {}, []
    for fold in setup.of(events):
        users.append(len(fold.holdout))
        for name, recommender in lineup.fit(fold.training.compact()):
            assert isinstance(recommender, Recommender)
            scorer, predicted = recommender.fitted.scorer, fold.predict(recommender.fitted)
            # Best-sellers predict no ratings, but they do have an order.
            common = scorer.common is not None
            if type(scorer).predict is Scorer.predict and not common:
                raise _predicts_no_ratings(name)
            scores = fold.holdout.popularity[fold.item].astype(np.float32) if common else predicted
            lists[name] = fold.best(scores, setup.n)[0]
            error = np.nan if common else rmse(predicted, fold.rating)
            board.add(name, fold.holdout, lists[name], rmse=error)
    method = setup.describe(setup.folds, float(np.mean(users)), fold.scale)
    logger.info(method[1])
    summary, rival = summarize(board.standings())
    shown = {name: lists[name] for name in (next(iter(lists)), rival) if name}
    catalog, tested = items or events.catalog, fold.holdout.users
    return Evaluation(
        protocol="rated",
        descriptions=lineup.descriptions,
        summary=summary,
        rival=rival,
        method=method,
        samples=example_lists(
            Training(fold.training, fold.scale).sequences.take(tested),
            events.users.decode(tested),
            fold.holdout,
            shown,
            events.items,
            catalog and catalog.aligned(events.items),
            fold.scale,
        ),
        **board.results(),
    )


def _predicts_no_ratings(name: str) -> SettingsError:
    return SettingsError(f"{name} predicts no ratings; use the catalog protocol")
