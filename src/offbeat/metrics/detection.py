"""How well flagged events match the true starts of sessions."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.kernels.types import Flags, Longs

#: The parts of a jackknife, and the 97.5% point of Student's t for so many.
_STRETCHES, _STUDENT_T = 10, 2.262


class Matches(NamedTuple):
    """Flags against true starts. Each flag finds one start at most, and each start counts once."""

    found: int
    flags: int
    starts: int

    @classmethod
    def of(cls, flagged: Flags, true: Flags, sequence: NDArray[Any], slack: int = 0) -> Matches:
        """A flag finds a start of the same `sequence` that is at most `slack` positions away."""
        place = np.arange(len(true)) + slack * np.cumsum(sequence != np.roll(sequence, 1))
        found = (
            _count_matches(place[flagged], place[true], slack) if slack else (flagged & true).sum()
        )
        return cls(int(found), int(flagged.sum()), int(true.sum()))

    @property
    def precision(self) -> float:
        """Starts found ÷ flags; 0 without flags."""
        return self.found / max(self.flags, 1)

    @property
    def recall(self) -> float:
        """Starts found ÷ starts."""
        return self.found / max(self.starts, 1)

    @property
    def f1(self) -> float:
        return 2 * self.found / max(self.flags + self.starts, 1)


def average_precision(score: NDArray[Any], true: Flags) -> float:
    """The mean, over true events, of the precision among all events that score at least as high.

    Equal scores count together, so their order does not matter. NaN if no event is true.
    """
    if not true.any():
        return math.nan
    scores, hits = np.sort(score), np.sort(score[true])
    as_high = len(scores) - np.searchsorted(scores, hits)
    return float(np.mean((len(hits) - np.searchsorted(hits, hits)) / as_high))


def average_precision_gap(
    score: NDArray[Any], other: NDArray[Any], true: Flags
) -> tuple[float, float]:
    """The 95% interval of the average precision of `score` less that of `other`.

    It is a jackknife over ten stretches of the events, each with a tenth of the true ones, since
    neighbouring events are alike. At least ten must be true.
    """

    def gap(kept: Flags) -> float:
        its = true[kept]
        return average_precision(score[kept], its) - average_precision(other[kept], its)

    stretch = (np.cumsum(true) - 1).clip(0) * _STRETCHES // true.sum()
    without_each = [gap(stretch != each) for each in range(_STRETCHES)]
    whole = gap(np.ones_like(true))
    reach = _STUDENT_T * math.sqrt((_STRETCHES - 1) * np.var(without_each))
    return whole - reach, whole + reach


def moved_to_best(true: Flags, score: NDArray[Any], sequence: NDArray[Any]) -> Flags:
    """Each true event, or in its place a free neighbour in its sequence that scores higher."""
    moved = true.copy()
    for start in np.flatnonzero(true).tolist():
        free = (
            at
            for at in (start - 1, start + 1)
            if 0 <= at < len(true) and sequence[at] == sequence[start] and not moved[at]
        )
        best = max((start, *free), key=score.__getitem__)
        moved[start] = False
        moved[best] = True
    return moved


def _count_matches(flags: Longs, starts: Longs, slack: int) -> int:
    # In one dimension, greedily giving each start its earliest free flag is a maximum matching.
    places, at, found = flags.tolist(), 0, 0
    for start in starts.tolist():
        while at < len(places) and places[at] < start - slack:
            at += 1
        if at < len(places) and places[at] <= start + slack:
            at, found = at + 1, found + 1
    return found
