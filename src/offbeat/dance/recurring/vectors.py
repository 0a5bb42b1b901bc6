"""Items and contexts as sparse unit vectors, whose cosine says how alike two are."""

from collections.abc import Iterable, Sequence

import numpy as np

from offbeat.dance.traits import Traits
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import group, offsets_of, row_of_each
from offbeat.kernels.types import Codes, Doubles, Floats, Longs

#: The length of each part of an item's vector, if what it holds is rare.
_TRAIT_WEIGHTS = {"value": 1.0, "title word": 1.0, "quality": 0.25}
_USAGE_WEIGHT, _IDENTITY_WEIGHT = 0.7, 0.2
#: A column counts in full if no more than this share of the items have it. A column of usage
#: vectors must be rarer: in a log of few users, a few items go with everything.
_RARE_TRAIT, _RARE_USAGE = 0.05, 0.005


def item_vectors(items: int, traits: Iterable[Traits], usage: Sequence[Links]) -> Links:
    """A row for each item: its traits, the rarer the heavier; what it is used with; and itself."""
    parts = [_weighted(Links.identity(items), _IDENTITY_WEIGHT, _RARE_TRAIT)]
    parts += [_weighted(each, _USAGE_WEIGHT / len(usage) ** 0.5, _RARE_USAGE) for each in usage]
    for each in traits:
        offsets, word, _ = each.of_items
        words = Links(offsets, word, np.ones(len(word), np.float32)).normalized()
        parts.append(_weighted(words, _TRAIT_WEIGHTS[each.kind], _RARE_TRAIT))
    firsts = offsets_of(np.array([part.item.max(initial=0) + 1 for part in parts])).tolist()
    offsets, order = group(np.concatenate([row_of_each(part.offsets) for part in parts]), items)
    column = np.concatenate([part.item + first for part, first in zip(parts, firsts, strict=False)])
    weight = np.concatenate([part.weight for part in parts])
    return Links(offsets, column[order].astype(np.int32), weight[order]).normalized()


def context_vectors(items: Links, columns: int, context: Longs, item: Codes) -> Links:
    """The sum of each context's items, in which one on repeat counts by the root of its plays."""
    pairs, plays = np.unique(context * items.rows + item, return_counts=True)
    holder, held = np.divmod(pairs, items.rows)
    weight = np.sqrt(plays, dtype=np.float32)
    holdings = Links(offsets_of(np.bincount(holder)), held.astype(np.int32), weight)
    return product(holdings, items, columns).normalized()


def product(left: Links, right: Links, columns: int) -> Links:
    """`left` × `right`, which has so many `columns`."""
    reach = offsets_of(np.diff(right.offsets)[left.item])[left.offsets]
    room = np.minimum(np.diff(reach), columns).sum()
    offsets = np.zeros(left.rows + 1, np.int64)
    item, weight = np.empty(room, np.int32), np.empty(room, np.float32)
    _product(left, right, np.zeros(columns, np.int64), offsets, item, weight)
    return Links(offsets, item[: offsets[-1]], weight[: offsets[-1]])


def dense_product(left: Links, right: Links, columns: int) -> Doubles:
    """The same, as an array."""
    sums = np.zeros((left.rows, columns))
    _dense_product(left, right, sums)
    return sums


def _weighted(vectors: Links, factor: float, rare: float) -> Links:
    """Times `factor`, and less for a column that more than a share `rare` of the rows have."""
    share = np.bincount(vectors.item)[vectors.item] / (vectors.rows + 1)
    weight = factor * vectors.weight * np.minimum(np.log(share) / np.log(rare), 1)
    return vectors._replace(weight=weight.astype(np.float32))


@kernel
def _product(
    left: Links, right: Links, place: Longs, offsets: Longs, item: Codes, weight: Floats
) -> None:
    """`place` comes as zeros, and holds one more than where each column was last written."""
    filled = 0
    for row in range(len(offsets) - 1):
        for link in range(left.offsets[row], left.offsets[row + 1]):
            for at in range(right.offsets[left.item[link]], right.offsets[left.item[link] + 1]):
                column = right.item[at]
                if place[column] <= offsets[row]:
                    item[filled], weight[filled] = column, 0
                    place[column] = filled = filled + 1
                weight[place[column] - 1] += left.weight[link] * right.weight[at]
        offsets[row + 1] = filled


@kernel
def _dense_product(left: Links, right: Links, sums: Doubles) -> None:
    for row in range(len(sums)):
        for link in range(left.offsets[row], left.offsets[row + 1]):
            for at in range(right.offsets[left.item[link]], right.offsets[left.item[link] + 1]):
                sums[row, right.item[at]] += left.weight[link] * right.weight[at]
