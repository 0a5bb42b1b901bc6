"""The one kernel that follows sequences, for a whole log and for a stream alike.

A batch gives arrays with an entry per event. A stream gives rings of a few entries, a `mask` that
wraps positions onto them, and one new event at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.dance.features import ACROSS, FEATURES, measure
from offbeat.dance.out_of_fold import CLOSES, LAGS, OPENS, OutOfFold
from offbeat.dance.relative_diversity import Tile, compare, diversity_of, relative_diversity
from offbeat.kernels.compile import kernel, kernel_step, signed
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs
from offbeat.similarity.equations import Packed

#: The mask of a batch, which wraps nothing.
UNWRAPPED = -1


class Rule(NamedTuple):
    """The fitted parameters of a detector."""

    history: int
    #: How many items later a change is confirmed.
    delay: int
    threshold: float
    learned: bool
    #: The logistic model: for each of `Work.features` its weight, then what its absence adds.
    model: Doubles
    intercept: float
    #: See `UsageFeatures.edges`.
    edges: Floats

    @property
    def lags(self) -> int:
        """How many earlier items each item is compared with."""
        return self.history + self.delay * self.learned


class Track(NamedTuple):
    """An entry per event. The kernel reads `item` and fills the rest."""

    item: Codes
    #: Comes in true where a pause starts a context.
    change: Flags
    diversity: Floats
    score: Floats
    #: Events × attributes, and events × features. Each is left alone if it has no rows.
    by_attribute: Floats
    features: Floats

    @classmethod
    def of(cls, item: Codes, change: Flags, attributes: int = 0, features: int = 0) -> Track:
        def table(columns: int) -> Floats:
            return np.zeros((len(item) if columns else 0, columns), np.float32)

        curves = np.zeros((2, len(item)), np.float32)
        return cls(item, change, curves[0], curves[1], table(attributes), table(features))


class Work(NamedTuple):
    """What the learned detector remembers of the last few items, and its scratch space."""

    #: See `measure`. Being the same item counts as one more attribute.
    apart: Floats
    edges: Floats
    counts: Floats
    #: A row for each of `FEATURES`, then one that begins with the candidate's `OPENS` and the
    #: previous item's `CLOSES`.
    features: Floats

    @classmethod
    def of(cls, rule: Rule, attributes: int) -> Work:
        recent, table = (rule.lags + 1) * rule.learned, (FEATURES + 1, attributes + 1)
        shapes = (recent, rule.lags, attributes + 1), (recent, LAGS), table, table
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


@kernel
def scan(
    packed: Packed,
    rule: Rule,
    out_of_fold: OutOfFold,
    track: Track,
    tile: Tile,
    work: Work,
    offsets: Longs,
    resume: int,
    mask: int,
    by_slot: bool,
    ended: bool,
) -> int:
    """Follow each sequence from the position `resume` on. Returns the last change confirmed, or -1.

    With `by_slot`, `packed` has a row for each entry of `track`, not for each item, then a blank.
    With `ended`, the last items are judged on what look-ahead they have.
    """
    confirmed, room = -1, len(tile.held)
    for sequence in range(len(offsets) - 1):
        start, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        steps = length + rule.delay * ended
        for first in range(resume, steps, room):
            size = min(room, length - first)
            if size > 0:
                lags = compare(
                    packed, out_of_fold, track.item, start, first, size, mask, by_slot, tile
                )
                _record(
                    packed.weights, tile, min(lags, rule.history), start, first, size, mask, track
                )
            for position in range(first, min(first + room, steps)):
                if position < length:
                    if rule.learned:
                        _remember(
                            rule,
                            out_of_fold,
                            tile,
                            position - first,
                            track.item,
                            start,
                            position,
                            mask,
                            work,
                        )
                    if track.change[(start + position) & mask]:
                        confirmed = position
                candidate, last = position - rule.delay, min(position, length - 1)
                if candidate < 1:
                    continue
                at = start + candidate
                track.score[at & mask] = (
                    _learned_score(rule, work, candidate, last, track.features, at)
                    if rule.learned
                    else _peak_rise(track.diversity, at, candidate, last, rule.history, mask)
                )
                # A stream reports one change a call: a pause if any, else the earliest candidate.
                since = start + min(candidate, max(length - rule.delay, 0))
                passes = track.score[at & mask] > rule.threshold
                if passes and not _changed(track.change, since, start + last, mask):
                    track.change[at & mask], confirmed = True, candidate
    return confirmed


@kernel_step
def _record(
    weights: Doubles,
    tile: Tile,
    history: int,
    start: int,
    first: int,
    size: int,
    mask: int,
    track: Track,
) -> None:
    relative_diversity(weights, tile, history, size, (signed(0), len(weights)))
    for event in range(size):
        track.diversity[(start + first + event) & mask] = diversity_of(tile, event, first + event)
    for attribute in range(track.by_attribute.shape[1]):
        relative_diversity(weights, tile, history, size, (attribute, attribute + 1))
        for event in range(size):
            slot = (start + first + event) & mask
            track.by_attribute[slot, attribute] = diversity_of(tile, event, first + event)


@kernel_step
def _peak_rise(
    diversity: Floats, at: int, candidate: int, last: int, history: int, mask: int
) -> float:
    """The paper's rule: the rise to a local maximum, else 0."""
    here = diversity[at & mask]
    if candidate < last and here < diversity[(at + 1) & mask]:
        return 0.0
    # The rise is from the last known value, but never from the first item's 0.
    for back in range(1, min(history + 1, candidate)):
        before = diversity[(at - back) & mask]
        if not math.isnan(before):
            return float(here - before) if here > before else 0.0
    return 0.0


@kernel_step
def _remember(
    rule: Rule,
    out_of_fold: OutOfFold,
    tile: Tile,
    event: int,
    item: Codes,
    start: int,
    position: int,
    mask: int,
    work: Work,
) -> None:
    slot, at, attributes = position % len(work.apart), start + position, tile.alike.shape[1]
    newest, held = item[at & mask], tile.held[event]
    for lag in range(min(position, len(tile.alike))):
        for attribute in range(attributes):
            # The square root spreads out low similarities, where differences matter most.
            work.apart[slot, lag, attribute] = 1 - math.sqrt(tile.alike[lag, attribute, event])
        work.apart[slot, lag, attributes] = newest != item[(at - lag - 1) & mask]
    for edge in range(LAGS):
        usual = rule.edges[newest, edge] if 0 <= newest < len(rule.edges) else 0
        work.edges[slot, edge] = out_of_fold.values[held, edge] if held >= 0 else usual


@kernel_step
def _learned_score(
    rule: Rule, work: Work, candidate: int, last: int, kept: Floats, at: int
) -> float:
    """The chance that a session starts at the candidate; 0 if no attribute is seen to differ."""
    features, columns = work.features, work.features.shape[1]
    measure(work.apart, candidate, last, rule.history, work.counts, features)
    features[FEATURES, OPENS] = work.edges[candidate % len(work.edges), OPENS]
    features[FEATURES, CLOSES] = work.edges[(candidate - 1) % len(work.edges), CLOSES]
    odds, differs = rule.intercept, False
    for row in range(FEATURES + 1):
        for column in range(columns):
            value, feature = features[row, column], row * columns + column
            odds += rule.model[1, feature] if math.isnan(value) else rule.model[0, feature] * value
            if len(kept):
                kept[at, feature] = value
    for attribute in range(columns - 1):
        differs |= features[ACROSS, attribute] > 1e-6
    return 1 / (1 + math.exp(-odds)) if differs else 0.0


@kernel_step
def _changed(change: Flags, first: int, last: int, mask: int) -> bool:
    found = False
    for at in range(first, last + 1):
        found |= change[at & mask]
    return found
