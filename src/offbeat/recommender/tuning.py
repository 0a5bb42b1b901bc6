"""Choosing the settings that were left open, one at a time, on held-out events."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from offbeat.arrays import Doubles, Flags
from offbeat.data.histories import Profiles
from offbeat.metrics.accuracy import ndcg
from offbeat.models.base import Model
from offbeat.models.popular import trending
from offbeat.parallel import progress
from offbeat.recommender.plan import Plan
from offbeat.recommender.ranking import Ranker
from offbeat.recommender.validation import Validation
from offbeat.recommender.weighting import Weighting, changes_in

if TYPE_CHECKING:
    from offbeat.context.dance import Dance

# A change must gain so many standard errors, or the setting keeps its safe value.
_EVIDENCE = 1


class Tuner:
    """Measures settings on one validation, sharing the work that they have in common."""

    def __init__(
        self, model: Model, validation: Validation, plan: Plan, dance: "Dance | None"
    ) -> None:
        self.validation, self.plan, self._dance = validation, plan, dance
        self._given, self._fallback = model, trending(validation.training)
        self._asked = validation.histories.take(validation.holdout.users).in_time_order()
        self.scorer = lru_cache(4)(model.fitter(validation.training))
        self._profiles = lru_cache(4)(self._weigh)

    def tune(self, weighting: Weighting) -> tuple[Model, Weighting]:
        """The model's open settings and the weighting's, each set to the value that does best."""
        training = self.validation.training
        ordered = self.plan.next_item or training.recent_since is not None
        choices = {
            name: values
            for name, values in weighting.choices(
                ordered, training.scale.quarter > 0, self.plan
            ).items()
            if getattr(weighting, name) is None
        } | {
            name: values
            for name, values in self._given.choices(training, self.plan.next_item).items()
            if getattr(self._given, name) is None
        }
        best = self._given.settled(training), weighting
        if not training.popularity[self.validation.holdout.truth.item].any():
            return best  # only items without events were held out, which no setting can find
        accuracy = self.accuracy(*best)
        with progress("Tuning", len(choices)) as advance:
            for name, values in choices.items():
                for trial in [_with(best, name, value) for value in values]:
                    if trial != best and _beats(tried := self.accuracy(*trial), accuracy):
                        best, accuracy = trial, tried
                advance()
        return best

    def accuracy(self, model: Model, weighting: Weighting) -> Doubles:
        """Each held-out list's nDCG."""
        ranker = Ranker(self.scorer(model), self._fallback, np.zeros(len(self._fallback), np.bool_))
        rows, repeats = (
            np.arange(self._asked.rows, dtype=np.int32),
            weighting.for_repeats(self.plan.repeats),
        )
        profiles = self._profiles(weighting.replace(repeat_weight=None))
        lists = ranker.rank(profiles, rows, self.plan.n, ranker.selection(), repeats)
        return ndcg(self.validation.holdout.hits(lists.item))

    def _weigh(self, weighting: Weighting) -> Profiles:
        scale = self.validation.training.scale
        if weighting.follows_context:
            return weighting.profiles_given(self._asked, scale, self._changes)
        return weighting.profiles(self._asked, scale)

    @cached_property
    def _changes(self) -> Flags:
        return changes_in(self._asked, self._dance)


def standard_error(differences: Doubles) -> float:
    return float(differences.std() / np.sqrt(len(differences)))


def _beats(tried: Doubles, best: Doubles) -> bool:
    return bool((tried - best).mean() > _EVIDENCE * standard_error(tried - best))


def _with(settings: tuple[Model, Weighting], name: str, value: Any) -> tuple[Model, Weighting]:
    model, weighting = settings
    if name in Weighting.__struct_fields__:
        return model, weighting.replace(**{name: value})
    return model.replace(**{name: value}), weighting
