"""Comparing each candidate with its history, for the signals that need a loop."""

import threading

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, unsigned, unsigned_code, vector_kernel
from offbeat.kernels.simd import add_scaled, dot, prefetch
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.models.blend.factors import RANK
from offbeat.models.blend.recency import EVENTS_SINCE, FAINTEST
lazy from offbeat.models.blend.signals import Evidence

#: DANCE's history size.
_COMPARED = 3
_NO_GROUPS = np.empty(0, np.int32)
_local = threading.local()


def shared_entries(
    evidence: Evidence,
    vectors: Links,
    group_of: Codes | None,
    columns: tuple[int, ...],
    scale: float,
    of_history: Links | None = None,
) -> Floats:
    """`scale` × the dot product of a candidate's sparse vector with the sum of its history's.

    There is a result for each of `columns` of the history's weights, and for each group of
    dimensions if `group_of` gives them groups. `of_history` gives the history other vectors.
    """
    _, profiles, recency, (item, _, _) = evidence
    group_of = _NO_GROUPS if group_of is None else group_of
    dimensions, groups = len(group_of) or vectors.rows, group_of[-1] + 1 if len(group_of) else 1
    if len(getattr(_local, "sums", ())) < dimensions:
        _local.sums = np.zeros(dimensions, np.float32)
    shared = np.zeros((len(item), groups * len(columns), item.shape[1]), np.float32)
    own = profiles.offsets, profiles.item, recency.weights
    both = vectors[:], (of_history or vectors)[:]
    _shared_entries(both, group_of, own, np.array(columns), scale, item, _local.sums, shared)
    return shared


def cosines(evidence: Evidence, factors: Floats, columns: tuple[int, ...]) -> Floats:
    """The cosine of a candidate's factors with the history's, summed by each column of weights."""
    _, profiles, recency, (item, _, _) = evidence
    found = np.empty((len(item), len(columns), item.shape[1]), np.float32)
    _cosines(
        factors, (profiles.offsets, profiles.item, recency.weights), np.array(columns), item, found
    )
    return found


def diversities(evidence: Evidence, factors: Floats) -> Floats:
    """The mean dissimilarity to the three items before: of the candidate, and of the last two."""
    _, profiles, recency, (item, _, _) = evidence
    found = np.empty((len(item), 3, item.shape[1]), np.float32)
    _diversities(factors, profiles.offsets, profiles.item, recency.uses, item, found)
    return found


@vector_kernel
def cosines_with(sums: Floats, units: Floats, item: Codes) -> Floats:
    """Lists × columns × candidates, from `sums` (lists × columns × any length) and unit vectors."""
    found = np.empty((len(item), sums.shape[1], item.shape[1]), np.float32)
    for row in range(len(item)):
        for column in range(sums.shape[1]):
            total = sums[row, column]
            scale = np.float32(1 / (np.sqrt((total * total).sum()) + 1e-9))
            for place in range(item.shape[1]):
                unit, product = units[max(item[row, place], 0)], np.float32(0)
                for axis in range(len(unit)):
                    product += total[axis] * unit[axis]
                found[row, column, place] = scale * product
    return found


@kernel
def _shared_entries(
    vectors: tuple[tuple[Longs, Codes, Floats], tuple[Longs, Codes, Floats]],
    group_of: Codes,
    own: tuple[Longs, Codes, Floats],
    columns: Longs,
    scale: float,
    item: Codes,
    sums: Floats,
    shared: Floats,
) -> None:
    """`sums` has an entry for each dimension, and comes and leaves as zeros."""
    (starts, dimension, value), (own_starts, own_dimension, own_value) = vectors
    offsets, owned, weights = own
    for row in range(len(item)):
        for place in range(item.shape[1]):
            start = starts[max(item[row, place], 0)]
            prefetch(dimension, start), prefetch(value, start)
        for lane, column in enumerate(columns):
            least = np.float32(0)
            for at in range(offsets[row], offsets[row + 1]):
                least = max(least, FAINTEST * weights[at, column])
            for at in range(offsets[row], offsets[row + 1]):
                if weights[at, column] > least:
                    weight = np.float32(scale) * weights[at, column]
                    for entry in range(
                        unsigned(own_starts[owned[at]]), unsigned(own_starts[owned[at] + 1])
                    ):
                        sums[unsigned_code(own_dimension[entry])] += weight * own_value[entry]
            for place in range(item.shape[1]):
                each, total = max(item[row, place], 0), np.float32(0)
                for entry in range(unsigned(starts[each]), unsigned(starts[each + 1])):
                    product = sums[unsigned_code(dimension[entry])] * value[entry]
                    if len(group_of):
                        shared[row, group_of[dimension[entry]] * len(columns) + lane, place] += (
                            product
                        )
                    else:
                        total += product
                shared[row, lane, place] += total
            for at in range(offsets[row], offsets[row + 1]):
                if weights[at, column] > least:
                    for entry in range(
                        unsigned(own_starts[owned[at]]), unsigned(own_starts[owned[at] + 1])
                    ):
                        sums[unsigned_code(own_dimension[entry])] = 0


@kernel
def _cosines(
    factors: Floats, own: tuple[Longs, Codes, Floats], columns: Longs, item: Codes, found: Floats
) -> None:
    offsets, owned, weights = own
    sums = np.empty((len(columns), RANK), np.float32)
    for row in range(len(item)):
        for place in range(item.shape[1]):
            for line in range(0, RANK, 16):
                prefetch(factors, item[row, place] * np.int64(RANK) + line)
        for lane in range(len(columns)):
            mean = lane * RANK
            for factor in range(RANK):
                sums[lane, factor] = 0
            for at in range(offsets[row], offsets[row + 1]):
                weight = weights[at, columns[lane]]
                if weight > 1e-3:
                    add_scaled(sums, mean, factors, owned[at] * np.int64(RANK), weight, RANK)
            scale = np.float32(1 / (np.sqrt(dot(sums, mean, sums, mean, RANK)) + 1e-9))
            for place in range(item.shape[1]):
                start = max(item[row, place], 0) * np.int64(RANK)
                found[row, lane, place] = scale * dot(sums, mean, factors, start, RANK)


@kernel
def _diversities(
    factors: Floats, offsets: Longs, owned: Codes, uses: Floats, item: Codes, found: Floats
) -> None:
    """Items go by their last use, and equally late ones by code."""
    latest, mean = np.empty(_COMPARED + 2, np.int64), np.empty(RANK, np.float32)
    for row in range(len(item)):
        known, since, entry = min(len(latest), offsets[row + 1] - offsets[row]), -1.0, 0
        for place in range(known):
            before, since, entry = (since, entry), np.inf, 0
            for at in range(offsets[row], offsets[row + 1]):
                if uses[at, EVENTS_SINCE] < since and (uses[at, EVENTS_SINCE], at) > before:
                    since, entry = uses[at, EVENTS_SINCE], at
            latest[place] = owned[entry] * np.int64(RANK)
        for back in range(3):
            for factor in range(RANK):
                mean[factor] = 0
            compared = range(back, min(back + _COMPARED, known))
            for place in compared:
                add_scaled(mean, 0, factors, latest[place], 1 / len(compared), RANK)
            own = (
                dot(mean, 0, factors, latest[back - 1], RANK)
                if 0 < back <= known
                else np.float32(0)
            )
            for place in range(item.shape[1]):
                start = max(item[row, place], 0) * np.int64(RANK)
                found[row, back, place] = 1 - (own if back else dot(mean, 0, factors, start, RANK))
