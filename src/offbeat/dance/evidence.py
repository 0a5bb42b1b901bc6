"""What the learned detector knows of each event of a tile, before it weighs any candidate."""

import math

import numpy as np

from offbeat.dance.features import FEATURES
from offbeat.dance.learned import (
    COMPARABLE,
    DEPTH,
    RECENCY,
    RECENT,
    Learned,
    Work,
)
from offbeat.dance.out_of_fold import FOLLOWS, LAGS, OutOfFold, find
from offbeat.dance.relative_diversity import Tile
from offbeat.dance.usage import expectedness
from offbeat.kernels.compile import kernel_step, signed, unsigned
from offbeat.kernels.simd import count_bits, prefetch
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.similarity.equations import MISSING, Packed


@kernel_step
def load(
    packed: Packed,
    out_of_fold: OutOfFold,
    item: Codes,
    offsets: Longs,
    base: int,
    events: int,
    mask: int,
    by_slot: bool,
    tile: Tile,
    work: Work,
) -> None:
    """An event outside the sequences is blank, and has the position -1."""
    lags, blank, sequence = len(tile.alike), len(packed.numbers) - 1, signed(0)
    for event in range(-max(lags, RECENT), events):
        at = base + event
        inside = offsets[0] <= at < offsets[-1]
        code = item[at & mask] if inside else -1
        row = (at & mask if by_slot else min(code, blank)) if inside else blank
        if event >= -lags:
            tile.rows[lags + event] = row
        if event >= -RECENT:
            work.keys[0, RECENT + event] = code
            for label in range(packed.labels.shape[1]):
                work.keys[1 + label, RECENT + event] = packed.labels[row, label]
        if event < 0:
            continue
        if inside and at >= offsets[sequence + 1]:
            sequence = signed(np.searchsorted(offsets, at, "right")) - 1
        position = at - offsets[sequence] if inside else -1
        tile.position[event], work.owner[event] = position, sequence if inside else -1
        for lag in range(lags if position > 0 else 0):
            earlier = item[unsigned((at - min(lag + 1, position)) & mask)]
            work.apart[lag, -1, unsigned(event)] = code != earlier
    find(out_of_fold, item, base, mask, tile.position, tile.bits, tile.held[:events])


@kernel_step
def set_apart(tile: Tile, events: int, work: Work) -> None:
    """From `tile.alike`, once the pairs that span two sequences are blanked out."""
    lags, attributes, _ = tile.alike.shape
    nothing = np.float32(math.nan)
    for lag in range(lags):
        for attribute in range(attributes):
            for event in range(events):
                alike = tile.alike[lag, attribute, event] if tile.position[event] > lag else nothing
                tile.alike[lag, attribute, event] = alike
                # The square root spreads out low similarities, where differences matter most.
                work.apart[lag, attribute, event] = np.float32(1) - np.sqrt(alike)
        for event in range(events):
            other = work.apart[lag, attributes, event]
            work.apart[lag, attributes, event] = other if tile.position[event] > lag else nothing


@kernel_step
def fill_series(
    learned: Learned, out_of_fold: OutOfFold, tile: Tile, events: int, work: Work
) -> None:
    series, keys, attributes = work.series, work.keys, tile.alike.shape[1]
    for event in range(events):
        code = keys[0, RECENT + event]
        if tile.held[event] < 0 and 0 <= code < len(learned.edges):
            prefetch(learned.edges, code * FOLLOWS)
            first, last = learned.follows.offsets[code], learned.follows.offsets[code + 1]
            prefetch(learned.follows.item, (first + last) // 2)
            prefetch(learned.follows.weight, (first + last) // 2)
    for event in range(events):
        held, code = tile.held[event], keys[0, RECENT + event]
        known = 0 <= code < len(learned.edges)
        for column in range(FOLLOWS):
            usual = learned.edges[code, column] if known else 0
            series[column, event] = out_of_fold.values[held, column] if held >= 0 else usual
        for lag in range(1, LAGS - FOLLOWS + 1):
            series[FOLLOWS + lag - 1, event] = (
                math.nan
                if tile.position[event] < lag
                else out_of_fold.values[held, FOLLOWS + lag - 1]
                if held >= 0
                else expectedness(
                    learned.follows, learned.edges, keys[0, RECENT + event - lag], code
                )
            )
    for event in range(events):
        series[DEPTH, event] = 1 / (2 + min(tile.position[event], RECENT))
        series[COMPARABLE, event] = 0
    for attribute in range(attributes):
        for event in range(events):
            series[COMPARABLE, event] += not math.isnan(tile.alike[0, attribute, event])
    for key in range(len(keys)):
        _fill_recency(keys[key], tile.position, events, work.matches, series, RECENCY + 3 * key)


@kernel_step
def _fill_recency(
    keys: Codes, position: Longs, events: int, matches: Codes, series: Floats, row: int
) -> None:
    """`matches` gets a bit for each of the `RECENT` earlier events that has the same key."""
    for event in range(events):
        matches[event] = 0
    for lag in range(1, RECENT + 1):
        bit = np.int32(1 << (lag - 1))
        for event in range(events):
            same = keys[unsigned(RECENT + event)] == keys[unsigned(RECENT + event - lag)]
            matches[event] |= bit if same else np.int32(0)
    for event in range(events):
        reach = min(max(position[event], 0), RECENT) * (keys[RECENT + event] != MISSING)
        bits = matches[event] & ((1 << reach) - 1)
        series[row, event] = np.float32(8 * (bits != 0)) / np.float32(
            8 + count_bits(~bits & (bits - 1))
        )
        series[row + 1, event] = np.sqrt(np.float32(count_bits(bits) * (1 / RECENT)))
        series[row + 2, event] = np.sqrt(np.float32(count_bits(bits & ~(bits + 1)) * (1 / RECENT)))


@kernel_step
def read_series(learned: Learned, history: int, size: int, work: Work) -> None:
    first = FEATURES * work.apart.shape[1]
    for tap in range(len(learned.series)):
        row, shift = learned.series[tap], history + learned.distance[tap]
        for at in range(size):
            event = unsigned(at + shift)
            ours = work.owner[event] == work.owner[unsigned(at + history)]
            work.features[0, first + tap, at] = work.series[row, event] if ours else np.float32(0)
