"""How much of the catalogue the lists put to work. `popularity` counts each item's users."""

import math

import numpy as np

from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Codes, Doubles, Flags, Longs
from offbeat.metrics.hits import Hits

#: The shares of the items in use, most popular first, that are the head and the best-sellers.
HEAD = 0.2
BESTSELLERS = 0.01


def exposure(lists: Codes, items: int) -> Longs:
    """How many lists show each item of the catalogue."""
    if lists.size and lists.max() >= items:
        raise ValueError(f"the lists hold item {lists.max()} of a catalogue of {items}")
    shown = np.zeros(items, np.int64)
    _count(np.ascontiguousarray(lists, np.int32).ravel(), shown)
    return shown


def coverage(shown: Longs) -> int:
    """The number of distinct items shown."""
    return int(np.count_nonzero(shown))


def aggregate_diversity(hits: Hits) -> int:
    """Equation 6: the number of distinct items that were shown and right."""
    return coverage(np.bincount(hits.item))


def epc(hits: Hits, popularity: Longs) -> float:
    """Equations 7 and 8: the expected popularity complement of the hits; 0 without any."""
    if not len(hits.item):
        return 0.0
    complement = 1 - popularity[hits.item] / popularity.max(initial=1)
    return float(np.average(complement, weights=hits.discounts[hits.rank]))


def gini(shown: Longs) -> float:
    """0 if the whole catalogue is shown equally often; near 1 if one item takes every slot."""
    size = len(shown)
    spread = (np.sort(shown) * np.arange(1.0 - size, size, 2)).sum()
    return float(spread / (size * max(int(shown.sum()), 1)))


def long_tail(popularity: Longs) -> Flags:
    """Which items are outside the most popular fifth."""
    return popularity <= _popularity_cutoff(popularity, HEAD)


def long_tail_share(shown: Longs, popularity: Longs) -> float:
    """The share of filled slots that go to the long tail."""
    return float(shown[long_tail(popularity)].sum() / max(int(shown.sum()), 1))


def bestseller_share(shown: Longs, popularity: Longs) -> float:
    """The share of filled slots that go to the most popular 1% of items."""
    return float(
        shown[popularity > _popularity_cutoff(popularity, BESTSELLERS)].sum()
        / max(int(shown.sum()), 1)
    )


def exposure_curve(shown: Longs, popularity: Longs, shares: Doubles) -> Doubles:
    """For each of `shares` of the catalogue, most popular first: its share of the filled slots."""
    # Equally popular items are taken together, so the curve is straight across them.
    items = np.cumsum(np.bincount(popularity)[::-1])
    slots = np.cumsum(np.bincount(popularity, shown)[::-1])
    curve: Doubles = np.interp(shares * items[-1], np.r_[0, items], np.r_[0, slots])
    return curve / max(int(slots[-1]), 1)


def _popularity_cutoff(popularity: Longs, share: float) -> int:
    """The popularity that the top `share` of the items in use exceed. Ties fall below."""
    top = math.ceil(share * np.count_nonzero(popularity))
    return int(np.partition(popularity, -top - 1)[-top - 1]) if top < len(popularity) else 0


@kernel
def _count(slots: Codes, shown: Longs) -> None:
    for item in slots:
        if item >= 0:
            shown[item] += 1
