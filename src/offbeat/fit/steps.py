"""The one order of a fit, on one machine or on Spark."""

import logging

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.sampling import Sample
from offbeat.diversity.boosts import solve_boosts
from offbeat.errors import InputError
from offbeat.fit.budget import spend
from offbeat.fit.learning import Learner
from offbeat.fit.validation import (
    MOST_LISTS,
    Validation,
    in_fixed_order,
    next_item_cases,
    validation_for,
)
from offbeat.kernels.grouping import evenly_spaced
from offbeat.models.base import Model
from offbeat.models.blend import Blend
from offbeat.models.goal import Goal
from offbeat.models.popular import Popular
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.query.pipeline import Pipeline


def fit(
    model: Model, weighting: Weighting, goal: Goal, training: Training, catalog: Catalog | None
) -> Pipeline:
    """Hold out events, learn their chances, fit on everything, and spend the budget.

    `catalog` is aligned with the log's items.
    """
    if training.events.type is not None and not training.likes[1].any():
        raise InputError(
            "every event of the log is a dislike or a skip, so there is nothing to recommend from; "
            "--meaning TYPE=MEANING says otherwise"
        )
    if model.scale is None and (note := training.rating_counts.about_outliers()):
        logging.getLogger("offbeat").warning(note)
    model.check(training)
    learner = Learner(model, weighting, goal, catalog)
    # No boost could widen one list for everybody.
    budget = None if isinstance(model, Popular) else goal.accuracy_budget
    if budget is None and not isinstance(model, Blend):
        return learner.fit(training)

    # With more BLAS threads, the last digits would depend on the number of cores.
    with threadpool_limits(1, "blas"):
        sample = training.sample()
        validation = validation_for(sample.events, training.scale, goal)
        trials = learner.learn_chances(validation)
        pipeline = learner.fit(training, sample)
        if budget is None or not (validation and trials):
            return pipeline

        n, items, slope = goal.n, training.items, learner.slope
        users = [sample.weight * fold.returning / len(fold.holdout) for fold in validation.folds]
        tuning = spend(trials, users, validation.method, budget, n, items, slope)
        histories, weight = _likely_to_return(sample, validation, goal)
        boosts = solve_boosts(*learner.candidates(pipeline, histories), slope, n, items, weight)
    return pipeline.with_boosts(tuning, boosts)


def _likely_to_return(
    sample: Sample, validation: Validation, goal: Goal
) -> tuple[Histories, float]:
    """The histories whose lists will get the hits, and how many users each stands for."""
    events = sample.events
    if goal.next_item:
        every = np.ones(len(events), np.bool_)
        events = next_item_cases(in_fixed_order(events), every, MOST_LISTS)[0]
    histories = Histories.of(events, events.user, len(events.users))
    rows = np.flatnonzero(np.diff(histories.offsets))
    returning = len(rows) if goal.next_item else min(validation.folds[0].returning, len(rows))
    if len(histories.time):  # those who come back are mostly among the latest to have been seen
        latest = np.maximum.reduceat(histories.time, histories.offsets[rows])
        rows = np.sort(rows[np.argsort(latest, kind="stable")[-2 * returning :]])
    rows = rows[evenly_spaced(len(rows), MOST_LISTS)]
    return histories.take(rows), sample.weight * returning / len(rows)
