"""Choosing a detector's threshold from its scan of the fitted log."""

from bisect import bisect_left

import numpy as np

from offbeat.dance.boundaries import Rule, choose
from offbeat.dance.sequences import Sequences
from offbeat.dance.track import UNWRAPPED, Track
from offbeat.kernels.types import Flags

_FLAGS_PER_START, _TRIALS = 3, 60


def usual_step(track: Track, log: Sequences) -> float:
    """The standard deviation of the curve's steps, but no more than half of the highest rise."""
    steps = np.diff(track.diversity, prepend=0)[log.positions() > 1]
    steps = steps[~np.isnan(steps)]
    if not track.score.any() or not len(steps):
        return 0.0
    return min(float(steps.std(dtype=np.float64)), float(track.score.max()) / 2)


def threshold_for_share(rule: Rule, track: Track, log: Sequences, share: float) -> float:
    """The lowest that flags no more than `share` of the events."""
    levels, most = np.union1d(track.strength, [0]), round(share * len(log.item))

    def few_enough(level: float) -> bool:
        return bool(_flags(rule, track, log, level).sum() <= most)

    return float(levels[bisect_left(levels, True, key=few_enough)])


def threshold_for_f1(rule: Rule, track: Track, log: Sequences, starts: Flags) -> float:
    """The one that finds the session starts with the highest F1.

    Where the items say little, flagging nearly all events has the highest, so the flags are capped,
    and each needs twice the usual chance.
    """
    starts = starts & (log.positions() > 0)
    scores = np.sort(track.score)[::-1][: 1 + _FLAGS_PER_START * starts.sum()]
    levels = scores[np.linspace(0, len(scores) - 1, _TRIALS).astype(int)].astype(np.float64)

    def f1(level: float) -> float:
        flags = _flags(rule, track, log, level)
        return float(2 * (flags & starts).sum() / (flags.sum() + starts.sum()))

    return float(max(levels.clip(min(2 * starts.mean(), 0.5)), key=f1))


def _flags(rule: Rule, track: Track, log: Sequences, threshold: float) -> Flags:
    change, rule = np.zeros(len(log.item), np.bool_), rule._replace(threshold=float(threshold))
    choose(rule, track.strength, change, log.offsets, 0, UNWRAPPED, True)
    return change
