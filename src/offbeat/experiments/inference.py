"""Intervals that hold however often they are read, from sums over users.

Each is a confidence sequence with Robbins' normal-mixture boundary: the chance that it ever leaves
out the truth is at most `alpha`. The variance is estimated, so the guarantee is asymptotic.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

ALPHA = 0.05
#: With fewer users in a variant, its variance is a guess, and it gets no interval.
FEWEST_USERS = 30
#: Nor is the number of users that it will take worked out from fewer events than this.
FEWEST_EVENTS = 10
#: Above the 80% that is promised, since the variance that it is planned with is an estimate.
POWER = 0.9
#: The relative effects that the boundary is tuned for, each with its part of `alpha`. The first is
#: tight for usual gains, and the second finds a glaring one among few users.
_MIXTURES = ((0.1, 0.8), (1.0, 0.2))
_SPLIT_ALPHA, _SPLIT_PRIOR = 0.001, 100


class Sample(NamedTuple):
    """One metric of one variant: the sums of its users' totals, and of their squares."""

    users: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.users

    @property
    def variance(self) -> float:
        """With one more user who is off by 1, since a few users who agree prove no constant."""
        return (max(self.squares - self.total * self.mean, 0) + 1) / max(self.users - 1, 1)


class Interval(NamedTuple):
    """A bound is None where the data set none."""

    low: float | None = None
    high: float | None = None


def pooled(samples: Sequence[Sample]) -> Sample:
    return Sample(*map(sum, zip(*samples, strict=True)))


def radius(variance: float, alpha: float) -> float:
    """Half the width of the interval for a relative effect whose estimate has this variance."""
    radii = []
    for effect, part in _MIXTURES:
        ratio = 1 + variance / effect**2
        evidence = math.log(1 + effect**2 / variance) - 2 * math.log(part * alpha)
        radii.append(math.sqrt(variance * ratio * evidence))
    return min(radii)


def mean_interval(sample: Sample, alpha: float = ALPHA) -> Interval:
    """For the mean per user. It is symmetric in the logarithm, as suits a count."""
    if sample.users < FEWEST_USERS or sample.total <= 0:
        return Interval()
    spread = math.exp(radius(sample.variance / sample.users / sample.mean**2, alpha))
    return Interval(sample.mean / spread, sample.mean * spread)


def lift_interval(control: Sample, other: Sample, alpha: float = ALPHA) -> Interval:
    """For `other`'s mean over `control`'s, less 1.

    It is found for their difference over their average, which is finite even if one mean is 0.
    """
    if min(control.users, other.users) < FEWEST_USERS or control.total + other.total <= 0:
        return Interval()
    a, b = control.mean, other.mean
    average, error_a, error_b = (a + b) / 2, *(s.variance / s.users for s in (control, other))
    # Each of three estimates is too small somewhere, so the largest is taken.
    variance = max(
        (error_a * b**2 + error_b * a**2) / average**2,  # the delta method, for a true difference
        error_a + error_b,  # for a small variant that got a heavy user by chance
        pooled([control, other]).variance * (1 / control.users + 1 / other.users),  # or got none
    )
    difference, spread = (b - a) / average, radius(variance / average**2, alpha)
    low, high = max(difference - spread, -2), difference + spread
    return Interval(2 * low / (2 - low), 2 * high / (2 - high) if high < 2 else None)


def users_needed(
    samples: Sequence[Sample], shares: Sequence[float], lift: float, alpha: float
) -> int | None:
    """How many users in all it takes until `lift_interval` shows a true `lift` of any variant over
    the first, with the chance `POWER`. None while too little has happened to say."""
    everyone = pooled(samples)
    if everyone.total < FEWEST_EVENTS or everyone.users < FEWEST_USERS:
        return None
    # A variance from few events, or mostly from a few heavy users, is uncertain: allow for that.
    doubt = 1 + 2 * math.sqrt(everyone.squares) / everyone.total
    per_user = doubt * everyone.variance / everyone.mean**2 * (1 / shares[0] + 1 / min(shares[1:]))
    difference, margin = 2 * lift / (2 + lift), NormalDist().inv_cdf(POWER)

    def suffice(users: int) -> bool:
        return radius(per_user / users, alpha) + margin * math.sqrt(per_user / users) <= difference

    return bisect_left(range(2**50), True, math.ceil(FEWEST_USERS / min(shares)), key=suffice)


def is_lopsided(users: Sequence[int], shares: Sequence[float]) -> bool:
    """Whether chance cannot explain the split. The test is a Dirichlet-multinomial likelihood
    ratio, so it too may be read at any time."""
    evidence = math.lgamma(_SPLIT_PRIOR) - math.lgamma(_SPLIT_PRIOR + sum(users))
    for count, share in zip(users, shares, strict=True):
        prior = _SPLIT_PRIOR * share
        evidence += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return evidence > -math.log(_SPLIT_ALPHA)
