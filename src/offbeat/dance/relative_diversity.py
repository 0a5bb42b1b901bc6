"""Relative diversity, for a few consecutive events at a time.

Every innermost loop runs over those events, so that it compiles to vector instructions.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.dance.out_of_fold import LAGS, OutOfFold
from offbeat.kernels.compile import kernel_step, unsigned
from offbeat.kernels.simd import add_scaled, count_bits, prefetch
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
#: So many floats fill a vector register.
LANES = 8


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
    #: Running sums for `compare_usage`.
    lanes: Floats

    @classmethod
    def of(cls, lags: int, attributes: int, events: int) -> Tile:
        return cls(
            np.zeros((lags, attributes, events), np.float32),
            np.full(events, -1, np.int64),
            np.zeros(events, np.int64),
            np.zeros(lags + events, np.int32),
            np.zeros(lags + events, np.float32),
            np.zeros(lags + events, np.int32),
            np.zeros(lags + events, np.int64),
            np.zeros((4, events)),
            np.zeros((4, LANES), np.float32),
        )


@kernel_step
def compare(
    packed: Packed, out_of_fold: OutOfFold, tile: Tile, spread: Floats, lags: int, size: int
) -> None:
    """Fill `tile.alike` for `size` events, from its `rows` and `held`.

    `spread` has `LANES` zeros for each item that a usage vector may hold.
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
    if has_usage:
        compare_usage(packed, tile, spread, lags, size)
    for event in range(size * has_usage):
        if tile.held[event] >= 0:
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
def compare_usage(packed: Packed, tile: Tile, spread: Floats, lags: int, size: int) -> None:
    """`set_similarity` with each earlier item, for the events that are not held.

    The vectors of `LANES` events are spread out side by side, so that one pass over an earlier
    vector compares it with them all.
    """
    bounds, column = packed.bounds, packed.term_lists
    for place in range(lags + size):
        prefetch(packed.members, bounds[tile.rows[place], column])
        prefetch(packed.strengths, bounds[tile.rows[place], column])
    for first in range(0, size, LANES):
        stop = min(first + LANES, size)
        if not _spread_out(packed, tile, spread, lags, first, stop, np.float32(1)):
            continue
        for place in range(first, lags + stop - 1):
            start, end = bounds[tile.rows[place], column], bounds[tile.rows[place], column + 1]
            _multiply(packed, spread, start, end, tile.lanes)
            for event in range(max(first, place - lags + 1), min(stop, place + 1)):
                cosine = tile.lanes[0, unsigned(event - first)]
                known = tile.labels[unsigned(event)] > 0 and start < end
                alike = min(cosine, np.float32(1)) if known else np.float32(math.nan)
                tile.alike[unsigned(lags + event - place - 1), -1, unsigned(event)] = alike
        _spread_out(packed, tile, spread, lags, first, stop, np.float32(0))


@kernel_step
def _spread_out(
    packed: Packed, tile: Tile, spread: Floats, lags: int, first: int, stop: int, scale: np.float32
) -> bool:
    """Write the events' vectors times `scale`, and their lengths to `tile.labels`.

    Returns whether any of the events is not held.
    """
    wanted, column = False, packed.term_lists
    for event in range(first, stop):
        if tile.held[event] < 0:
            row, wanted = tile.rows[lags + event], True
            start, end = packed.bounds[row, column], packed.bounds[row, column + 1]
            tile.labels[event] = end - start
            for entry in range(unsigned(start), unsigned(end)):
                slot = unsigned(packed.members[entry] * LANES + event - first)
                spread[slot] = scale * packed.strengths[entry]
    return wanted


@kernel_step
def _multiply(packed: Packed, spread: Floats, start: int, end: int, sums: Floats) -> None:
    """The first row of `sums` gets one vector's product with each that is spread out."""
    for row in range(4):
        for lane in range(LANES):
            sums[row, lane] = 0
    # Four sums, as each addition has to wait for the one before it.
    fours = (end - start) & ~3
    for step in range(end - start):
        entry, row = unsigned(start + step), (step & 3) * (step < fours)
        slot = packed.members[entry] * LANES
        add_scaled(sums, row * LANES, spread, slot, packed.strengths[entry], LANES)
    for row in range(1, 4):
        add_scaled(sums, 0, sums, row * LANES, np.float32(1), LANES)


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
