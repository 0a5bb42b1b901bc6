"""Relative diversity, for a few consecutive events at a time.

Every innermost loop runs over those events, so that it compiles to vector instructions.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.dance.out_of_fold import LAGS, OutOfFold
from offbeat.kernels.compile import kernel_step, unsigned, unsigned_code
from offbeat.kernels.types import Codes, Doubles, Floats, Longs
from offbeat.similarity.equations import (
    Packed,
    add_known,
    attribute_similarity,
    mean_of,
    number_similarity,
)

_PAIR, _HISTORY = 0, 2


class Tile(NamedTuple):
    """Scratch arrays for a run of consecutive events that are compared together."""

    #: Lags × attributes × events: how alike each event's item is to each one before it.
    alike: Floats
    #: Each event's row of `OutOfFold`, or -1.
    held: Longs
    #: Each event's place in its sequence.
    position: Longs
    #: For the earlier items and then the events' own: the row of `Packed`, and the value of the
    #: numeric attribute that is being compared.
    rows: Codes
    numbers: Floats
    #: Per event: numerator and denominator of the mean over attributes, then over the history.
    sums: Doubles

    @classmethod
    def of(cls, lags: int, attributes: int, events: int) -> Tile:
        return cls(
            np.zeros((lags, attributes, events), np.float32),
            np.zeros(events, np.int64),
            np.zeros(events, np.int64),
            np.zeros(lags + events, np.int32),
            np.zeros(lags + events, np.float32),
            np.zeros((4, events)),
        )


@kernel_step
def compare(
    packed: Packed, out_of_fold: OutOfFold, tile: Tile, spread: Floats, lags: int, size: int
) -> None:
    """Fill `tile.alike` for `size` events, from its `rows` and `held`.

    `spread` has a zero for each item that a usage vector may hold.
    """
    for attribute in range(packed.numbers.shape[1]):
        for place in range(lags + size):
            tile.numbers[place] = packed.numbers[tile.rows[place], attribute]
        for lag in range(lags):
            own, earlier = tile.numbers[lags : lags + size], tile.numbers[lags - lag - 1 :]
            _compare_numbers(own, earlier, tile.alike[lag, attribute])
    has_usage = packed.bounds.shape[1] - 1 > packed.term_lists
    for attribute in range(packed.numbers.shape[1], len(packed.weights) - has_usage):
        for lag in range(lags):
            for event in range(size):
                left, right = tile.rows[lags + event], tile.rows[lags + event - lag - 1]
                alike = attribute_similarity(packed, attribute, left, right)
                tile.alike[lag, attribute, event] = alike
    for event in range(size * has_usage):
        if tile.held[event] < 0:
            _compare_usage(packed, tile, spread, lags, event)
        else:
            for lag in range(lags):
                tile.alike[lag, -1, event] = out_of_fold.values[tile.held[event], LAGS + lag]


@kernel_step
def _compare_usage(packed: Packed, tile: Tile, spread: Floats, lags: int, event: int) -> None:
    """`set_similarity` with each earlier item. Spreading one vector out spares as many merges."""
    members, strengths, column = packed.members, packed.strengths, packed.term_lists
    own = tile.rows[lags + event]
    first, last = unsigned(packed.bounds[own, column]), unsigned(packed.bounds[own, column + 1])
    for entry in range(first, last):
        spread[unsigned_code(members[entry])] = strengths[entry]
    for lag in range(lags):
        other, cosine = tile.rows[lags + event - lag - 1], np.float32(0)
        start, stop = packed.bounds[other, column], packed.bounds[other, column + 1]
        for entry in range(unsigned(start), unsigned(stop)):
            cosine += spread[unsigned_code(members[entry])] * strengths[entry]
        known = first < last and start < stop
        tile.alike[lag, -1, event] = min(float(cosine), 1.0) if known else math.nan
    for entry in range(first, last):
        spread[unsigned_code(members[entry])] = 0


@kernel_step
def _compare_numbers(own: Floats, earlier: Floats, alike: Floats) -> None:
    for event in range(len(own)):
        alike[event] = number_similarity(own[event], earlier[event])


@kernel_step
def relative_diversity(
    weights: Doubles, tile: Tile, history: int, size: int, attributes: tuple[int, int]
) -> None:
    """Equation 2, over a range of the attributes. `diversity_of` reads the result."""
    sums = tile.sums
    for event in range(size):
        sums[_HISTORY, event] = sums[_HISTORY + 1, event] = 0
    for lag in range(history):
        for event in range(size):
            sums[_PAIR, event] = sums[_PAIR + 1, event] = 0
        for attribute in range(attributes[0], attributes[1]):
            weight = weights[attribute]
            for event in range(size):
                _add(sums, _PAIR, event, tile.alike[lag, attribute, event], weight)
        for event in range(size):
            _add(sums, _HISTORY, event, 1 - _mean(sums, _PAIR, event), 1.0)


@kernel_step
def diversity_of(tile: Tile, event: int) -> float:
    """A sequence's first item gets 0."""
    return _mean(tile.sums, _HISTORY, event) if tile.position[event] else 0.0


@kernel_step
def _add(sums: Doubles, mean: int, event: int, value: float, weight: float) -> None:
    before = sums[mean, event], sums[mean + 1, event]
    sums[mean, event], sums[mean + 1, event] = add_known(before, value, weight)


@kernel_step
def _mean(sums: Doubles, mean: int, event: int) -> float:
    return mean_of((sums[mean, event], sums[mean + 1, event]))
