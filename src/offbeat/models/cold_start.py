"""Items with attributes but no events yet borrow links from the items most like them."""

from collections.abc import Mapping

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of

_LENDERS = 5
# A borrowed link is a guess, so it counts for less than the links that it is made from.
TRUST = 0.5

#: From `Content.neighbours`: for each view of the items, the used ones most like each new one.
Neighbours = Mapping[str, Links]


def lenders(neighbours: Neighbours, trust: Mapping[str, float]) -> Links | None:
    """Each new item's few nearest neighbours, by their mean cosine over the views that it has.

    A view counts by its `trust`, or else by 1.
    """
    if not (views := list(neighbours.values())):
        return None
    weights = np.stack(
        [(np.diff(each.offsets) > 0) * trust.get(name, 1.0) for name, each in neighbours.items()], 1
    )
    item, view = np.nonzero(weights)
    shares = weights[item, view] / weights.sum(axis=1)[item]
    # Row i of this picks row i of each view, out of all views end to end.
    rows = (view * len(weights) + item).astype(np.int32)
    means = Links(offsets_of(np.count_nonzero(weights, axis=1)), rows, shares.astype(np.float32))
    return Links.empty(len(weights)).plus_product(means, Links.stack(views)).best(_LENDERS)


def loans(lenders: Links) -> Links:
    """The share of each lender's links that a new item gets."""
    return lenders._replace(weight=lenders.weight * np.float32(TRUST / _LENDERS))


def with_borrowed_links(hops: tuple[Links, ...], lenders: Links | None) -> tuple[Links, ...]:
    """The hops, where a new item has the mean of its lenders' links, both out and in."""
    if lenders is None or not hops:
        return hops
    lent = loans(lenders)
    hops = (hops[0].plus_product(lent, hops[0]), *hops[1:])
    return (*hops[:-1], hops[-1].plus_product(hops[-1], lent.transposed()))
