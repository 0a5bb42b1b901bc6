"""Stage 3: choose each list by boosted score, and put it in order of plain score."""

from functools import lru_cache, partial

import numpy as np

from offbeat.diversity.boosts import boosts_at
from offbeat.kernels.compile import kernel, signed, unsigned_code
from offbeat.kernels.top_k import ALL, item_of, pack, sort_best, top_k
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.stored.fitted import Fitted


class Booster:
    """Gives a query's boost for each item, and remembers the last few values of `adventure`.

    A boost multiplies a score that cannot be negative, and is added to any other.
    """

    def __init__(self, fitted: Fitted) -> None:
        self.multiplies = fitted.scorer.nonnegative
        self._at = lru_cache(16)(partial(_boosts, fitted))
        self._last: tuple[Floats, Flags, Floats] | None = None

    def __call__(self, adventure: float | None, passing: Flags | None) -> Floats:
        """An item that is not `passing` gets NaN, so that one multiplication also filters."""
        boost = self._at(adventure)
        if passing is None:
            return boost
        last = self._last
        if not (last and last[0] is boost and last[1] is passing):
            self._last = last = boost, passing, np.where(passing, boost, np.nan)
        return last[2]

    def boosted(self, score: Floats, boost: Floats) -> Floats:
        return score * boost if self.multiplies else score + boost


def _boosts(fitted: Fitted, adventure: float | None) -> Floats:
    boost = np.zeros(len(fitted.items), np.float32)
    if fitted.boosts is not None and fitted.tuning:
        chosen = fitted.tuning.chosen.adventure
        boost = boosts_at(fitted.boosts, chosen if adventure is None else adventure)
    return np.exp(boost) if fitted.scorer.nonnegative else boost


@kernel
def best_boosted(
    scores: Floats,
    items: Codes,
    count: int,
    boost: Floats,
    multiplies: np.bool_,
    boosted: Floats,
    keys: Longs,
    best: Longs,
) -> int:
    """Write the keys of the best of `items[:count]` to `best`, and return how many there are.

    `scores` and `boost` go by item, and `count` may be `ALL`. `boosted` and `keys` are scratch.
    """
    if count == ALL:
        for item in range(len(scores)):
            boosted[item] = scores[item] * boost[item] if multiplies else scores[item] + boost[item]
    for at in range(count):
        item = unsigned_code(items[at])
        boosted[at] = scores[item] * boost[item] if multiplies else scores[item] + boost[item]
        if multiplies:  # `items` may list it again, and then it must not count
            scores[item] = -abs(scores[item])
    least = np.float32(1e-30 if multiplies else -3e38)
    among = len(scores) if count == ALL else count
    size = top_k(boosted[:among], items[: max(count, 0)], least, signed(len(best)), keys)
    for at in range(size):
        score = scores[item_of(keys[at])]
        keys[at] = pack(abs(score) if multiplies else score, item_of(keys[at]))
    sort_best(keys, size, best)
    return size
