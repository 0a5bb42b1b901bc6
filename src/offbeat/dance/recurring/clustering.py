"""Spherical k-means (Dhillon and Modha 2001), started by merging, which also chooses k."""

import math

import numpy as np

from offbeat.dance.recurring.vectors import dense_product, product
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, kernel_step
from offbeat.kernels.grouping import group
from offbeat.kernels.types import Codes, Doubles, Floats

MOST_GROUPS = 5
#: Large groups whose centres have this cosine are one, however few groups there are. The centre of
#: a small group is noisy, so less will do: for a single context, this share less.
_SAME, _NOISE = 0.65, 0.35
#: A context with less of a cosine to the rest of its group is like no other.
_ALIKE = 0.1
#: Merging takes the cube of this, so a longer history is sampled.
_MOST_MERGED = 200
_ROUNDS = 3


def cluster(vectors: Links, weight: Floats) -> Codes:
    """Each unit vector's group, below `MOST_GROUPS`; -1 for one that is like no other."""
    if vectors.rows < 2:
        return np.full(vectors.rows, -1, np.int32)
    used, column = np.unique(vectors.item, return_inverse=True)
    vectors, columns = vectors._replace(item=column.astype(np.int32)), len(used)
    # Even steps would miss every other context, and these draws stay put as a history grows.
    sample = np.sort(np.random.default_rng(0).random(vectors.rows).argsort()[:_MOST_MERGED])
    some, label = vectors.take(sample), np.full(vectors.rows, -1, np.int32)
    cosines = dense_product(some, some.transposed(columns), len(sample))
    merged = _merge(cosines * np.outer(weight[sample], weight[sample]))
    label[sample] = np.unique(merged, return_inverse=True)[1]

    def to_sums(label: Codes) -> tuple[Doubles, Doubles]:
        """Vectors × groups: the dot product with each group's sum; and each sum's square."""
        sums = group_sums(vectors, weight, label, MOST_GROUPS, columns)
        dots = dense_product(vectors, sums.transposed(columns), MOST_GROUPS)
        within = (weight * dots[np.arange(len(label)), label])[label >= 0]
        return dots, np.bincount(label[label >= 0], within, MOST_GROUPS)

    dots, squares = to_sums(label)
    for _ in range(_ROUNDS):
        before, label = label, (dots / np.sqrt(squares + 1e-9)).argmax(axis=1).astype(np.int32)
        if (label == before).all():
            break
        dots, squares = to_sums(label)
    to_others = dots[np.arange(len(label)), label] - weight
    others = np.sqrt(np.maximum(squares[label] - 2 * weight * to_others - weight**2, 1e-2))
    label[to_others < _ALIKE * others] = -1
    label[np.bincount(label + 1)[label + 1] < 2] = -1
    return label


def group_sums(vectors: Links, weight: Floats, label: Codes, groups: int, columns: int) -> Links:
    """The weighted sum of each group's vectors."""
    offsets, members = group(label, groups)
    return product(Links(offsets, members, weight[members]), vectors, columns)


@kernel
def _merge(dots: Doubles) -> Codes:
    """Merge the two groups that lose the least length by it, again and again.

    `dots` are the products of weighted vectors, and become those of the groups' sums. A group is
    numbered by its first member.
    """
    size = len(dots)
    label, losses = np.arange(size, dtype=np.int32), np.empty((size, size))
    members = np.ones(size)
    for one in range(size):
        for other in range(one):
            losses[one, other] = _loss(dots, one, other)
    for groups in range(size, 1, -1):
        least, kept, gone = math.inf, 0, 0
        for one in range(size):
            for other in range(one if label[one] == one else 0):
                if losses[one, other] < least and (
                    groups > MOST_GROUPS or _same(dots, members, one, other)
                ):
                    least, kept, gone = losses[one, other], other, one
        if least == math.inf:
            break
        members[kept] += members[gone]
        for each in range(size):
            dots[kept, each] += dots[gone, each]
        for each in range(size):
            dots[each, kept] += dots[each, gone]
            label[each] = kept if label[each] == gone else label[each]
        for each in range(size):
            losses[each, gone] = math.inf
            if label[each] == each:
                losses[max(each, kept), min(each, kept)] = _loss(dots, each, kept)
    return label


@kernel_step
def _same(dots: Doubles, members: Doubles, one: int, other: int) -> bool:
    least = _SAME * (1 - _NOISE / math.sqrt(min(members[one], members[other])))
    return bool(dots[one, other] >= least * math.sqrt(dots[one, one] * dots[other, other]))


@kernel_step
def _loss(dots: Doubles, one: int, other: int) -> float:
    """|a| + |b| − |a + b|: what merging takes from the objective of spherical k-means."""
    a, b = dots[one, one], dots[other, other]
    return math.sqrt(a) + math.sqrt(b) - math.sqrt(a + b + 2 * dots[one, other])
