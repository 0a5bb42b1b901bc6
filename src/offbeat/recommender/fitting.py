"""From a log to a `Fitted`: tune on a sample, fit on everything, settle the boosts."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.interactions import Interactions
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.diversity.boosts import Calibration
from offbeat.models.base import Model
from offbeat.models.popular import Popular, trending
from offbeat.models.training import Training
from offbeat.recommender.budget import Audience, Tuning, spend
from offbeat.recommender.fitted import Fitted
from offbeat.recommender.new_items import borrow, find_donors
from offbeat.recommender.plan import Plan
from offbeat.recommender.ranking import Ranker
from offbeat.recommender.sampling import Sample, sample_of
from offbeat.recommender.tuning import Tuner
from offbeat.recommender.validation import FEWEST_LISTS, moments, validation_for
from offbeat.recommender.weighting import Weighting

if TYPE_CHECKING:
    from offbeat.context.dance import Dance

logger = logging.getLogger("offbeat")


def fit(
    model: Model, weighting: Weighting, plan: Plan, events: Interactions, catalog: Catalog | None
) -> Fitted:
    """The whole flow on one machine. `catalog` is aligned with the log's items."""
    training = Training(events, model.scale)
    donors = find_donors(catalog, training.popularity == 0)
    recipe = Recipe(model, weighting, plan, catalog)
    sample = sample_of(events) if recipe.needs_sample else Sample(events, 1.0)
    recipe = recipe.tuned(sample, training.scale, donors).with_dance(sample.events)
    training.detect = recipe.dance.context_ids if recipe.dance else None
    model = recipe.model.settled(training)
    users = len(events.users)
    fitted = Fitted(
        model=model,
        weighting=recipe.weighting,
        scorer=model.fit(training),
        scale=training.scale,
        mean_rating=training.mean_rating,
        users=events.users,
        items=events.items,
        catalog=catalog,
        histories=training.histories.block(0, users),
        popularity=training.popularity,
        fallback=trending(training),
        donors=donors,
        dance=recipe.dance,
    )
    fitted = recipe.boosted(fitted, sample)
    if not (recipe.weighting.follows_order or recipe.weighting.emphasis):
        vars(fitted)["profiles"] = training.profiles.block(0, users)
    return fitted


@dataclass(frozen=True)
class Recipe:
    """The steps of a fit that need only a sample of the log, and what they have found so far."""

    model: Model
    weighting: Weighting
    plan: Plan
    catalog: Catalog | None
    dance: "Dance | None" = None
    tuning: Tuning | None = None
    calibration: Calibration | None = None

    @property
    def needs_sample(self) -> bool:
        return self._validates or self._needs_dance

    def tuned(self, sample: Sample, scale: Scale, donors: Links | None) -> "Recipe":
        """With the open settings chosen and the budget spent."""
        if not self._validates:
            return self
        validation = validation_for(sample.events, scale, self.plan)
        if validation is None:
            logger.info(
                f"The log is too small to validate on (that takes {FEWEST_LISTS} returning users), "
                "so the settings are the safe ones and there are no boosts."
            )
            return self
        training, dance = validation.training, None
        if self.plan.next_item or self._needs_dance:
            dance = _fit_dance(training.events, self.catalog)
            training.detect = dance.context_ids
        tuner = Tuner(self.model, validation, self.plan, dance)
        model, weighting = tuner.tune(self.weighting)
        scorer = tuner.scorer(model)
        ranker = Ranker(
            scorer, trending(training), training.popularity == 0, borrow(scorer.hops, donors)
        )
        profiles = weighting.profiles(validation.histories.in_time_order(), scale, dance)
        audience = Audience(ranker, profiles, self.plan, weighting.for_repeats(self.plan.repeats))
        tuning, calibration = spend(audience, validation, sample.audience)
        return replace(
            self, model=model, weighting=weighting, tuning=tuning, calibration=calibration
        )

    def with_dance(self, events: Interactions) -> "Recipe":
        """With a detector of contexts, if the settings call for one."""
        return replace(self, dance=_fit_dance(events, self.catalog)) if self._needs_dance else self

    def boosted(self, fitted: Fitted, sample: Sample) -> Fitted:
        """`fitted`, with boosts settled on its own lists."""
        if self.calibration is None:
            return replace(fitted, tuning=self.tuning)
        events = sample.events
        if self.plan.next_item:
            events = moments(events, np.ones(len(events), np.bool_))[0]
        profiles = fitted.weigh(Histories.of(events, events.user, len(events.users)))
        audience = Audience(
            fitted.ranker, profiles, self.plan, self.weighting.for_repeats(self.plan.repeats)
        )
        lifts = audience.lifts(audience.candidates(), self.calibration, sample.audience)
        return replace(fitted, tuning=self.tuning, lifts=lifts)

    @property
    def _validates(self) -> bool:
        # One list for everybody has nothing to tune, and no boost could widen it.
        return self.plan.accuracy_budget is not None and not isinstance(self.model, Popular)

    @property
    def _needs_dance(self) -> bool:
        weighting = self.weighting
        return (
            weighting.follows_context
            or weighting.change_diversity > 0
            or "detected" in self.model.context_kinds
        )


def _fit_dance(events: Interactions, catalog: Catalog | None) -> "Dance":
    from offbeat.context.dance import Dance

    return Dance().fit(events, catalog)
