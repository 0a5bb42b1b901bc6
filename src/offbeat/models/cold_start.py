"""Items with attributes but no events yet borrow links from the items most like them."""

import numpy as np

from offbeat.data.catalog import Catalog
from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Flags, Floats
from offbeat.models.base import Scorer
from offbeat.similarity import Similarity

_NEIGHBOURS = 5
# A borrowed link is a guess, so it counts for less than the links that it is made from.
_TRUST = 0.5


def content_neighbours(catalog: Catalog | None, new: Flags) -> Links | None:
    """For each `new` item, the used items whose attributes are most like its own."""
    if catalog is None or not new.any() or set(catalog.kinds.values()) <= {"text"}:
        return None
    nearest = Similarity.of(catalog).nearest(np.flatnonzero(new), np.flatnonzero(~new), _NEIGHBOURS)
    lengths = np.zeros(len(new), np.int64)
    lengths[new] = np.diff(nearest.offsets)
    return nearest._replace(offsets=offsets_of(lengths))


def with_borrowed_links(hops: tuple[Links, ...], neighbours: Links | None) -> tuple[Links, ...]:
    """The hops, where a new item has the mean of its neighbours' links, both out and in."""
    if neighbours is None or not hops:
        return hops
    loans = neighbours._replace(weight=neighbours.weight * np.float32(_TRUST / _NEIGHBOURS))
    hops = (hops[0].plus_product(loans, hops[0]), *hops[1:])
    return (*hops[:-1], hops[-1].plus_product(hops[-1], loans.transposed()))


def similar_items(scorer: Scorer, neighbours: Links | None, item: int, items: int) -> Floats:
    """How alike each of all `items` is to `item`; NaN where nothing links them."""
    alike = np.full(items, np.nan, np.float32)
    others, scores = scorer.similar(item)
    alike[others] = scores
    for neighbour, likeness in zip(*neighbours.row(item), strict=True) if neighbours else ():
        others, scores = scorer.similar(int(neighbour))
        alike[others] = np.fmax(alike[others], _TRUST * likeness * np.minimum(scores, 1))
        alike[neighbour] = likeness
    return np.where(alike > 0, alike, np.nan)
