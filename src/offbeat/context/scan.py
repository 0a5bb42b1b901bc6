"""The one kernel that follows sequences, for a whole log and for a stream alike.

A batch gives arrays with an entry per event. A stream gives rings of a few entries, a `mask` that
wraps positions onto them, and one new event at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.arrays import Codes, Doubles, Flags, Floats, Longs, kernel, kernel_step
from offbeat.context.features import ACROSS, FEATURES, measure
from offbeat.context.held_out import CLOSES, LAGS, OPENS, HeldOut, find
from offbeat.similarity.equations import Packed, add_known, attribute_similarity, mean_of

#: The mask of a batch, which wraps nothing.
UNWRAPPED = -1


class Rule(NamedTuple):
    """A detector's numbers."""

    history: int
    #: How many items later a change is confirmed.
    delay: int
    threshold: float
    learned: bool
    #: The logistic model: for each of `Work.features` its weight, then what its absence adds.
    model: Doubles
    intercept: float
    #: See `Usage.edges`.
    edges: Floats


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
    def of(cls, item: Codes, change: Flags, attributes: int = 0, features: int = 0) -> "Track":
        def table(columns: int) -> Floats:
            return np.zeros((len(item) if columns else 0, columns), np.float32)

        curves = np.zeros((2, len(item)), np.float32)
        return cls(item, change, curves[0], curves[1], table(attributes), table(features))


class Work(NamedTuple):
    """What the kernel remembers of the last few items, and its scratch space."""

    #: Lags × attributes: how alike the newest item is to each one before it.
    alike: Floats
    #: For the learned detector, which counts being the same item as one more attribute.
    apart: Floats
    edges: Floats
    counts: Floats
    #: A row for each of `FEATURES`, then one that begins with the candidate's `OPENS` and the
    #: previous item's `CLOSES`.
    features: Floats

    @classmethod
    def of(cls, packed: Packed, rule: Rule) -> "Work":
        attributes = len(packed.weights)
        lags = rule.history + rule.delay * rule.learned
        recent = lags + 1 if rule.learned else 0
        table = (FEATURES + 1, attributes + 1)
        shapes = (lags, attributes), (recent, lags, attributes + 1), (recent, LAGS), table, table
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


@kernel
def scan(
    packed: Packed,
    rule: Rule,
    held_out: HeldOut,
    track: Track,
    work: Work,
    offsets: Longs,
    resume: int,
    mask: int,
    by_slot: bool,
    ended: bool,
) -> int:
    """Follow each sequence from the position `resume` on. Returns the last change confirmed, or -1.

    With `by_slot`, `packed` has a row for each entry of `track` and not for each item code.
    With `ended`, the last items are judged on what look-ahead they have.
    """
    confirmed = -1
    for sequence in range(len(offsets) - 1):
        start, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        for position in range(resume, length + rule.delay * ended):
            if position < length:
                at = start + position
                held = find(held_out, track.item, at, position, mask)
                _compare(
                    packed, held_out, held, track.item, at, position, mask, by_slot, work.alike
                )
                _record_diversity(
                    packed.weights, work.alike, rule.history, position, at & mask, track
                )
                if rule.learned:
                    _remember(rule, held_out, held, track.item, at, position, mask, work)
                if track.change[at & mask]:
                    confirmed = position
            candidate, last = position - rule.delay, min(position, length - 1)
            if candidate < 1:
                continue
            at = start + candidate
            if rule.learned:
                score = _learned_score(rule, work, candidate, last, track.features, at)
            else:
                score = _peak_rise(track.diversity, at, candidate, last, rule.history, mask)
            track.score[at & mask] = score
            # One event, or the end, confirms one change at most: a pause, else the earliest.
            since = min(at, start + length - rule.delay)
            passes = track.score[at & mask] > rule.threshold
            if passes and not _changed(track.change, max(since, start), start + last, mask):
                track.change[at & mask], confirmed = True, candidate
    return confirmed


@kernel_step
def _compare(
    packed: Packed,
    held_out: HeldOut,
    held: int,
    item: Codes,
    at: int,
    position: int,
    mask: int,
    by_slot: bool,
    alike: Floats,
) -> None:
    blank = len(packed.numbers) - 1
    newest = at & mask if by_slot else min(item[at & mask], blank)
    computed = len(packed.weights) - (held >= 0)  # usage is the last attribute
    for lag in range(min(position, len(alike))):
        slot = (at - lag - 1) & mask
        earlier = slot if by_slot else min(item[slot], blank)
        for attribute in range(computed):
            alike[lag, attribute] = attribute_similarity(packed, attribute, newest, earlier)
        if held >= 0:
            alike[lag, computed] = held_out.values[held, LAGS + lag]


@kernel_step
def _record_diversity(
    weights: Doubles, alike: Floats, history: int, position: int, slot: int, track: Track
) -> None:
    """Equation 2, overall and per attribute. The first item gets 0."""
    lags, overall = min(position, history), (0.0, 0.0)
    for lag in range(lags):
        pair = (0.0, 0.0)
        for attribute in range(len(weights)):
            pair = add_known(pair, alike[lag, attribute], weights[attribute])
        overall = add_known(overall, 1 - mean_of(pair), 1.0)
    track.diversity[slot] = mean_of(overall) if position else 0.0
    track.score[slot] = 0
    for attribute in range(track.by_attribute.shape[1]):
        one = (0.0, 0.0)
        for lag in range(lags):
            one = add_known(one, 1 - alike[lag, attribute], 1.0)
        track.by_attribute[slot, attribute] = mean_of(one) if position else 0.0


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
    held_out: HeldOut,
    held: int,
    item: Codes,
    at: int,
    position: int,
    mask: int,
    work: Work,
) -> None:
    slot, newest, attributes = position % len(work.apart), item[at & mask], work.alike.shape[1]
    for lag in range(min(position, len(work.alike))):
        for attribute in range(attributes):
            # The root tells a little in common from nothing in common, which matters most.
            work.apart[slot, lag, attribute] = 1 - math.sqrt(work.alike[lag, attribute])
        work.apart[slot, lag, attributes] = newest != item[(at - lag - 1) & mask]
    for edge in range(LAGS):
        usual = rule.edges[newest, edge] if 0 <= newest < len(rule.edges) else 0
        work.edges[slot, edge] = held_out.values[held, edge] if held >= 0 else usual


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
