"""Who takes part in a comparison, and fitting them so that none sees a test event."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import ClassVar

from offbeat.data.catalog import Catalog
from offbeat.data.interactions import Interactions
from offbeat.data.links import Links
from offbeat.errors import LimitError, SettingsError
from offbeat.evaluation.descriptions import describe, label
from offbeat.evaluation.notes import collected_notes
from offbeat.models import model_named
from offbeat.models.base import Model, Scorer
from offbeat.models.training import Training
from offbeat.recommender import Recommender

Entry = str | Model | Recommender
#: `offbeat` stands for the protocol's own choice and `baselines` for its usual opponents.
Models = Entry | Iterable[Entry] | Mapping[str, Entry]
USUAL: Models = ("offbeat", "baselines")

logger = logging.getLogger("offbeat")


class OwnItems(Model, frozen=True, kw_only=True):
    """A user's own most used items, then the best-sellers: the baseline where repeats count."""

    name: ClassVar[str] = "own items"

    def fit(self, training: Training) -> Scorer:
        # With no links, only a user's repeats get a score.
        scorer = Scorer()
        scorer.hops = (Links.empty(training.items),)
        return scorer


class Lineup:
    """Named recommenders, the one under test first. A bare model runs without boosts."""

    def __init__(
        self, models: Models, default: Entry, baselines: Mapping[str, Model], **goal: object
    ) -> None:
        """`goal` overrides each recommender's `n`, `repeats` or `accuracy_budget`."""
        self.recommenders: dict[str, Recommender] = {}
        #: Why each of those that refused did so.
        self.refusals: list[str] = []
        self.descriptions: dict[str, str] = {}
        for name, entry in _named(models):
            if entry == "baselines":
                usual = {key: model for key, model in baselines.items() if not self._has(model)}
                for key, model in usual.items():
                    self._add(None if key in self.recommenders else key, model, goal)
            else:
                self._add(name, default if entry == "offbeat" else entry, goal)

    def fit(
        self, training: Interactions, items: Catalog | None
    ) -> Iterator[tuple[str, Recommender]]:
        """Each recommender in turn, as a copy that knows only `training`'s users and events."""
        training = training.compact()
        if training.catalog:
            training = replace(training, catalog=training.catalog.aligned(training.items))
        for place, (name, recommender) in enumerate(list(self.recommenders.items())):
            try:
                with collected_notes(shown=False) if place else nullcontext():
                    fitted = copy(recommender).fit(training, items)
            except LimitError as refusal:
                if place == 0:
                    raise
                del self.recommenders[name]
                self.refusals.append(f"{name} is left out: {refusal}.")
                logger.warning(self.refusals[-1])
            else:
                self.descriptions[name] = describe(fitted)
                yield name, fitted

    def _has(self, model: Model) -> bool:
        return any(
            other.model == model and other.goal.accuracy_budget is None
            for other in self.recommenders.values()
        )

    def _add(self, name: str | None, entry: Entry, goal: Mapping[str, object]) -> None:
        if isinstance(entry, str):
            entry = model_named(entry)()
        if not isinstance(entry, Model | Recommender):
            raise SettingsError(f"models holds names, models or recommenders, not {entry!r}")
        recommender = copy(entry) if isinstance(entry, Recommender) else Recommender(entry, None)
        recommender.goal = recommender.goal.replace(**goal)
        name = name or label(recommender)
        if name in self.recommenders:
            raise SettingsError(f"two models are called {name!r}; name them in a dict")
        self.recommenders[name] = recommender


def _named(models: Models) -> list[tuple[str | None, Entry]]:
    if isinstance(models, Mapping):
        return [(str(name), entry) for name, entry in models.items()]
    several = isinstance(models, Iterable) and not isinstance(models, str)
    return [(None, entry) for entry in (models if several else [models])]  # type: ignore[misc, union-attr]
