"""The usual opponents for a log, and the settings that are tried for each."""

from typing import Any, NamedTuple

import numpy as np

from offbeat.data.event_types import INTEREST
from offbeat.data.interactions import DAY, NO_TIME, Interactions
from offbeat.data.sessions import owners
from offbeat.data.splits import spans_time
from offbeat.evaluation.notes import logger
from offbeat.models.base import Model
from offbeat.models.biased_mf import BiasedMF
from offbeat.models.buy_again import BuyAgain
from offbeat.models.ease import Ease
from offbeat.models.factor_model import FactorModel, usual_usage_settings
from offbeat.models.follows import Follows
from offbeat.models.goal import Goal
from offbeat.models.item_knn import ItemKNN
from offbeat.models.learned_context import LearnedContext
from offbeat.models.popular import Popular
from offbeat.models.usage_context import UsageContext

#: A log with more events is large: its trials are cut down, and its factorisations narrower.
MANY_EVENTS = 250_000
#: EASE's time grows with the cube of the smaller of the numbers of users and of items.
_MOST_FOR_EASE = 6_000
#: A factorisation solves equations for every user, and then scores every item for each.
_MOST_USERS_TO_FACTORISE, _MOST_CELLS = 50_000, 1e9
_FACTORS = (16, 32, 64, 128, 256)
_DECAYS = (1, 0.97, 0.9, 0.8, 0.6, 0.3, 0.1)
_RECENCY = "training_half_life_days"
#: As shares of the log's span.
_HALF_LIVES = (1, 0.3, 0.1, 0.03, 0.01, 0.003)


class Ladder(NamedTuple):
    """The values of one setting, in order, and the one that a search starts from."""

    start: Any
    values: tuple[Any, ...]


class Opponent(NamedTuple):
    """A model, and the settings to tune in turn: its own, or those of its `Weighting`."""

    model: Model
    ladders: dict[str, Ladder]


def usual_opponents(events: Interactions, goal: Goal) -> dict[str, Opponent]:
    """Those that can make use of what the log has, and can do so in good time."""
    timed, too_slow = spans_time(events), _too_slow(events)
    models: list[Model] = [Ease(), ItemKNN()]
    models += [LearnedContext()] * (goal.next_item or Ease.name in too_slow)
    models += [BiasedMF(), UsageContext()] * (not goal.next_item)
    models += [Follows()] * (timed or goal.next_item)
    models += [BuyAgain()] * (goal.repeats or events.types.logs(INTEREST))
    for model in [each for each in models if each.name in too_slow]:
        models.remove(model)
        logger.info(
            f"{model.name} is left out: it takes too long {too_slow[model.name]}. "
            f"--against {model.name} runs it all the same."
        )
    opponents = {}
    for model in (*models, Popular()):
        opponents[model.name] = plain = opponent(model, events, goal)
        # Recency can win on the validation's weeks and lose on a longer test, so both take part.
        if timed and _RECENCY in model.__struct_fields__:
            ladders = {_RECENCY: _days(events, 0.1, _HALF_LIVES)} | plain.ladders
            opponents[f"{model.name} (recent)"] = Opponent(model, ladders)
    return opponents


def opponent(model: Model, events: Interactions, goal: Goal) -> Opponent:
    """`model`, with what is worth tuning on this log."""
    own, ladders = _own_ladders(model, events, goal), {}
    if goal.next_item:
        ladders["decay"] = Ladder(0.8, _DECAYS)
    if goal.repeats:
        ladders["repeat_weight"] = Ladder(0.5, (0, 0.1, 0.5, 2, 8))
    ladders |= own
    if spans_time(events):  # last, or it would make up for a bad setting and so hide it
        ladders.setdefault("decay", Ladder(1, _DECAYS))
    if isinstance(model, FactorModel):
        model = model.replace(fit_ratings=False)
    return Opponent(model, ladders if own else {})


def _too_slow(events: Interactions) -> dict[str, str]:
    """The models that would take many times as long as Offbeat, and why."""
    reasons = {}
    if min(owners(events)[1], len(events.items)) > _MOST_FOR_EASE:
        reasons[Ease.name] = f"past {_MOST_FOR_EASE:,} users and as many items"
    users = len(events.users)
    if users > _MOST_USERS_TO_FACTORISE or users * len(events.items) > _MOST_CELLS:
        size = f"{len(events.items):,} items for each of {users:,} users"
        reasons[BiasedMF.name] = f"to score {size}"
    return reasons


def _factor_ladders(events: Interactions) -> dict[str, Ladder]:
    shape = max(owners(events)[1], 1), len(events.items), len(events)
    penalty, confidence = (
        Ladder(_rounded(usual), tuple(_rounded(usual * 2.5**step) for step in range(-3, 4)))
        for usual in usual_usage_settings(*shape)
    )
    return {
        "confidence": confidence,
        "usage_regularization": penalty,
        "factors": Ladder(64, _FACTORS[:-1] if len(events) > MANY_EVENTS else _FACTORS),
    }


def _own_ladders(model: Model, events: Interactions, goal: Goal) -> dict[str, Ladder]:
    if isinstance(model, FactorModel):
        return _factor_ladders(events)
    by_session = goal.next_item and events.session is not None
    runs = "gaps" if spans_time(events) else "windows"
    return {
        "ease": {"ridge": Ladder(150, (5, 15, 50, 150, 500, 1500, 5000, 15_000, 50_000))},
        "item-knn": {
            **({"contexts": Ladder("profiles", ("profiles", "sessions"))} if by_session else {}),
            "list_neighbours": Ladder(100, (10, 25, 100, 400)),
            "list_shrinkage": Ladder(10, (0, 10, 100)),
        },
        "user-knn": {"list_neighbours": Ladder(100, (10, 30, 100, 300, 1000))},
        "usage-context": {"vector_size": Ladder(25, (10, 25, 75))},
        "learned-context": {
            "contexts": Ladder(None, (None, runs) if goal.next_item else (None,)),
            "ridge": Ladder(30, (3, 10, 30, 100, 300)),
            "popularity_penalty": Ladder(0.1, (-0.3, -0.1, 0.1, 0.3)),
        },
        "follows": {
            "popularity_penalty": Ladder(0.1, (0, 0.1, 0.2, 0.4, 0.6, 0.8)),
            "window": Ladder(8, (1, 3, 8, 20, 50)),
            "neighbours": Ladder(200, (200, 1000)),
        },
        "buy-again": {
            "half_life_days": _days(events, None, (None, *_HALF_LIVES)),
            "repeat_weight": Ladder(8, (0.5, 2, 8, 32, 1000)),
        },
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
