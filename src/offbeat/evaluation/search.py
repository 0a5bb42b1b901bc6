"""Tuning an opponent on the validation part of the training events that Offbeat gets."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from offbeat.data.interactions import Interactions
from offbeat.evaluation.opponents import Opponent
from offbeat.fit.steps import fit
from offbeat.fit.validation import FEWEST_LISTS, Fold, validation_for
from offbeat.metrics.accuracy import ndcg
from offbeat.models.base import Model
from offbeat.models.ease import Ease
from offbeat.models.factor_model import FactorModel
from offbeat.models.goal import Goal
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.parallel import progress
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.stored.fitted import Fitted

Choice = dict[str, Any]
_WEIGHTING = Weighting.__struct_fields__
#: The latest fold alone will do if it has so many lists, or if the log has so many events.
_MANY_LISTS, _MANY_EVENTS = 1_000, 250_000
#: What keeps a trial short: the rounds of a factorisation and, with many events, EASE's items.
_TRIAL_ROUNDS, _TRIAL_ITEMS = 3, 2_000


class _Trial(NamedTuple):
    ndcg: float
    choice: Choice
    #: One for each fold.
    fits: list[Fitted]


class Search:
    """Takes one setting after another, and moves along its ladder for as long as nDCG rises."""

    def __init__(self, training: Interactions, goal: Goal) -> None:
        self._training, self._goal = training, goal.replace(accuracy_budget=None)
        self._large = len(training) > _MANY_EVENTS

    @cached_property
    def folds(self) -> list[Fold]:
        """None of them if the log is too small to validate on."""
        training = Training(self._training)
        validation = validation_for(training.sample().events, training.scale, self._goal)
        folds = validation.folds if validation else []
        enough = FEWEST_LISTS if self._large else _MANY_LISTS
        return folds[:1] if folds and len(folds[0].holdout) >= enough else folds

    def best(self, name: str, opponent: Opponent) -> Choice:
        """The chosen value of each setting; without validation, the one that it starts from."""
        chosen = {setting: ladder.start for setting, ladder in opponent.ladders.items()}
        if not (chosen and self.folds):
            return chosen
        drafts = [self._draft(opponent.model, fold.training) for fold in self.folds]
        tried = [chosen]

        def climb(best: _Trial, setting: str, values: tuple[Any, ...]) -> _Trial:
            for choice in [best.choice | {setting: value} for value in values]:
                if choice in tried:
                    break
                tried.append(choice)
                trial = self._trial(drafts, choice, best.fits if setting in _WEIGHTING else [])
                if trial.ndcg <= best.ndcg:
                    break
                best = trial
            return best

        best = self._trial(drafts, chosen, [])
        # The weighting is cheap to try, so it gets a second turn beside the tuned model.
        turns = [*chosen, *(setting for setting in chosen if setting in _WEIGHTING)]
        with progress(f"Tuning {name}", len(turns)) as advance:
            for setting in turns:
                values = opponent.ladders[setting].values
                at = values.index(best.choice[setting])
                onwards = climb(best, setting, values[at + 1 :])
                best = climb(best, setting, values[:at][::-1]) if onwards is best else onwards
                advance()
        return best.choice

    def _draft(self, model: Model, training: Training) -> tuple[Model, Training]:
        """A quicker fit, which ranks settings much as the full one does."""
        if isinstance(model, FactorModel):
            model = model.replace(rounds=_TRIAL_ROUNDS)
        if isinstance(model, Ease) and self._large:
            events, most_used = training.events, np.argsort(-training.popularity, kind="stable")
            kept = np.isin(events.item, most_used[:_TRIAL_ITEMS])
            training = Training(events.take(kept), training.scale)
        return model, training

    def _trial(
        self, drafts: list[tuple[Model, Training]], choice: Choice, fits: list[Fitted]
    ) -> _Trial:
        """A change of weighting needs no new `fits`."""
        model, weighting = configured(drafts[0][0], choice)
        fits = fits or [
            fit(model, weighting, self._goal, training, None).fitted for _, training in drafts
        ]
        accuracy = []
        for fold, fitted in zip(self.folds, fits, strict=True):
            pipeline = Pipeline(replace(fitted, weighting=weighting.for_model(model)))
            lists = pipeline.lists(pipeline.batch(fold.histories), Query()).item
            accuracy.append(ndcg(fold.holdout.hits(lists)))
        return _Trial(float(np.concatenate(accuracy).mean()), choice, fits)


def configured(model: Model, choice: Choice) -> tuple[Model, Weighting]:
    """The settings that the model lacks are those of its weighting."""
    own = {name: value for name, value in choice.items() if name in model.__struct_fields__}
    return model.replace(**own), Weighting(**{k: v for k, v in choice.items() if k not in own})
