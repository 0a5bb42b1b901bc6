"""Accuracy. The list metrics give one value per user, and 0 for an empty list."""

from collections.abc import Callable

import numpy as np

from offbeat.kernels.types import Doubles, Floats
from offbeat.metrics.hits import Hits


def ndcg(hits: Hits) -> Doubles:
    """Discounted hits, over those of an ideal list with min(n, relevant) hits."""
    gain = np.bincount(hits.row, hits.discounts[hits.rank], len(hits.relevant))
    return gain / hits.ideal


def precision(hits: Hits) -> Doubles:
    """Hits over n, however short the list. Its mean is the paper's equation 9."""
    return hits.counts / hits.n


def recall(hits: Hits) -> Doubles:
    """Hits over all of the user's relevant items."""
    return hits.counts / np.maximum(hits.relevant, 1.0)


def hit_rate(hits: Hits) -> Doubles:
    """1 for a list with any hit."""
    return (hits.counts > 0).astype(np.float64)


def mrr(hits: Hits) -> Doubles:
    """The reciprocal rank of the first hit."""
    first = np.diff(hits.row, prepend=-1) > 0
    values = np.zeros(len(hits.relevant))
    values[hits.row[first]] = 1 / (hits.rank[first] + 1)
    return values


ACCURACY: dict[str, Callable[[Hits], Doubles]] = {
    metric.__name__: metric for metric in (ndcg, precision, recall, hit_rate, mrr)
}


def rmse(prediction: Floats, rating: Floats) -> float:
    """The root mean squared error of predicted ratings."""
    return float(np.sqrt(np.mean((prediction.astype(np.float64) - rating) ** 2)))
