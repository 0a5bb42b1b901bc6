"""The rating scale, and what a rating on it means."""

from typing import NamedTuple

import numpy as np

from offbeat.kernels.types import Flags, Floats, Longs

_USUAL_TOPS = (5, 10, 100)
_FEWEST_TO_JUDGE = 20


def most_outliers(values: int) -> int:
    """How many of so many ratings or times may be slips: one in a hundred, and at least one."""
    return max(values // 100, 1) if values >= _FEWEST_TO_JUDGE else 0


class RatingCounts(NamedTuple):
    """The distinct ratings of a log, ascending, and how often each occurs."""

    rating: Floats
    times: Longs

    @classmethod
    def of(cls, ratings: Floats | None) -> RatingCounts:
        rating, times = np.unique([] if ratings is None else ratings, return_counts=True)
        return cls(rating[~np.isnan(rating)], times[~np.isnan(rating)])

    def plus(self, other: RatingCounts) -> RatingCounts:
        rating, place = np.unique(np.append(self.rating, other.rating), return_inverse=True)
        times = np.bincount(place, np.append(self.times, other.times))
        return RatingCounts(rating, times.astype(np.int64))

    def scale(self) -> Scale:
        """The range of the ratings, without outliers.

        It reaches down to 1 at least: among only 4s and 5s, a 4 is no dislike.
        """
        if not len(self.rating):
            return Scale(0.0, 0.0)
        rare, running = most_outliers(int(self.times.sum())), np.cumsum(self.times)
        low, high = self.rating[running.searchsorted([rare + 1, running[-1] - rare])].tolist()
        low = min(low, 1)
        # Any further out, and the top quarter of the scale would hold nothing but outliers.
        reach = (high - low) / 3 or np.inf
        highest = high if high in _USUAL_TOPS else high + reach
        # The thin tail of a continuous scale is far out too, but no gap sets it apart.
        gap = np.diff(self.rating) >= (high - low) / 10
        first = np.flatnonzero(gap & (self.rating[:-1] < low - reach)).max(initial=-1) + 1
        last = np.flatnonzero(gap & (self.rating[1:] > highest)).min(initial=len(gap))
        usual = self.rating[first : last + 1].tolist()
        return Scale(min(usual[0], 1.0) if len(usual) > 1 else usual[0], usual[-1])

    def about_outliers(self) -> str | None:
        """A note that names the ratings outside `scale`, if there are any."""
        low, high = self.scale()
        if not (outside := (self.rating < low) | (self.rating > high)).any():
            return None
        values = ", ".join(f"{value:g}" for value in self.rating[outside][-5:])
        return (
            f"The ratings run from {low:g} to {high:g}, except for {self.times[outside].sum():,} "
            f"({values}), taken as the nearest end. --set scale=LOW,HIGH gives another scale."
        )


class Scale(NamedTuple):
    """The lowest and highest rating. A log without ratings has the one-value scale (0, 0)."""

    low: float
    high: float

    @classmethod
    def of(cls, ratings: Floats | None) -> Scale:
        """See `RatingCounts.scale`."""
        return RatingCounts.of(ratings).scale()

    @property
    def graded(self) -> bool:
        """Whether one rating can be better than another."""
        return self.high > self.low

    @property
    def quarter(self) -> float:
        return (self.high - self.low) / 4

    def relevant(self, ratings: Floats) -> Flags:
        """Which ratings are in the top quarter of the scale, or blank."""
        return ~(ratings < np.float32(self.high - self.quarter))
