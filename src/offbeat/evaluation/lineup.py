"""Who takes part in a comparison, and fitting them so that none sees a test event."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from copy import copy
from typing import Any

from offbeat.data.interactions import Interactions
from offbeat.errors import LimitError, SettingsError
from offbeat.evaluation.descriptions import describe, first_line, label, tuned
from offbeat.evaluation.notes import collected_notes, logger
from offbeat.evaluation.opponents import Opponent
from offbeat.evaluation.outside import OutsideModel
from offbeat.evaluation.search import Choice, Search, configured
from offbeat.models import model_named
from offbeat.models.base import Model
from offbeat.models.goal import Goal
from offbeat.models.vectors import Vectors
from offbeat.recommender import Recommender

Entry = str | Model | Recommender | OutsideModel
#: `offbeat` stands for the protocol's own choice and `baselines` for its usual opponents.
Models = Entry | Iterable[Entry] | Mapping[str, Entry]
USUAL: Models = ("offbeat", "baselines")
#: Opponents are tuned again once the training events have grown by this factor.
_GROWTH = 1.1


class Lineup:
    """Named contenders, the one under test first. A name or a bare model runs without boosts."""

    def __init__(
        self,
        models: Models,
        default: Model | Recommender,
        baselines: Callable[[], Mapping[str, Opponent]],
        goal: Goal,
        as_opponent: Callable[[Model], Opponent] = lambda model: Opponent(model, {}),
    ) -> None:
        """`goal` is every contender's, but for their own budgets where it has one.

        `as_opponent` says what to tune in an opponent that is given by its name.
        """
        self.entries: dict[str, Opponent | Recommender | OutsideModel] = {}
        self.descriptions: dict[str, str] = {}
        self._goal, self._chosen, self._tuned_on = goal, dict[str, Choice](), 0
        for name, entry in _named(models):
            if entry == "baselines":
                for its_name, usual in baselines().items():
                    if not self._takes_part(usual):
                        self._add(its_name, usual)
            elif entry == "offbeat":
                self._add(name, default)
            elif isinstance(entry, str):
                model = model_named(entry)()
                self._add(name, as_opponent(model) if self.entries else model)
            else:
                self._add(name, entry)

    @property
    def outsiders(self) -> dict[str, OutsideModel]:
        return {
            name: entry
            for name, entry in self.entries.items()
            if not isinstance(entry, Opponent | Recommender)
        }

    def fit(
        self, training: Interactions, replayed: bool = False
    ) -> Iterator[tuple[str, Recommender | OutsideModel]]:
        """Each contender in turn: a fitted copy of a recommender, or an outside model as it is.

        In a replay the last call's events all came before this one's test, so the settings that
        were chosen on them may be kept.
        """
        if not replayed or len(training) > _GROWTH * self._tuned_on:
            self._chosen, self._tuned_on = {}, len(training)
        search = Search(training, self._goal)
        for place, (name, entry) in enumerate(list(self.entries.items())):
            if not isinstance(entry, Opponent | Recommender):
                self.descriptions[name] = first_line(entry)
                yield name, entry
                continue
            try:
                with collected_notes(shown=False) if place else nullcontext():
                    fitted = self._fitted(name, entry, training, search)
            except LimitError as refusal:
                if place == 0:
                    raise
                del self.entries[name]
                self.descriptions.pop(name, None)
                logger.warning(f"{name} is left out: {refusal}.")
            else:
                yield name, fitted
                del fitted  # so that two never share the memory

    def _fitted(
        self, name: str, entry: Opponent | Recommender, training: Interactions, search: Search
    ) -> Recommender:
        told = ""
        if isinstance(entry, Opponent):
            if name not in self._chosen:
                self._chosen[name] = search.best(name, entry)
            if choice := self._chosen[name]:
                told = tuned(choice, bool(search.folds))
            entry = self._recommender(*configured(entry.model, choice))
        fitted = copy(entry).fit(training)
        self.descriptions[name] = describe(fitted) + told
        return fitted

    def _takes_part(self, opponent: Opponent) -> bool:
        """Whether it is entered already: as it is or, having nothing to tune, as a recommender."""
        plain = self._recommender(opponent.model)
        return opponent in self.entries.values() or any(
            (entry.model, entry.goal, entry.weighting) == (plain.model, plain.goal, plain.weighting)
            for entry in self.entries.values()
            if isinstance(entry, Recommender) and not opponent.ladders
        )

    def _add(self, name: str | None, entry: Any) -> None:
        if isinstance(entry, Model):
            entry = self._recommender(entry)
        if isinstance(entry, Recommender):
            own, entry = entry.goal, copy(entry)
            entry.goal = self._goal.replace(
                accuracy_budget=self._goal.accuracy_budget and own.accuracy_budget,
                next_item=self._goal.next_item or own.next_item,
            )
            name = name or label(entry)
            _note_fixed_vectors(entry.model)
        elif isinstance(entry, Opponent):
            name = name or entry.model.name
            if isinstance(self.entries.get(name), Recommender):
                name = f"{name} (tuned)" if entry.ladders else label(self._recommender(entry.model))
        elif isinstance(entry, OutsideModel) and not isinstance(entry, type):
            name = name or type(entry).__name__
        else:
            raise SettingsError(
                "models holds names, models or recommenders, or objects with fit(events) and "
                f"recommend(histories, n); not {entry!r}"
            )
        if name in self.entries:
            raise SettingsError(f"two models are called {name!r}; name them in a dict")
        self.entries[name] = entry

    def _recommender(self, model: Model, weighting: Any = None) -> Recommender:
        goal = self._goal.replace(accuracy_budget=None)
        return Recommender(model, **goal.to_dict(), weighting=weighting)


def _note_fixed_vectors(model: Model) -> None:
    for each in (model, *getattr(model, "signals", ())):
        if isinstance(each, Vectors) and not (each.independent or callable(each.table)):
            logger.warning(
                f"The table of {each.label} is comparable only if it was learned from the training "
                "events alone."
            )


def _named(models: Models) -> list[tuple[str | None, Entry]]:
    if isinstance(models, Mapping):
        return [(str(name), entry) for name, entry in models.items()]
    several = isinstance(models, Iterable) and not isinstance(models, str | OutsideModel)
    return [(None, entry) for entry in (models if several else [models])]  # type: ignore[misc, union-attr]
