"""A variant of an experiment as the server answers for it: its model and its options."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from offbeat.errors import OffbeatError, SettingsError
from offbeat.experiments.best_sellers import best_sellers
from offbeat.experiments.definition import Experiment, Variant, checked
from offbeat.live.fresh_items import FreshItems
from offbeat.live.products.assortment import Assortment
from offbeat.live.products.posted import Posted
from offbeat.live.store import Store
from offbeat.query.rules import Rules
from offbeat.recommender import Recommender, load
from offbeat.server import messages
from offbeat.server.model import ServedModel
from offbeat.server.reloading import Reloader

logger = logging.getLogger("offbeat")


class ServedVariant:
    def __init__(self, name: str, variant: Variant, reloader: Reloader) -> None:
        self.external, self.bestsellers = variant.external, variant.bestsellers
        self.reloader, self._options = reloader, _options_of(name, variant.options)
        #: The model that the best-sellers were taken from, and they as a model.
        self._derived: tuple[ServedModel, ServedModel] | None = None

    def model(self) -> ServedModel:
        model = self.reloader.model
        if not self.bestsellers:
            return model
        if not (self._derived and self._derived[0] is model):
            self._derived = model, model.with_products(best_sellers(model.recommender))
        return self._derived[1]

    def options(self, asked: dict[str, Any]) -> dict[str, Any]:
        """The variant's options over those of a request. The filters and rules of both hold."""
        own = self._options
        options = asked | own
        for name in asked.keys() & own.keys() & _COMBINED.keys():
            options[name] = _COMBINED[name](asked[name], own[name])
        messages.check_cost(options)
        return options


def check_variants(experiment: Experiment, model: Path, items: Path | None, store: Store) -> None:
    """Try each option of each variant, with the attributes that it would be served with."""
    posted = Posted(store.edition())
    posted.add(store.changes())

    @lru_cache(1)
    def served(path: Path) -> Recommender:
        fit = load(path)
        return (
            Assortment(fit, FreshItems(items, fit) if items else None).updated(posted).recommender
        )

    usual = _attributes(served(model))
    for name, variant in experiment.variants.items():
        key, options = f"variants.{name}", _options_of(name, variant.options)
        with _blaming(f"{key}.model"):
            recommender = served(Path(variant.model or model))
        if lacking := sorted(usual - _attributes(recommender)):
            logger.warning(
                f"Warning: {key}.model lacks the attributes {', '.join(lacking)}, so a request "
                "that uses one will fail for this variant's users. Fit it with the same --items."
            )
        if options.get("adventure") and recommender.fitted.boosts is None:
            raise SettingsError(f"{key}.adventure: the model has no boosts; fit it with a budget")
        recommender = best_sellers(recommender) if variant.bestsellers else recommender
        for option, value in options.items():
            with _blaming(f"{key}.{option}"):
                recommender.recommend(history=recommender.items.values[:1], **{option: value})


def _attributes(recommender: Recommender) -> set[str]:
    catalog = recommender.catalog
    return set(catalog.attributes.columns) if catalog else set()


def _options_of(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """A variant may ask for whatever a request may."""
    request = checked(given, messages.RecommendRequest, f"variants.{name}")
    with _blaming(f"variants.{name}"):
        return messages.query_options(request)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except OffbeatError as error:
        raise SettingsError(f"{key}: {error}") from None


def _both_rules(asked: Rules, own: Rules) -> Rules:
    """Where both have a rule on the same thing, the variant's stands."""
    merged = asked.to_dict()
    for name, value in own.to_dict().items():
        if value is not None:
            merged[name] = merged[name] | value if isinstance(value, dict) else value
    return Rules.from_dict(merged)


_COMBINED: dict[str, Callable[[Any, Any], Any]] = {
    "where": lambda asked, own: " and ".join(f"({each})" for each in (asked, own)),
    "allow": lambda asked, own: list({*map(str, asked)} & {*map(str, own)}),
    "deny": lambda asked, own: asked + own,
    "rules": _both_rules,
}
