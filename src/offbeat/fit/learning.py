"""Fitting one model: first to the folds, to learn its chances of a hit, then to the whole log."""

import logging
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from offbeat.data.catalog import Catalog
from offbeat.data.event_types import INTEREST
from offbeat.data.histories import Histories
from offbeat.data.links import Links
from offbeat.data.sampling import Sample
from offbeat.data.splits import spans_time
from offbeat.fit.blend import Trained, train_blend
from offbeat.fit.budget import Trial
from offbeat.fit.calibration import Calibration
from offbeat.fit.new_items import train_new_items, with_unsold
from offbeat.fit.validation import FEWEST_LISTS, Fold, Validation
from offbeat.kernels.types import Codes, Floats
from offbeat.models.base import Model, Scorer
from offbeat.models.baskets import learn_baskets
from offbeat.models.blend import Blend
from offbeat.models.blend.scorer import BlendScorer, Judge
from offbeat.models.blend.statistics import attribute_terms, learn_statistics
from offbeat.models.buy_again import BuyAgain
from offbeat.models.goal import Goal
from offbeat.models.popular import best_sellers
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.query.lists import FALLBACK
from offbeat.query.pipeline import Pipeline
from offbeat.similarity.content import Content
from offbeat.stored.fitted import Fitted
lazy from offbeat.dance import Dance

logger = logging.getLogger("offbeat")


class Learner:
    """Holds what the folds have taught: the blend's network, or another model's calibration."""

    def __init__(
        self, model: Model, weighting: Weighting, goal: Goal, catalog: Catalog | None
    ) -> None:
        self._model, self._goal, self._catalog = model, goal, catalog
        self._weighting = weighting.for_model(model)
        self._blend: Trained | None = None
        self._calibration: Calibration | None = None
        self._timed, self._is_default = False, isinstance(model, Blend)
        self._content, self._trust = Content.of(catalog), dict[str, float]()

    def learn_chances(self, validation: Validation | None) -> list[Trial]:
        """Each fold's candidates with their chances; none if the log is too small to tell."""
        given, trials = self._model, []
        if validation and isinstance(given, Blend):
            trials = self._train_blend(given, validation.folds)
        elif validation:
            trials = self._calibrate(validation.folds)
        if not trials:
            self._model = given.plain() if isinstance(given, Blend) else given
            cause = (
                f"The log is too small to validate on (that takes {FEWEST_LISTS} returning users "
                "with a held-out item that they like)"
            )
            cause = "Too few held-out events could be foreseen" if validation else cause
            logger.info(f"{cause}, so the model is {self._model.name}, without boosts.")
        return trials

    def fit(self, training: Training, sample: Sample | None = None) -> Pipeline:
        """On the whole log."""
        parts: dict[str, Any] = {"content": self._content, "left_out": training.events.left_out}
        if self._content:
            parts["trust"] = self._trust
            new = np.flatnonzero(training.popularity == 0).astype(np.int32)
            parts["content_neighbours"] = self._content.neighbours(new, training.popularity)
        if self._is_default:
            parts["baskets"] = learn_baskets(training)
        pipeline = self._pipeline(self._model, training, sample, **parts)
        linked = self._blend or all(len(hop.item) for hop in pipeline.fitted.scorer.hops)
        if isinstance(self._model, BuyAgain):  # its links only lead back to a history's own items
            linked = training.events.types.logs(INTEREST)
        if not (linked or self._goal.repeats):
            logger.warning(_why_no_links(self._model, training))
        return pipeline

    @property
    def slope(self) -> float:
        """The rise of log chance with log score."""
        return self._calibration.slope if self._calibration else 1.0

    def candidates(self, pipeline: Pipeline, histories: Histories) -> tuple[Codes, Floats, Floats]:
        """The items that boosts might bring into each list, their log scores, and their chances."""
        item, log_score = _log_scores(pipeline, histories, self._depth)
        chance = self._calibration.chances(log_score) if self._calibration else np.exp(log_score)
        return item, log_score, chance

    @property
    def _depth(self) -> int:
        """How many candidates a list has in a fit: more than in a query, for the rare ones."""
        usual = 2 * (self._model.candidates or 0) if isinstance(self._model, Blend) else 300
        return max(usual, 3 * self._goal.n)

    def _train_blend(self, model: Blend, folds: list[Fold]) -> list[Trial]:
        self._timed = all(spans_time(fold.training.events) for fold in folds)
        self._model = model.for_goal(self._goal, folds[0].training.events, self._timed)
        pipelines = self._fitted_to(folds)
        self._blend = train_blend(folds, pipelines, self._depth)
        if self._blend and self._content:
            judge = self._with_new_items(self._blend.judge, self._content, folds[0], pipelines[0])
            self._blend = self._blend._replace(judge=judge)
        return self._blend.trials if self._blend else []

    def _with_new_items(
        self, judge: Judge, content: Content, fold: Fold, pipeline: Pipeline
    ) -> Judge:
        self._trust, new_items = train_new_items(fold, pipeline, content)
        if new_items is None:
            return judge
        fitted = pipeline.fitted
        assert isinstance(fitted.scorer, BlendScorer)
        scorer = fitted.scorer.judged_by(judge._replace(new_items=new_items))
        fitted = replace(fitted, scorer=scorer, trust=self._trust)
        return judge._replace(new_items=with_unsold(fold, fitted, content, new_items))

    def _calibrate(self, folds: list[Fold]) -> list[Trial]:
        pipelines, n = self._fitted_to(folds), self._goal.n
        ranked = [
            _log_scores(each, fold.histories, self._depth)
            for fold, each in zip(folds, pipelines, strict=True)
        ]
        hit = [
            fold.holdout.are_hits(item[:, : 3 * n])
            for fold, (item, _) in zip(folds, ranked, strict=True)
        ]
        scores = np.vstack([log_score[:, : 3 * n] for _, log_score in ranked])
        self._calibration = calibration = Calibration.of(scores, np.vstack(hit), n)
        return [
            Trial(
                fold.holdout,
                *its,
                calibration.chances(its[1]),
                partial(each.boosted_by, each.batch(fold.histories)),
            )
            for fold, each, its in zip(folds, pipelines, ranked, strict=True)
            if calibration
        ]

    def _fitted_to(self, folds: list[Fold]) -> list[Pipeline]:
        model = self._model.for_validation()
        return [self._pipeline(model, fold.training) for fold in folds]

    def _pipeline(
        self, model: Model, training: Training, sample: Sample | None = None, **parts: Any
    ) -> Pipeline:
        """`parts` are further fields of `Fitted`."""
        weighting, events = self._weighting, training.events
        dance = self._dance(training, sample)
        if dance and "detected" in model.context_kinds:
            training = training.with_detected(dance.context_ids)
        # The blend reads a history in time order, so it keeps them sorted.
        histories = training.sequences if isinstance(model, Blend) else training.histories
        fitted = Fitted(
            model=model,
            weighting=weighting,
            goal=self._goal,
            scorer=self._scorer(model, training),
            scale=training.scale,
            types=events.types,
            mean_rating=training.mean_rating,
            users=events.users,
            items=events.items,
            catalog=self._catalog,
            histories=histories.block(0, len(events.users)),
            knows_users=training.in_memory,
            popularity=training.popularity,
            fallback=best_sellers(training.likes),
            dance=dance,
            signal_losses=self._blend.importance if self._blend else None,
            file_mode=events.file_mode,
            **parts,
        )
        plain = not weighting.follows_order and weighting.emphasis == 1
        return Pipeline(fitted, training.profiles.block(0, len(events.users)) if plain else None)

    def _scorer(self, model: Model, training: Training) -> Scorer:
        if not isinstance(model, Blend):
            return model.fit(training)
        terms = self._terms or (Links.empty(training.items), np.empty(0, np.int32))
        statistics = learn_statistics(model, training, terms, self._goal, self._timed)
        outside = {each.label: each.directions(training) for each in model.signals}
        statistics = replace(statistics, outside=outside)
        return BlendScorer(
            statistics, self._blend.judge if self._blend else None, model.candidates or 0
        )

    @cached_property
    def _terms(self) -> tuple[Links, Codes] | None:
        return attribute_terms(self._catalog) if self._catalog else None

    def _dance(self, training: Training, sample: Sample | None) -> Dance | None:
        follows = self._weighting.follows_context or self._weighting.change_diversity
        if not (follows or "detected" in self._model.context_kinds):
            return None
        return Dance().fit((sample or training.sample()).events, self._catalog)


def _log_scores(pipeline: Pipeline, histories: Histories, depth: int) -> tuple[Codes, Floats]:
    """Each history's candidates, and their scores on the scale where boosts add; -inf for none."""
    item, score, source = pipeline.boostable(pipeline.batch(histories), depth)
    if not pipeline.fitted.scorer.nonnegative:
        return item, np.where(source != FALLBACK, score, -np.inf)
    return item, np.log(score, out=np.full_like(score, -np.inf), where=source != FALLBACK)


def _why_no_links(model: Model, training: Training) -> str:
    if isinstance(model, BuyAgain):
        return "Without repeats, buy-again lists only best-sellers."
    (low, high), ratings = training.scale, training.rating_counts
    cause = "no two items are used together more often than by chance"
    if ratings.times[ratings.rating < (low + high) / 2].sum() > ratings.times.sum() / 2:
        cause = (
            f"most ratings lie in the lower half of the scale {low:g} to {high:g}, and so count as "
            "dislikes; check the ratings, or --set scale=LOW,HIGH"
        )
    return f"The model learned no link, so every list is best-sellers: {cause}."
