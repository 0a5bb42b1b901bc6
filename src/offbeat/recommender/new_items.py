"""Items with attributes but no events yet borrow links from the items most like them."""

import numpy as np

from offbeat.arrays import Flags
from offbeat.data.catalog import Catalog
from offbeat.data.grouping import offsets_of
from offbeat.data.links import Links
from offbeat.similarity import Similarity

_DONORS = 5
# A borrowed link is a guess, so it counts for less than the links that it is made from.
_TRUST = 0.5


def find_donors(catalog: Catalog | None, new: Flags) -> Links | None:
    """For each `new` item, the used items whose attributes are most like its own."""
    if catalog is None or not new.any() or set(catalog.kinds.values()) <= {"text"}:
        return None
    nearest = Similarity.of(catalog).nearest(np.flatnonzero(new), np.flatnonzero(~new), _DONORS)
    lengths = np.zeros(len(new), np.int64)
    lengths[new] = np.diff(nearest.offsets)
    return nearest._replace(offsets=offsets_of(lengths))


def borrow(hops: tuple[Links, ...], donors: Links | None) -> tuple[Links, ...]:
    """The hops, with a new item scored as the mean of its donors, and leading where they lead."""
    if donors is None or not hops:
        return hops
    loans = donors._replace(weight=donors.weight * np.float32(_TRUST / _DONORS))
    hops = (hops[0].plus_product(loans, hops[0]), *hops[1:])
    return (*hops[:-1], hops[-1].plus_product(hops[-1], loans.transposed()))
