"""How far a mean over users could be off, had other users been drawn."""

import numpy as np

from offbeat.kernels.types import Codes, Doubles, Longs

RESAMPLES = 1_000
_MOST_GROUPS = 2_000


class Bootstrap:
    """One set of resamples of the users. Values that share it can be compared pair by pair.

    `user` says whose each value is, so that a user who is tested in several folds is drawn whole.
    Past 2,000 users, random groups of them are drawn: the spread is the same and the cost bounded.
    """

    def __init__(self, user: Codes | Longs, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        number = np.cumsum(np.bincount(user) > 0) - 1
        users = int(number[-1]) + 1
        groups = min(users, _MOST_GROUPS)
        self._group = (random.permutation(users) % groups)[number[user]]
        draws = random.integers(groups, size=(RESAMPLES, groups))
        self._times = np.array([np.bincount(row, minlength=groups) for row in draws], np.float64)
        self._sizes = self._totals(np.ones(len(user)))

    def interval(self, values: Doubles) -> tuple[float, float]:
        """The 95% percentile interval of the mean. For a paired one, pass the differences."""
        low, high = np.quantile(self._totals(values) / self._sizes, [0.025, 0.975])
        return float(low), float(high)

    def _totals(self, values: Doubles) -> Doubles:
        totals: Doubles = np.einsum("rg,g->r", self._times, np.bincount(self._group, values))
        return totals
