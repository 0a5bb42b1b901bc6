"""The usual opponents for a log, and the settings that are tried for each."""

from typing import Any, NamedTuple

import numpy as np

from offbeat.data.interactions import DAY, NO_TIME, Interactions
from offbeat.data.sessions import owners
from offbeat.data.splits import spans_time
from offbeat.evaluation.notes import logger
from offbeat.models.base import Model
from offbeat.models.biased_mf import BiasedMF
from offbeat.models.buy_again import BuyAgain
from offbeat.models.ease import Ease
from offbeat.models.factor_model import FactorModel
from offbeat.models.follows import Follows
from offbeat.models.goal import Goal
from offbeat.models.item_knn import ItemKNN
from offbeat.models.learned_context import LearnedContext
from offbeat.models.popular import Popular
from offbeat.models.usage_context import UsageContext

#: EASE's time grows with the cube of the smaller of the numbers of users and of items.
_MOST_FOR_EASE = 6_000
#: A setting in days, and the shares of the log's span to start from and to try.
_RECENCY = {
    "ease": ("training_half_life_days", 0.1, (1, 0.3, 0.1, 0.03, 0.01)),
    "popular": ("recent_days", 0.03, (0.3, 0.1, 0.03, 0.01, 0.003)),
}


class Ladder(NamedTuple):
    """The values of one setting, in order, and the one that a search starts from."""

    start: Any
    values: tuple[Any, ...]


class Opponent(NamedTuple):
    """A model, and the settings to tune in turn: its own, or those of its `Weighting`."""

    model: Model
    ladders: dict[str, Ladder]


def usual_opponents(events: Interactions, goal: Goal) -> dict[str, Opponent]:
    """Those that can make use of what the log has."""
    timed = spans_time(events)
    models: list[Model] = [Ease(), ItemKNN()]
    models += [LearnedContext()] if goal.next_item else [BiasedMF(), UsageContext()]
    models += [Follows()] * (timed or goal.next_item)
    models += [BuyAgain()] * (goal.repeats or events.types.has_interests)
    if min(owners(events)[1], len(events.items)) > _MOST_FOR_EASE:
        models.remove(Ease())
        logger.info(
            f"ease is left out: it takes too long past {_MOST_FOR_EASE:,} users and as many items. "
            "--against ease runs it all the same."
        )
    opponents = {}
    for model in (*models, Popular()):
        opponents[model.name] = plain = opponent(model, events, goal)
        # Recency can win on the validation's weeks and lose on a longer test, so both take part.
        if timed and model.name in _RECENCY:
            setting, start, shares = _RECENCY[model.name]
            ladders = {setting: _days(events, start, shares)} | plain.ladders
            opponents[f"{model.name} (recent)"] = Opponent(model, ladders)
    return opponents


def opponent(model: Model, events: Interactions, goal: Goal) -> Opponent:
    """`model`, with what is worth tuning on this log."""
    own, weighting = _own_ladders(model, events), {}
    if spans_time(events) or goal.next_item:
        start = 0.8 if goal.next_item else 1
        weighting["decay"] = Ladder(start, (1, 0.97, 0.9, 0.8, 0.6, 0.3, 0.1))
    if goal.repeats and not isinstance(model, BuyAgain):
        weighting["repeat_weight"] = Ladder(0.5, (0, 0.1, 0.5, 2, 8))
    if isinstance(model, FactorModel):
        model = model.replace(fit_ratings=False)
    return Opponent(model, weighting | own if own else {})


def _own_ladders(model: Model, events: Interactions) -> dict[str, Ladder]:
    fading = _days(events, None, (None, 0.3, 0.1, 0.03, 0.01, 0.003))
    sparsity = len(events.users) * len(events.items) / len(events)
    confidences = tuple(_rounded(share * sparsity) for share in (0.01, 0.03, 0.08, 0.25, 0.7))
    factors = {
        "confidence": Ladder(confidences[2], confidences),
        "factors": Ladder(64, (16, 32, 64, 128)),
    }
    return {
        "ease": {"ridge": Ladder(150, (5, 15, 50, 150, 500, 1500, 5000, 15_000))},
        "item-knn": {
            "list_neighbours": Ladder(100, (10, 25, 100, 400)),
            "list_shrinkage": Ladder(10, (0, 10, 100)),
        },
        "user-knn": {"list_neighbours": Ladder(100, (10, 30, 100, 300, 1000))},
        "biased-mf": factors,
        "svd": factors,
        "usage-context": {"vector_size": Ladder(25, (10, 25, 75))},
        "learned-context": {
            "contexts": Ladder(None, (None, "gaps" if spans_time(events) else "windows")),
            "ridge": Ladder(30, (3, 10, 30, 100, 300)),
            "popularity_penalty": Ladder(0.1, (-0.3, -0.1, 0.1, 0.3)),
        },
        "follows": {
            "window": Ladder(8, (1, 3, 8, 20)),
            "popularity_penalty": Ladder(0.1, (0, 0.1, 0.2, 0.4)),
        },
        "buy-again": {"half_life_days": fading},
    }.get(model.name, {})


def _days(events: Interactions, start: float | None, shares: tuple[float | None, ...]) -> Ladder:
    """Shares of the log's span, in days. A log without one has the single value None."""
    if events.time is None or not spans_time(events):
        return Ladder(None, (None,))
    span = np.ptp(events.time[events.time != NO_TIME]) / DAY
    days = {share: share and _rounded(share * span) for share in shares}
    return Ladder(days[start], tuple(days.values()))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
