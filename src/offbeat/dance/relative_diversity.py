"""Relative diversity, for a few consecutive events at a time.

Every innermost loop runs over those events, so that it compiles to vector instructions.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.dance.out_of_fold import LAGS, OutOfFold
from offbeat.kernels.compile import kernel_step, unsigned, unsigned_code
from offbeat.kernels.simd import count_bits
from offbeat.kernels.types import Codes, Doubles, Floats, Longs
from offbeat.similarity.equations import (
    Packed,
    add_known,
    label_similarity,
    mean_of,
    number_similarity,
    set_similarity,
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
    #: For the earlier items and then the events' own: the row of `Packed`, and what is needed of
    #: the attribute that is being compared.
    rows: Codes
    numbers: Floats
    labels: Codes
    bits: Longs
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
            np.zeros(lags + events, np.int32),
            np.zeros(lags + events, np.int64),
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
    has_usage, attribute = packed.bounds.shape[1] - 1 > packed.term_lists, packed.numbers.shape[1]
    for column in range(packed.labels.shape[1]):
        for place in range(lags + size):
            tile.labels[place] = packed.labels[tile.rows[place], column]
        for lag in range(lags):
            for event in range(size):
                pair = (
                    tile.labels[unsigned(lags + event)],
                    tile.labels[unsigned(lags + event - lag - 1)],
                )
                tile.alike[lag, attribute + column, event] = label_similarity(*pair)
    for column in range(packed.term_lists):
        _compare_terms(packed, tile, column, lags, size)
    for event in range(size * has_usage):
        if tile.held[event] < 0:
            compare_usage(packed, tile, spread, lags, event)
        else:
            for lag in range(lags):
                tile.alike[lag, -1, event] = out_of_fold.values[tile.held[event], LAGS + lag]


@kernel_step
def _compare_terms(packed: Packed, tile: Tile, column: int, lags: int, size: int) -> None:
    """`set_similarity`. A bit for each term settles most pairs, and spares merging their lists."""
    attribute = packed.numbers.shape[1] + packed.labels.shape[1] + column
    bits, lengths, highest = tile.bits, tile.labels, 0
    for place in range(lags + size):
        first, last = (
            packed.bounds[tile.rows[place], column],
            packed.bounds[tile.rows[place], column + 1],
        )
        bits[place], lengths[place] = 0, last - first
        for entry in range(first, last):
            bits[place] |= 1 << (packed.members[entry] & 63)
            highest = max(highest, packed.members[entry])
    for lag in range(lags):
        for event in range(size):
            own, other = unsigned(lags + event), unsigned(lags + event - lag - 1)
            shared, shorter = count_bits(bits[own] & bits[other]), min(lengths[own], lengths[other])
            tile.alike[lag, attribute, event] = np.float32(shared) / np.float32(shorter)
        for event in range(size if highest > 63 else 0):  # then terms share bits
            if tile.alike[lag, attribute, event] > 0:
                rows = tile.rows[lags + event], tile.rows[lags + event - lag - 1]
                tile.alike[lag, attribute, event] = set_similarity(packed, column, *rows)


@kernel_step
def compare_usage(packed: Packed, tile: Tile, spread: Floats, lags: int, event: int) -> None:
    """`set_similarity` with each earlier item. Spreading one vector out spares as many merges."""
    members, strengths, column = packed.members, packed.strengths, packed.term_lists
    own = tile.rows[lags + event]
    first, last = unsigned(packed.bounds[own, column]), unsigned(packed.bounds[own, column + 1])
    for entry in range(first, last):
        spread[unsigned_code(members[entry])] = strengths[entry]
    for lag in range(lags):
        other = tile.rows[lags + event - lag - 1]
        start, stop = packed.bounds[other, column], packed.bounds[other, column + 1]
        # Four sums, as each addition has to wait for the one before it.
        a = b = c = d = np.float32(0)
        for four in range((stop - start) >> 2):
            entry = start + 4 * four
            a += _product(packed, spread, entry)
            b += _product(packed, spread, entry + 1)
            c += _product(packed, spread, entry + 2)
            d += _product(packed, spread, entry + 3)
        for entry in range(stop - ((stop - start) & 3), stop):
            a += _product(packed, spread, entry)
        cosine = a + b + c + d
        known = first < last and start < stop
        tile.alike[lag, -1, event] = min(float(cosine), 1.0) if known else math.nan
    for entry in range(first, last):
        spread[unsigned_code(members[entry])] = 0


@kernel_step
def _product(packed: Packed, spread: Floats, entry: int) -> np.float32:
    at = unsigned(entry)
    return np.float32(spread[unsigned_code(packed.members[at])] * packed.strengths[at])


@kernel_step
def _compare_numbers(own: Floats, earlier: Floats, alike: Floats) -> None:
    for event in range(len(own)):
        alike[event] = number_similarity(own[event], earlier[event])


@kernel_step
def relative_diversity(weights: Doubles, tile: Tile, history: int, size: int) -> None:
    """Equation 2. `diversity_of` reads the result."""
    sums = tile.sums
    for event in range(size):
        sums[_HISTORY, event] = sums[_HISTORY + 1, event] = 0
    for lag in range(history):
        for event in range(size):
            sums[_PAIR, event] = sums[_PAIR + 1, event] = 0
        for attribute in range(len(weights)):
            weight = weights[attribute]
            for event in range(size):
                _add(sums, _PAIR, event, tile.alike[lag, attribute, event], weight)
        for event in range(size):
            _add(sums, _HISTORY, event, 1 - _mean(sums, _PAIR, event), 1.0)


@kernel_step
def attribute_diversity(tile: Tile, history: int, size: int, attribute: int) -> None:
    """The same for one attribute alone."""
    sums = tile.sums
    for event in range(size):
        sums[_HISTORY, event] = sums[_HISTORY + 1, event] = 0
    for lag in range(history):
        for event in range(size):
            _add(sums, _HISTORY, event, 1.0 - tile.alike[lag, attribute, event], 1.0)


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
