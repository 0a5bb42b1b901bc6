"""Choosing the settings that were left open, one at a time, on held-out events."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from offbeat.fit.validation import Validation
from offbeat.kernels.types import Doubles
from offbeat.metrics.accuracy import ndcg
from offbeat.models.base import Model
from offbeat.models.weighting import Weighting
from offbeat.parallel import progress
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.stored.fitted import Fitted

# A change must gain so many standard errors, or the setting keeps its safe value.
_EVIDENCE = 1


class Tuner:
    """Measures settings on one validation, sharing the work that they have in common."""

    def __init__(self, base: Fitted, validation: Validation) -> None:
        self.validation, self.goal, self._base, self._given = (
            validation,
            base.goal,
            base,
            base.model,
        )
        self._asked = validation.histories.take(validation.holdout.users).in_time_order()
        self.scorer = lru_cache(4)(base.model.fitter(validation.training))
        self._batch = lru_cache(4)(
            lambda w: Pipeline(replace(base, weighting=w)).batch(self._asked)
        )

    def tune(self, weighting: Weighting) -> tuple[Model, Weighting]:
        """The model's open settings and the weighting's, each set to the value that does best."""
        training = self.validation.training
        ordered = self.goal.next_item or training.recent is not None
        choices = {
            name: values
            for name, values in weighting.choices(ordered, training.scale.graded, self.goal).items()
            if getattr(weighting, name) is None
        } | {
            name: values
            for name, values in self._given.choices(training, self.goal.next_item).items()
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
        pipeline = Pipeline(
            replace(
                self._base,
                scorer=self.scorer(model),
                weighting=weighting.replace(change_diversity=0),
            )
        )
        lists = pipeline.lists(
            self._batch(weighting.replace(repeat_weight=None, change_diversity=0)), Query()
        )
        return ndcg(self.validation.holdout.hits(lists.item))


def standard_error(differences: Doubles) -> float:
    return float(differences.std() / np.sqrt(len(differences)))


def _beats(tried: Doubles, best: Doubles) -> bool:
    return bool((tried - best).mean() > _EVIDENCE * standard_error(tried - best))


def _with(settings: tuple[Model, Weighting], name: str, value: Any) -> tuple[Model, Weighting]:
    model, weighting = settings
    if name in Weighting.__struct_fields__:
        return model, weighting.replace(**{name: value})
    return model.replace(**{name: value}), weighting
