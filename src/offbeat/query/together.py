"""What goes with a basket, for anybody or for one customer."""

import numpy as np

from offbeat.kernels.types import Codes, Floats
from offbeat.metrics.hits import ItemSets
from offbeat.models.base import NO_SETS, Candidates
from offbeat.query.lists import Batch, Lists
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query

#: A customer's taste reorders so many of the basket's companions, and brings in no other item.
_COMPANIONS = 200
#: The one that suits the customer best counts so many times more than the one that suits least.
_TASTE = 8
#: The share of a list that is kept for what is special to the basket.
_SPECIAL = 0.4


def together(pipeline: Pipeline, basket: Codes, customer: Batch, query: Query) -> Lists:
    """`customer` has one history, which ends with the `basket`."""
    merits, lifts = pipeline.related.companions(basket)
    merits[:, basket] = 0
    if not np.isin(customer.profiles.item, basket).all():
        _favour(pipeline, merits, customer, query)
    shares = _with_room_for_the_special(merits, query.n or pipeline.fitted.goal.n)
    # As with boosts, a list is chosen by one number and ordered by another, so staples come last.
    boost = np.divide(shares, np.maximum(lifts, 1e-30), dtype=np.float32)
    return pipeline.list_by(lifts * (shares > 0), customer, query, basket, boost)


def _with_room_for_the_special(merits: Floats, n: int) -> Floats:
    """The likeliest items are mostly staples, so the most special are raised to meet them."""
    likely, special = merits
    room = min(max(round(_SPECIAL * n), 1), int(np.count_nonzero(special > 0)))
    if not room:
        return likely  # type: ignore[no-any-return]
    bar = _kth_largest(likely, n - room + 1) / _kth_largest(special, room)
    return np.maximum(likely, special * np.float32(1.001 * bar))  # type: ignore[no-any-return]


def _kth_largest(values: Floats, k: int) -> float:
    values = values[values > 0]
    return float(np.partition(values, -min(k, len(values)))[-min(k, len(values))])


def _favour(pipeline: Pipeline, merits: Floats, customer: Batch, query: Query) -> None:
    """Raise the best `merits` by the model's own scores for those items."""
    scores = merits[0]
    if not (most := min(_COMPANIONS, int((scores > 0).sum()))):
        return
    best = np.sort(np.argpartition(-scores, most - 1)[:most]).astype(np.int32)
    repeats = pipeline.fitted.goal.repeats if query.repeats is None else bool(query.repeats)
    among = Candidates(None, ItemSets(np.array([0, most]), best), NO_SETS, repeats)
    (item,), (score,), _ = pipeline.unboosted(customer, among, most)
    if len(score := score[item >= 0]):
        merits[:, item[item >= 0]] *= 1 + _TASTE * (score - score.min()) / (np.ptp(score) or 1)
