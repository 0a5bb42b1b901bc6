"""The rating scale, and what a rating on it means."""

from typing import NamedTuple

import numpy as np

from offbeat.arrays import Flags, Floats


class Scale(NamedTuple):
    """The lowest and highest rating. A log without ratings has the one-value scale (0, 0)."""

    low: float
    high: float

    @classmethod
    def of(cls, ratings: Floats | None) -> "Scale":
        """The range of the ratings seen, from 1 at most: among only 4s and 5s, 4 is no dislike."""
        if ratings is None or not len(ratings) or np.isnan(low := np.fmin.reduce(ratings)):
            return cls(0.0, 0.0)
        high = float(np.fmax.reduce(ratings))
        return cls(min(float(low), 1.0) if low < high else high, high)

    @property
    def quarter(self) -> float:
        return (self.high - self.low) / 4

    def relevant(self, ratings: Floats) -> Flags:
        """Which ratings are in the top quarter of the scale, or blank."""
        return ~(ratings < np.float32(self.high - self.quarter))
