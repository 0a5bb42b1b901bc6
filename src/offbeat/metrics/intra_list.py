"""How unlike one another the items of one list are."""

from collections.abc import Callable

import numpy as np

from offbeat.kernels.types import Codes, Doubles, Floats

#: How alike each pair of items is, from 0 to 1; NaN where they cannot be compared.
PairSimilarity = Callable[[Codes, Codes], Floats | Doubles]

_MOST_PAIRS = 500_000


def intra_list_diversity(lists: Codes, similarity: PairSimilarity) -> float:
    """The mean over lists of 1 - similarity between their items; NaN if no pair can be compared.

    Past half a million pairs it is taken on a seeded sample of the lists.
    """
    first, second = np.triu_indices(lists.shape[1], 1)
    most = max(_MOST_PAIRS // max(len(first), 1), 1)
    if len(lists) > most:
        lists = lists[np.random.default_rng(0).choice(len(lists), most, replace=False)]
    left, right = lists[:, first], lists[:, second]
    filled = (left >= 0) & (right >= 0)
    distance = np.full(left.shape, np.nan)
    distance[filled] = 1 - similarity(left[filled], right[filled])
    comparable = distance[~np.isnan(distance).all(axis=1)]
    return float(np.nanmean(comparable, axis=1).mean()) if len(comparable) else np.nan
