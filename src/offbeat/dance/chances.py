"""The learned detector's kernel: the chance that a session starts at each event.

It takes a tile of consecutive events at a time, of one sequence or of many, and keeps nothing from
one tile to the next. So a stream, whose tile has one candidate, gets the very numbers of a batch.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from offbeat.dance.boundaries import CERTAIN
from offbeat.dance.features import ACROSS, FEATURES, SCRATCH_ROWS, measure
from offbeat.dance.kinds import RUN, changes_kind, keeps_kind
from offbeat.dance.out_of_fold import FOLLOWS, LAGS, OutOfFold, find
from offbeat.dance.relative_diversity import Tile, compare
from offbeat.dance.track import Track, record
from offbeat.dance.usage import expectedness
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs
from offbeat.network import Network, forward
from offbeat.similarity.equations import MISSING, Packed, add_known, mean_of

#: An item or a category is recent if it came up among so many events before.
RECENT = 24
_LIKELY = 0.5
#: Series have a value for each event. After those that `OutOfFold` holds come how far into its
#: sequence it is; how many attributes can be compared with the previous item's; and then, for the
#: item and for each category, how recently, how often and how many times running it came up.
_DEPTH, _COMPARABLE, _RECENCY = range(LAGS, LAGS + 3)


class Learned(NamedTuple):
    """The fitted parameters of a learned detector."""

    network: Network
    #: What stands in for each feature where it is missing.
    filling: Floats
    #: After those of `measure`, each feature is a series at some distance from the candidate.
    series: Codes
    distance: Codes
    #: See `UsageFeatures`.
    edges: Floats
    follows: Links
    #: A candidate needs this weighted mean of the attributes' contrasts, unless it is `_LIKELY`.
    least_contrast: float
    #: The attributes in which `changes_kind` makes a change, and `keeps_kind` forbids one.
    kinds: Flags
    fine_kinds: Flags


def taps(packed: Packed, sight: int) -> tuple[Codes, Codes]:
    """`Learned.series` and `Learned.distance`. Past the end of a sequence, a series is 0."""
    near = range(-1, min(sight, 2) + 1)
    pairs = [*product(range(_count_series(packed)), near), (_COMPARABLE, sight)]
    series, distance = np.array(pairs, np.int32).T.copy()
    return series, distance


def _count_series(packed: Packed) -> int:
    return _RECENCY + 3 * (1 + int(packed.labels.shape[1]))


class Work(NamedTuple):
    """Scratch space. The last axis runs over the tile's events, or over its candidates."""

    #: Each event's sequence. `keys` has rows for the item and its categories, from `RECENT` back.
    owner: Codes
    keys: Codes
    matches: Codes
    #: See `measure`. Being the same item counts as one more attribute.
    apart: Floats
    series: Floats
    scratch: Floats
    contrast: Floats
    features: Floats
    units: Floats
    odds: Floats
    first_list: Longs

    @classmethod
    def of(cls, learned: Learned, packed: Packed, tile: Tile) -> Work:
        lags, attributes, events = tile.alike.shape
        units, features = learned.network.weights.shape
        room = events - lags
        shapes = [
            (lags, attributes + 1, events),
            (_count_series(packed), events),
            (SCRATCH_ROWS, room),
            (attributes + 1, room),
            (1, features, room),
            (1, units, room),
            (1, room),
        ]
        keys = np.zeros((1 + packed.labels.shape[1], RECENT + events), np.int32)
        tables = (np.zeros(shape, np.float32) for shape in shapes)
        owner, matches = np.zeros((2, events), np.int32)
        return cls._make((owner, keys, matches, *tables, np.zeros(1, np.int64)))


@kernel
def score_chances(
    packed: Packed,
    out_of_fold: OutOfFold,
    track: Track,
    tile: Tile,
    spread: Floats,
    offsets: Longs,
    resume: int,
    mask: int,
    by_slot: bool,
    ended: bool,
    learned: Learned,
    history: int,
    work: Work,
    kept: Floats,
) -> None:
    """As `score_peaks`, but only a single sequence can be resumed.

    If `kept` has rows, it gets each event's features and then its contrasts, in a column.
    """
    lags, room, attributes = len(tile.alike), work.odds.shape[1], len(packed.weights)
    sight, features = lags - history, work.features[0]
    for first in range(offsets[0] + resume - sight, offsets[-1] - sight * (not ended), room):
        size, base = min(room, offsets[-1] - first), first - history
        events = size + lags
        _load(packed, out_of_fold, track.item, offsets, base, events, mask, by_slot, tile, work)
        compare(packed, out_of_fold, tile, spread, lags, events)
        _set_apart(tile, events, work)
        # Each event is recorded by the tile that first sees it.
        fresh = lags, min(events, offsets[-1] - base)
        record(packed.weights, tile, history, fresh, base, mask, track)
        _fill_series(learned, out_of_fold, tile, events, work)
        measure(work.apart, work.owner, history, sight, size, work.scratch, features, work.contrast)
        _read_series(learned, history, size, work)
        if len(kept):
            for at in range(max(offsets[0] - first, 0), size):
                for row in range(len(features)):
                    kept[row, first + at] = features[row, at]
                for row in range(len(work.contrast)):
                    kept[len(features) + row, first + at] = work.contrast[row, at]
            continue
        for at in range(size):
            differs = False
            for attribute in range(attributes):
                differs |= features[ACROSS * (attributes + 1) + attribute, at] > 1e-6
            work.scratch[0, at] = differs
        for row in range(len(features)):
            usual = learned.filling[row]
            for at in range(size):
                features[row, at] = usual if math.isnan(features[row, at]) else features[row, at]
        weights, bias, output = learned.network
        forward(weights, bias, output, work.features, work.first_list, work.units, work.odds)
        for at in range(size):
            event, ahead = history + at, 0
            for later in range(event, event + sight + 1):
                ahead += work.owner[later] == work.owner[event]
            if tile.position[event] > 0 and (ended or ahead > sight):
                # Where no attribute is seen to differ, there is no change.
                chance = work.scratch[0, at] / (1 + math.exp(-work.odds[0, at]))
                contrast = _contrast(packed.weights, work.contrast, at)
                strength = _strength(packed, learned, tile, event, ahead, chance, contrast)
                track.score[(first + at) & mask] = chance
                track.strength[(first + at) & mask] = strength


@kernel_step
def _strength(
    packed: Packed,
    learned: Learned,
    tile: Tile,
    event: int,
    ahead: int,
    chance: float,
    contrast: float,
) -> float:
    """The chance, unless the items plainly change or plainly do not. `ahead` are in sight."""
    at = len(tile.alike) + event
    behind = min(tile.position[event], RUN + 1, len(tile.alike) + 1)
    if min(behind, ahead) >= RUN and changes_kind(packed, learned.kinds, tile.rows, at):
        return CERTAIN
    if contrast < learned.least_contrast and chance <= _LIKELY:
        return 0.0
    return 0.0 if keeps_kind(packed, learned.fine_kinds, tile.rows, at, behind, ahead) else chance


@kernel_step
def _contrast(weights: Doubles, contrast: Floats, at: int) -> float:
    sums = 0.0, 0.0
    for attribute in range(len(weights)):
        sums = add_known(sums, contrast[attribute, at], weights[attribute])
    return mean_of(sums)


@kernel_step
def _load(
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
        tile.held[event] = find(out_of_fold, item, at, position, mask) if inside else -1
        for lag in range(lags if position > 0 else 0):
            work.apart[lag, -1, event] = code != item[(at - min(lag + 1, position)) & mask]


@kernel_step
def _set_apart(tile: Tile, events: int, work: Work) -> None:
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
def _fill_series(
    learned: Learned, out_of_fold: OutOfFold, tile: Tile, events: int, work: Work
) -> None:
    series, keys, attributes = work.series, work.keys, tile.alike.shape[1]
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
        series[_DEPTH, event] = 1 / (2 + min(tile.position[event], RECENT))
        series[_COMPARABLE, event] = 0
    for attribute in range(attributes):
        for event in range(events):
            series[_COMPARABLE, event] += not math.isnan(tile.alike[0, attribute, event])
    for key in range(len(keys)):
        _fill_recency(keys[key], tile.position, events, work.matches, series, _RECENCY + 3 * key)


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
        series[row, event] = np.float32(8 * (bits != 0)) / np.float32(8 + trailing_zeros(bits))
        series[row + 1, event] = np.sqrt(np.float32(_count_bits(bits) * (1 / RECENT)))
        series[row + 2, event] = np.sqrt(np.float32(trailing_zeros(~bits) * (1 / RECENT)))


@kernel_step
def _count_bits(bits: int) -> int:
    pairs = bits - ((bits >> 1) & 0x555555)
    fours = (pairs & 0x333333) + ((pairs >> 2) & 0x333333)
    return (((fours + (fours >> 4)) & 0x0F0F0F) * 0x010101 >> 16) & 0xFF


@kernel_step
def _read_series(learned: Learned, history: int, size: int, work: Work) -> None:
    first = FEATURES * work.apart.shape[1]
    for tap in range(len(learned.series)):
        row, shift = learned.series[tap], history + learned.distance[tap]
        for at in range(size):
            event = unsigned(at + shift)
            ours = work.owner[event] == work.owner[unsigned(at + history)]
            work.features[0, first + tap, at] = work.series[row, event] if ours else np.float32(0)
