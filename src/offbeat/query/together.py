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
#: The one that suits the customer best counts so many times more, and the gain halves by this rank.
_TASTE, _HALF_AT = 3, 10


def together(pipeline: Pipeline, basket: Codes, customer: Batch, query: Query) -> Lists:
    """`customer` has one history, which ends with the `basket`."""
    shares, lifts = pipeline.related.companions(basket)
    if not np.isin(customer.profiles.item, basket).all():
        shares[basket] = 0
        _favour(pipeline, shares, customer, query)
    # As with boosts, a list is chosen by one number and ordered by another, so staples come last.
    boost = np.divide(shares, np.maximum(lifts, 1e-30), dtype=np.float32)
    return pipeline.list_by(lifts * (shares > 0), customer, query, basket, boost)


def _favour(pipeline: Pipeline, scores: Floats, customer: Batch, query: Query) -> None:
    """Raise the best `scores` by the model's own order of them."""
    most = min(_COMPANIONS, int((scores > 0).sum()))
    if not most:
        return
    best = np.sort(np.argpartition(-scores, most - 1)[:most]).astype(np.int32)
    repeats = pipeline.fitted.goal.repeats if query.repeats is None else bool(query.repeats)
    among = Candidates(None, ItemSets(np.array([0, most]), best), NO_SETS, repeats)
    (ranked,) = pipeline.unboosted(customer, among, most).item
    ranked = ranked[ranked >= 0]
    gain = 1 + _TASTE / (1 + np.arange(len(ranked), dtype=np.float32) / _HALF_AT)
    scores[ranked] *= gain
