"""Tuning an opponent on the validation part of the training events that Offbeat gets."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.evaluation.opponents import MANY_EVENTS, Opponent
from offbeat.fit.holdout import HoldOut
from offbeat.fit.steps import fit
from offbeat.fit.validation import FEWEST_LISTS, Fold, validation_for
from offbeat.kernels.types import Codes, Doubles
from offbeat.metrics.accuracy import ndcg
from offbeat.models.base import Model
from offbeat.models.buy_again import BuyAgain
from offbeat.models.factor_model import FactorModel
from offbeat.models.goal import Goal
from offbeat.models.popular import Popular
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.parallel import progress
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.stored.fitted import Fitted

Choice = dict[str, Any]
_WEIGHTING = Weighting.__struct_fields__
_TRIAL_ROUNDS = 3
#: In a large log, a trial has only the most used items; fewer if its model scores every one.
_TRIAL_ITEMS, _OTHERS_ITEMS = {"ease": 1_500, "biased-mf": 10_000, "svd": 10_000}, 30_000


class _Draft(NamedTuple):
    """A fold with some or all of its items."""

    training: Training
    histories: Histories
    holdout: HoldOut
    #: Each item's code in `holdout`, and then -1 for an empty place in a list.
    codes: Codes

    @classmethod
    def of(cls, fold: Fold, most_items: int | None) -> _Draft:
        training, histories = fold.training, fold.histories
        codes = np.sort(np.argsort(-training.popularity, kind="stable")[:most_items])
        if len(codes) < training.items:
            events = training.events
            items = Ids(events.items.labels.gather(codes))
            code = items.encode(events.items.labels)
            events = events.take(code[events.item] >= 0).with_items(items)
            training = Training(events, training.scale)
            histories = histories._replace(item=code[histories.item])
            histories = histories.where(histories.item >= 0)
        return cls(training, histories, fold.holdout, np.append(codes, -1).astype(np.int32))

    def ndcg(self, fitted: Fitted) -> Doubles:
        """Of each list."""
        pipeline = Pipeline(fitted)
        lists = pipeline.lists(pipeline.batch(self.histories), Query()).item
        return ndcg(self.holdout.hits(self.codes[lists]))


class _Trial(NamedTuple):
    ndcg: float
    choice: Choice
    #: One for each fold.
    fits: list[Fitted]


class Search:
    """Takes one setting after another, and moves along its ladder for as long as nDCG rises."""

    def __init__(self, training: Interactions, goal: Goal) -> None:
        self._training, self._goal = training, goal.replace(accuracy_budget=None)
        self._large = len(training) > MANY_EVENTS

    @cached_property
    def folds(self) -> list[Fold]:
        """Offbeat's own. A log that is too small to validate on has none."""
        training = Training(self._training)
        validation = validation_for(training.sample().events, training.scale, self._goal)
        return validation.folds if validation else []

    def best(self, name: str, opponent: Opponent) -> Choice:
        """The chosen value of each setting; without validation, the one that it starts from."""
        chosen = {setting: ladder.start for setting, ladder in opponent.ladders.items()}
        if not (chosen and self.folds):
            return chosen
        (model, drafts), tried = self._cut_down(opponent.model), [chosen]

        def climb(best: _Trial, setting: str, values: tuple[Any, ...]) -> _Trial:
            for choice in [best.choice | {setting: value} for value in values]:
                if choice in tried:
                    break
                tried.append(choice)
                trial = self._trial(model, drafts, choice, best.fits * (setting in _WEIGHTING))
                if trial.ndcg <= best.ndcg:
                    break
                best = trial
            return best

        best = self._trial(model, drafts, chosen, [])
        # The weighting is cheap to try, so it gets a second turn beside the tuned model.
        turns = [*chosen, *(setting for setting in chosen if setting in _WEIGHTING)]
        with progress(f"Tuning {name}", len(turns)) as advance:
            for setting in turns:
                values = opponent.ladders[setting].values
                at = values.index(best.choice[setting])
                peaks = [climb(best, setting, values[at + 1 :])]
                # One step up is no trend, and a higher peak may lie on the other side.
                if peaks[0].choice[setting] in values[at : at + 2]:
                    peaks.append(climb(best, setting, values[:at][::-1]))
                best = max(peaks, key=lambda trial: trial.ndcg)
                advance()
        return best.choice

    def _cut_down(self, model: Model) -> tuple[Model, list[_Draft]]:
        """For trials that are quicker than the final fit, and rank settings much as it would."""
        folds, most_items = self.folds, None
        if isinstance(model, FactorModel):
            model = model.replace(rounds=_TRIAL_ROUNDS)
        if self._large and not isinstance(model, Popular | BuyAgain):  # which cost next to nothing
            folds = folds[:1] if len(folds[0].holdout) >= FEWEST_LISTS else folds
            most_items = _TRIAL_ITEMS.get(model.name, _OTHERS_ITEMS)
        return model, [_Draft.of(fold, most_items) for fold in folds]

    def _trial(
        self, model: Model, drafts: list[_Draft], choice: Choice, fits: list[Fitted]
    ) -> _Trial:
        """A change of weighting needs no new `fits`."""
        model, weighting = configured(model, choice)
        weighting = weighting.for_model(model)
        fits = fits or [
            fit(model, weighting, self._goal, draft.training, None).fitted for draft in drafts
        ]
        accuracy = [
            draft.ndcg(replace(fitted, weighting=weighting))
            for draft, fitted in zip(drafts, fits, strict=True)
        ]
        return _Trial(float(np.concatenate(accuracy).mean()), choice, fits)


def configured(model: Model, choice: Choice) -> tuple[Model, Weighting]:
    """The settings that the model lacks are those of its weighting."""
    own = {name: value for name, value in choice.items() if name in model.__struct_fields__}
    return model.replace(**own), Weighting(**{k: v for k, v in choice.items() if k not in own})
