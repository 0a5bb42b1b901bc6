"""The learned detector's kernel: the chance that a session starts at each event.

It takes a tile of consecutive events at a time, of one sequence or of many, and keeps nothing from
one tile to the next. So a stream, whose tile has one candidate, gets the very numbers of a batch.
"""

import math

import numpy as np

from offbeat.dance.boundaries import CERTAIN
from offbeat.dance.evidence import fill_series, load, read_series, set_apart
from offbeat.dance.features import ACROSS, measure
from offbeat.dance.kinds import RUN, changes_kind, keeps_kind
from offbeat.dance.learned import (
    CONTRAST,
    SHARPEST,
    WEIGHT,
    WIDEST,
    Learned,
    Work,
)
from offbeat.dance.out_of_fold import OutOfFold
from offbeat.dance.relative_diversity import Tile, compare
from offbeat.dance.track import Track, record
from offbeat.kernels.compile import borrowing_kernel, kernel_step
from offbeat.kernels.types import Doubles, Flags, Floats, Longs
from offbeat.network import forward
from offbeat.similarity.equations import Packed

#: Above this chance a candidate needs no contrast.
_LIKELY = 0.5
#: A smaller contrast counts as none.
TRACE = 0.02


@borrowing_kernel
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

    If `kept` has rows, it gets each event's features and then its contrasts, in a column, and
    no event is scored.
    """
    lags, room = len(tile.alike), work.odds.shape[1]
    sight, features = lags - history, work.features[0]
    for first in range(offsets[0] + resume - sight, offsets[-1] - sight * (not ended), room):
        size, base = min(room, offsets[-1] - first), first - history
        events = size + lags
        load(packed, out_of_fold, track.item, offsets, base, events, mask, by_slot, tile, work)
        compare(packed, out_of_fold, tile, spread, lags, events)
        set_apart(tile, events, work)
        # Each event is recorded by the tile that first sees it.
        fresh = lags, min(events, offsets[-1] - base)
        record(packed.weights, tile, history, fresh, base, mask, track)
        fill_series(learned, out_of_fold, tile, events, work)
        measure(work.apart, work.owner, history, sight, size, work.scratch, features, work.contrast)
        read_series(learned, history, size, work)
        if len(kept):
            for at in range(max(offsets[0] - first, 0), size):
                for row in range(len(features)):
                    kept[row, first + at] = features[row, at]
                for row in range(len(work.contrast)):
                    kept[len(features) + row, first + at] = work.contrast[row, at]
            continue
        _sum_up(packed.weights, learned.kinds, size, work)
        for row in range(len(features)):
            usual = learned.filling[row]
            for at in range(size):
                # As a sum, since a store that may be left out is not vectorised.
                value, absent = features[row, at], math.isnan(features[row, at])
                features[row, at] = (np.float32(0) if absent else value) + usual * absent
        weights, bias, output = learned.network
        forward(weights, bias, output, work.features, work.first_list, work.units, work.odds)
        for at in range(size):
            event, ahead = history + at, sight + 1
            while work.owner[event + ahead - 1] != work.owner[event]:
                ahead -= 1
            if tile.position[event] > 0 and (ended or ahead > sight):
                # Where no attribute is seen to differ, there is no change.
                differs = work.summary[WIDEST, at] > 1e-6
                chance = differs / (1 + math.exp(-work.odds[0, at]))
                strength = _strength(packed, learned, tile, event, ahead, chance, work.summary, at)
                track.score[(first + at) & mask] = chance
                track.strength[(first + at) & mask] = strength


@kernel_step
def _sum_up(weights: Doubles, kinds: Flags, size: int, work: Work) -> None:
    summary, zero = work.summary, np.float32(0)
    for row in range(len(summary)):
        for at in range(size):
            summary[row, at] = 0
    for attribute in range(len(weights)):
        weight, across = np.float32(weights[attribute]), ACROSS * (len(weights) + 1) + attribute
        for at in range(size):
            value = work.contrast[attribute, at]
            summary[CONTRAST, at] += zero if math.isnan(value) else weight * value
            summary[WEIGHT, at] += zero if math.isnan(value) else weight
        for at in range(size):
            value, widest = work.features[0, across, at], summary[WIDEST, at]
            summary[WIDEST, at] = value if value > widest else widest
        for at in range(size * kinds[attribute]):
            value, sharpest = work.contrast[attribute, at], summary[SHARPEST, at]
            summary[SHARPEST, at] = value if value > sharpest else sharpest


@kernel_step
def _strength(
    packed: Packed,
    learned: Learned,
    tile: Tile,
    event: int,
    ahead: int,
    chance: float,
    summary: Floats,
    at: int,
) -> float:
    """The chance, unless the items plainly change or plainly do not. `ahead` are in sight."""
    place, least = len(tile.alike) + event, learned.least_contrast
    behind = min(tile.position[event], RUN + 1, len(tile.alike) + 1)
    runs = min(behind, ahead) >= RUN and summary[SHARPEST, at] > TRACE
    if runs and changes_kind(packed, learned.kinds, tile.rows, place):
        return CERTAIN
    if summary[CONTRAST, at] < least * summary[WEIGHT, at] and chance <= _LIKELY:
        return 0.0
    goes_on = keeps_kind(packed, learned.fine_kinds, tile.rows, place, behind, ahead)
    return 0.0 if goes_on else chance
