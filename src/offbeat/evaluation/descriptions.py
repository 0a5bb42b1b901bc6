"""What each contender is called, and what it does, in a line."""

import inspect
from collections.abc import Mapping

from offbeat.recommender import Recommender
from offbeat.settings import Settings

PLAIN_WORDS = {
    "blend": "Weighs what goes together, what follows what, and what sells now, as learned from "
    "held-out events.",
    "learned-context": "Learns for each item which of the items used with it foretell it.",
    "usage-context": "UC-BCF: items are alike if they are used alongside the same other items.",
    "popular": "The best-sellers, the same for everybody.",
    "item-knn": "Goes by the items that are most like the user's own, judging by who uses them.",
    "user-knn": "Goes by the users whose histories are most like the user's own.",
    "biased-mf": "Matrix factorisation: a short vector and a bias for each user and each item.",
    "svd": "Matrix factorisation: a short vector for each user and each item.",
    "ease": "One linear regression of every item on all the others (EASE).",
    "follows": "Counts of which item is used soon after which.",
    "buy-again": "The user's own items: the most used, the latest and the best-selling first.",
}


def label(recommender: Recommender) -> str:
    """The model's name, with whatever is not as usual."""
    model, budget, usual = recommender.model, recommender.goal.accuracy_budget, Recommender()
    changes = _changes(model) + _changes(recommender.weighting)
    is_default = type(model) is type(usual.model) and budget is not None
    if budget is not None and (budget != usual.goal.accuracy_budget or not is_default):
        changes.append(f"{100 * budget:g}% budget")
    name = "Offbeat" if is_default else model.name
    return f"{name} ({', '.join(changes)})" if changes else name


def describe(recommender: Recommender) -> str:
    """What a fitted recommender does."""
    model = recommender.fitted.model
    words = PLAIN_WORDS.get(model.name) or first_line(model)
    if recommender.tuning:
        budget = 100 * (recommender.goal.accuracy_budget or 0)
        words += f" It then boosts little-shown items, for up to {budget:g}% of validated accuracy."
    return words


def tuned(choice: Mapping[str, object], validated: bool) -> str:
    """What to add for an opponent with these settings."""
    settings = ", ".join(f"{name}={value}" for name, value in choice.items() if value is not None)
    if not settings:
        return ""
    return f" Tuned to {settings}." if validated else f" The log is too small to tune {settings}."


def first_line(model: object) -> str:
    """Of its docstring."""
    return (inspect.getdoc(model) or "A model of your own.").splitlines()[0]


def _changes(settings: Settings) -> list[str]:
    usual = type(settings)().to_dict()
    return [f"{key}={value}" for key, value in settings.to_dict().items() if value != usual[key]]
