"""Items with attributes but no events yet borrow links from the items most like them."""

import numpy as np

from offbeat.arrays import Flags
from offbeat.data.catalog import Catalog
from offbeat.data.grouping import offsets_of, row_of_each, spans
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
    hops = (_with_rows_of(hops[0], donors), *hops[1:])
    return (*hops[:-1], _with_rows_of(hops[-1].transposed(), donors).transposed())


def _with_rows_of(links: Links, donors: Links) -> Links:
    offsets, entries = spans(links.offsets, donors.item)
    donor = row_of_each(offsets)
    weight = links.weight[entries] * donors.weight[donor] * (_TRUST / _DONORS)
    pair = row_of_each(donors.offsets)[donor].astype(np.int64) * links.rows + links.item[entries]
    pairs, position = np.unique(pair, return_inverse=True)
    row, item = np.divmod(pairs, links.rows)
    place = links.offsets[row + 1]
    return Links(
        links.offsets + offsets_of(np.bincount(row, minlength=links.rows)),
        np.insert(links.item, place, item),
        np.insert(links.weight, place, np.bincount(position, weight, len(pairs))),
    )
