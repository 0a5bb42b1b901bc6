"""Equations 1, 3 and 4 of L'Huillier, Castagnos and Boyer (2014), as steps for any kernel.

NaN stands for "cannot be compared": a missing value never makes two items different.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.kernels.compile import kernel_step
from offbeat.kernels.types import Codes, Doubles, Floats, Longs

MISSING = -1


class Packed(NamedTuple):
    """Every item's attributes. They are numbered: numbers, labels, term lists, usage vector."""

    #: Items × numbers, each as a share of its range; NaN where missing.
    numbers: Floats
    #: Items × categories and booleans; `MISSING` where missing.
    labels: Codes
    #: Items × (sets + 1): where each term list, and the usage vector, starts in `members`.
    bounds: Longs
    #: The terms, or the items of a usage vector, ascending within each set.
    members: Codes
    #: Beside `members`: 1 for a term, or the entry of a unit vector.
    strengths: Floats
    #: How many of the sets are term lists.
    term_lists: int
    weights: Doubles


@kernel_step
def item_similarity(packed: Packed, left: int, right: int) -> float:
    """Equation 1: the weighted mean over the attributes that both items have; NaN without one."""
    sums = (0.0, 0.0)
    for attribute in range(len(packed.weights)):
        alike = attribute_similarity(packed, attribute, left, right)
        sums = add_known(sums, alike, packed.weights[attribute])
    return mean_of(sums)


@kernel_step
def add_known(sums: tuple[float, float], value: float, weight: float) -> tuple[float, float]:
    """The two sums of a weighted mean after one more value, unless that is NaN."""
    known = not math.isnan(value)
    return sums[0] + (weight * value if known else 0.0), sums[1] + (weight if known else 0.0)


@kernel_step
def mean_of(sums: tuple[float, float]) -> float:
    return sums[0] / sums[1]


@kernel_step
def attribute_similarity(packed: Packed, attribute: int, left: int, right: int) -> float:
    """How alike two items are in one attribute, from 0 to 1; NaN if either lacks it."""
    if attribute < packed.numbers.shape[1]:
        return number_similarity(packed.numbers[left, attribute], packed.numbers[right, attribute])
    column = attribute - packed.numbers.shape[1]
    if column < packed.labels.shape[1]:
        return label_similarity(packed.labels[left, column], packed.labels[right, column])
    return set_similarity(packed, column - packed.labels.shape[1], left, right)


@kernel_step
def number_similarity(left: float, right: float) -> float:
    """Equation 3, for values that are already divided by their range."""
    return _decay(10.0 * (left - right) * (left - right))


@kernel_step
def _decay(x: float) -> float:
    """exp(−x) to within 1e-7. Unlike the C library's, it compiles to vector instructions."""
    y = (40.0 if x > 40 else x) * (-1 / 32)
    return (1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120)))))) ** 32


@kernel_step
def label_similarity(left: int, right: int) -> float:
    """Equation 4 for lists of one."""
    return math.nan if min(left, right) == MISSING else 1.0 * (left == right)


@kernel_step
def set_similarity(packed: Packed, column: int, left: int, right: int) -> float:
    """Equation 4 for term lists, and the cosine for usage vectors."""
    here, here_end = packed.bounds[left, column], packed.bounds[left, column + 1]
    there, there_end = packed.bounds[right, column], packed.bounds[right, column + 1]
    shorter, shared = min(here_end - here, there_end - there), 0.0
    while here < here_end and there < there_end:
        one, other = packed.members[np.uint64(here)], packed.members[np.uint64(there)]
        if one == other:
            shared += packed.strengths[np.uint64(here)] * packed.strengths[np.uint64(there)]
        here += one <= other
        there += other <= one
    if shorter == 0:
        return math.nan
    return shared / shorter if column < packed.term_lists else min(shared, 1.0)
