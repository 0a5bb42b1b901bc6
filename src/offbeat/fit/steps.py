"""The one order of a fit, on one machine or on Spark."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from offbeat.data.catalog import Catalog
from offbeat.data.interactions import Interactions
from offbeat.data.links import Links
from offbeat.fit import budget
from offbeat.fit.tuning import Tuner
from offbeat.fit.validation import FEWEST_LISTS, validation_for
from offbeat.models.base import Model, Scorer
from offbeat.models.cold_start import content_neighbours
from offbeat.models.goal import Goal
from offbeat.models.popular import Popular, best_sellers
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.query.pipeline import Pipeline
from offbeat.stored.fitted import Fitted

if TYPE_CHECKING:
    from offbeat.dance import Dance

logger = logging.getLogger("offbeat")


def fit(
    model: Model, weighting: Weighting, goal: Goal, training: Training, catalog: Catalog | None
) -> Pipeline:
    """Validate on a sample, learn from everything, and spend the budget.

    `catalog` is aligned with the log's items.
    """
    if model.scale is None and (note := training.rating_counts.about_outliers()):
        logger.warning(note)
    neighbours = content_neighbours(catalog, training.popularity == 0)
    # One list for everybody has nothing to tune, and no boost could widen it.
    validates = goal.accuracy_budget is not None and not isinstance(model, Popular)
    sample = training.sample() if validates or _needs_dance(model, weighting) else None
    tuning = calibration = dance = None
    if sample and validates:
        if validation := validation_for(sample.events, training.scale, goal):
            early = None
            if goal.next_item or _needs_dance(model, weighting):
                early = _fit_dance(validation.training.events, catalog)
                validation = validation._replace(
                    training=validation.training.with_detected(early.context_ids)
                )
            base = _fitted(
                model, weighting, goal, Scorer(), validation.training, catalog, None, early
            )
            tuner = Tuner(base, validation)
            model, weighting = tuner.tune(weighting)
            trial = replace(
                base,
                scorer=tuner.scorer(model),
                weighting=weighting.replace(change_diversity=0),
                content_neighbours=neighbours,
            )
            tuning, calibration = budget.spend(trial, validation, sample.weight)
        else:
            logger.info(
                f"The log is too small to validate on (that takes {FEWEST_LISTS} returning users), "
                "so the settings are the safe ones and there are no boosts."
            )
    if sample and _needs_dance(model, weighting):
        dance = _fit_dance(sample.events, catalog)
        if "detected" in model.context_kinds:
            training = training.with_detected(dance.context_ids)
    model = model.settled(training)
    fitted = _fitted(
        model, weighting, goal, model.fit(training), training, catalog, neighbours, dance
    )
    if not goal.repeats and not all(len(hop.item) for hop in fitted.scorer.hops):
        logger.warning(_why_no_links(training))
    if sample and calibration:
        fitted = replace(fitted, boosts=budget.boosts(fitted, calibration, sample))
    plain = not (weighting.follows_order or weighting.emphasis)
    profiles = training.profiles.block(0, len(fitted.users)) if plain else None
    return Pipeline(replace(fitted, tuning=tuning), profiles)


def _fitted(
    model: Model,
    weighting: Weighting,
    goal: Goal,
    scorer: Scorer,
    training: Training,
    catalog: Catalog | None,
    neighbours: Links | None,
    dance: "Dance | None",
) -> Fitted:
    events = training.events
    return Fitted(
        model=model,
        weighting=weighting,
        goal=goal,
        scorer=scorer,
        scale=training.scale,
        mean_rating=training.mean_rating,
        users=events.users,
        items=events.items,
        catalog=catalog,
        histories=training.histories.block(0, len(events.users)),
        knows_users=training.in_memory,
        popularity=training.popularity,
        fallback=best_sellers(training.likes),
        content_neighbours=neighbours,
        dance=dance,
        file_mode=events.file_mode,
    )


def _why_no_links(training: Training) -> str:
    (low, high), ratings = training.scale, training.rating_counts
    cause = "no two items are used together more often than by chance"
    if ratings.times[ratings.rating < (low + high) / 2].sum() > ratings.times.sum() / 2:
        cause = (
            f"most ratings lie in the lower half of the scale {low:g} to {high:g}, and so count as "
            "dislikes; check the ratings, or --set scale=LOW,HIGH"
        )
    return f"The model learned no link, so every list is best-sellers: {cause}."


def _needs_dance(model: Model, weighting: Weighting) -> bool:
    follows = weighting.follows_context or weighting.change_diversity > 0
    return follows or "detected" in model.context_kinds


def _fit_dance(events: Interactions, catalog: Catalog | None) -> "Dance":
    from offbeat.dance import Dance

    return Dance().fit(events, catalog)
