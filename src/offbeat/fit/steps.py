"""The one order of a fit, on one machine or on Spark."""

import logging
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.links import Links
from offbeat.data.sampling import Sample
from offbeat.data.splits import spans_time
from offbeat.diversity.boosts import solve_boosts
from offbeat.fit.blend import train_blend
from offbeat.fit.budget import Trial, spend
from offbeat.fit.calibration import Calibration
from offbeat.fit.validation import (
    FEWEST_LISTS,
    MOST_LISTS,
    Validation,
    in_fixed_order,
    next_item_cases,
    validation_for,
)
from offbeat.kernels.grouping import evenly_spaced
from offbeat.kernels.types import Codes, Floats
from offbeat.models.base import Model, Scorer
from offbeat.models.blend import Blend
from offbeat.models.blend.scorer import BlendScorer
from offbeat.models.blend.statistics import attribute_terms, learn_statistics
from offbeat.models.cold_start import content_neighbours
from offbeat.models.goal import Goal
from offbeat.models.popular import Popular, best_sellers
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.query.lists import FALLBACK
from offbeat.query.pipeline import Pipeline
from offbeat.stored.fitted import Fitted

if TYPE_CHECKING:
    pass

logger = logging.getLogger("offbeat")


def fit(
    model: Model, weighting: Weighting, goal: Goal, training: Training, catalog: Catalog | None
) -> Pipeline:
    """Hold out, learn from the rest, learn from everything, and spend the budget.

    `catalog` is aligned with the log's items.
    """
    if model.scale is None and (note := training.rating_counts.about_outliers()):
        logger.warning(note)
    learner = _Learner(model, weighting, goal, catalog)
    # One list for everybody has no chances to learn, and no boost could widen it.
    boosts = goal.accuracy_budget is not None and not isinstance(model, Popular)
    if not (boosts or isinstance(model, Blend)):
        return learner.final(training)
    sample = training.sample()
    # With more BLAS threads, the last digits would depend on the number of cores.
    with threadpool_limits(1, "blas"):
        validation = validation_for(sample.events, training.scale, goal)
        trials = learner.validate(validation, spans_time(sample.events)) if validation else []
        if not validation:
            learner.give_up(
                f"The log is too small to validate on (that takes {FEWEST_LISTS} returning users)"
            )
        pipeline = learner.final(training, sample)
    if not (boosts and validation and trials):
        return pipeline
    users = [
        sample.weight * max(fold.returning / len(fold.holdout), 1) for fold in validation.folds
    ]
    tuning = spend(
        trials,
        validation.method,
        goal.accuracy_budget or 0,
        goal.n,
        training.items,
        learner.slope,
        users,
    )
    histories, weight = _likely_to_return(sample, validation, goal)
    item, log_score = _ranked(pipeline, histories)
    table = solve_boosts(
        item, log_score, learner.chances(log_score), learner.slope, goal.n, training.items, weight
    )
    return pipeline.with_boosts(tuning, table)


class _Learner:
    """Fits one model to a log or to a fold, with what validation has taught so far."""

    def __init__(
        self, model: Model, weighting: Weighting, goal: Goal, catalog: Catalog | None
    ) -> None:
        self._model, self._weighting, self._goal, self._catalog = model, weighting, goal, catalog
        self._trained = self._calibration = None
        self._timed = False

    @property
    def slope(self) -> float:
        """The rise of log chance with log score."""
        return self._calibration.slope if self._calibration else 1.0

    def chances(self, log_score: Floats) -> Floats:
        return self._calibration.chances(log_score) if self._calibration else np.exp(log_score)

    def validate(self, validation: Validation, timed: bool) -> list[Trial]:
        """Learn how scores, or the blend's signals, become chances."""
        folds, goal = validation.folds, self._goal
        if isinstance(self._model, Blend):
            self._timed = timed and all(spans_time(fold.training.events) for fold in folds)
            sessions = folds[0].training.events.session is not None
            given, self._model = self._model, self._model.for_goal(goal, self._timed, sessions)
            self._terms = attribute_terms(self._catalog, folds[0].training.items)
            pipelines = [Pipeline(self._fitted(fold.training)) for fold in folds]
            if trained := train_blend(folds, pipelines, given.candidates):
                self._trained, self._model = (
                    trained,
                    self._model.replace(candidates=given.candidates or min(trained.depth, 1000)),
                )
                return trained.trials
            self._model = given
            self.give_up("Too few held-out events could be found")
            return []
        ranked = [_ranked(Pipeline(self._fitted(fold.training)), fold.histories) for fold in folds]
        hit = [
            fold.holdout.are_hits(item[:, : 3 * goal.n])
            for fold, (item, _) in zip(folds, ranked, strict=True)
        ]
        scores = np.vstack([log_score[:, : 3 * goal.n] for _, log_score in ranked])
        self._calibration = Calibration.of(scores, np.vstack(hit), goal.n)
        if not self._calibration:
            self.give_up("On held-out events, a higher score made a hit no likelier")
            return []
        return [
            Trial(fold.holdout, *each, self.chances(each[1]))
            for fold, each in zip(folds, ranked, strict=True)
        ]

    def give_up(self, cause: str) -> None:
        if isinstance(self._model, Blend):
            self._model = self._model.plain()
            logger.info(f"{cause}, so the model is {self._model.name}, without boosts.")
        else:
            logger.info(f"{cause}, so there are no boosts.")

    def final(self, training: Training, sample: Sample | None = None) -> Pipeline:
        neighbours = content_neighbours(self._catalog, training.popularity == 0)
        fitted = self._fitted(training, neighbours, sample)
        if not self._goal.repeats and not all(len(hop.item) for hop in fitted.scorer.hops):
            logger.warning(_why_no_links(training))
        plain = not (self._weighting.follows_order or self._weighting.emphasis != 1)
        return Pipeline(fitted, training.profiles.block(0, len(fitted.users)) if plain else None)

    def _fitted(
        self, training: Training, neighbours: Links | None = None, sample: Sample | None = None
    ) -> Fitted:
        model, weighting, events, dance = self._model, self._weighting, training.events, None
        if (
            weighting.follows_context
            or weighting.change_diversity
            or "detected" in model.context_kinds
        ):
            from offbeat.dance import Dance

            dance = Dance().fit((sample or training.sample()).events, self._catalog)
        if dance and "detected" in model.context_kinds:
            training = training.with_detected(dance.context_ids)
        histories, scorer = training.histories, Scorer()
        if isinstance(model, Blend):
            statistics = learn_statistics(model, training, self._terms, self._goal, self._timed)
            scorer = BlendScorer(statistics, *(self._trained or (None, 0))[:2])
            histories = training.sequences
        else:
            scorer = model.fit(training)
        return Fitted(
            model=model,
            weighting=weighting,
            goal=self._goal,
            scorer=scorer,
            scale=training.scale,
            mean_rating=training.mean_rating,
            users=events.users,
            items=events.items,
            catalog=self._catalog,
            histories=histories.block(0, len(events.users)),
            knows_users=training.in_memory,
            popularity=training.popularity,
            fallback=best_sellers(training.likes),
            content_neighbours=neighbours,
            dance=dance,
            signal_losses=self._trained and self._trained.importance,
            file_mode=events.file_mode,
        )


def _ranked(pipeline: Pipeline, histories: Histories) -> tuple[Codes, Floats]:
    """Each history's best items, and their scores on the scale where boosts add."""
    fitted = pipeline.fitted
    depth = 128 if isinstance(fitted.scorer, BlendScorer) else 300
    item, score, source = pipeline.scored(pipeline.batch(histories), max(depth, 3 * fitted.goal.n))
    if not fitted.scorer.nonnegative:
        return item, np.where(source != FALLBACK, score, -np.inf)
    return item, np.log(score, out=np.full_like(score, -np.inf), where=source != FALLBACK)


def _likely_to_return(
    sample: Sample, validation: Validation, goal: Goal
) -> tuple[Histories, float]:
    """The histories whose lists will get the hits, and how many users each stands for."""
    events = sample.events
    if goal.next_item:
        events = next_item_cases(
            in_fixed_order(events), np.ones(len(events), np.bool_), MOST_LISTS
        )[0]
    histories = Histories.of(events, events.user, len(events.users))
    rows = np.flatnonzero(np.diff(histories.offsets))
    returning = len(rows) if goal.next_item else min(validation.folds[0].returning, len(rows))
    if len(histories.time):  # those who come back are mostly among the latest to have been seen
        latest = np.maximum.reduceat(histories.time, histories.offsets[rows])
        rows = np.sort(rows[np.argsort(latest, kind="stable")[-2 * returning :]])
    rows = rows[evenly_spaced(len(rows), MOST_LISTS)]
    return histories.take(rows), sample.weight * returning / len(rows)


def _why_no_links(training: Training) -> str:
    (low, high), ratings = training.scale, training.rating_counts
    cause = "no two items are used together more often than by chance"
    if ratings.times[ratings.rating < (low + high) / 2].sum() > ratings.times.sum() / 2:
        cause = (
            f"most ratings lie in the lower half of the scale {low:g} to {high:g}, and so count as "
            "dislikes; check the ratings, or --set scale=LOW,HIGH"
        )
    return f"The model learned no link, so every list is best-sellers: {cause}."
