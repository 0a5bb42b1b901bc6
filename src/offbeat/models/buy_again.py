"""A user's own items: the simple model to beat where items are used again."""

from typing import ClassVar

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.types import Codes, Floats
from offbeat.models.base import Arrays, LinkScorer, Model, Scorer
from offbeat.models.popular import best_sellers
from offbeat.models.training import Training
from offbeat.settings import Positive, Share


class BuyAgain(Model, frozen=True, kw_only=True):
    """Ranks a user's own items by how often and how lately they were used, then best-sellers.

    Among items that are used alike, as those of one basket are, the better seller comes first.
    Without `repeats`, only the items that were viewed or carted and not bought come back.

    Tune `half_life_days` from 1% to 100% of the log's span or, without times, `decay` from 0.4
    to 1; then `repeat_weight` from 0.5 to 32.

    Args:
        half_life_days, decay: As in `Weighting`.
        repeat_weight: How many times more the user's own use counts than an item's sales.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> again = offbeat.Recommender(offbeat.BuyAgain(half_life_days=30), None, repeats=True)
        >>> again.fit("demo/plays.csv").recommend(history=["t17", "t18", "t18"], n=3).sources
        ['repeat', 'repeat', 'fallback']
    """

    name: ClassVar[str] = "buy-again"
    reminds: ClassVar[bool] = True

    half_life_days: Positive | None = 60
    decay: Share = 1
    repeat_weight: Positive = 8

    def fit(self, training: Training) -> Scorer:
        # An item's only link is to itself, so only a history's own items get a score.
        sales, items = best_sellers(training.likes), np.arange(training.items + 1)
        return _OwnItems(Links(items, items[:-1].astype(np.int32), sales / (sales.max() or 1)))

    def restore(self, arrays: Arrays) -> Scorer:
        return _OwnItems(Links.from_arrays(arrays, "links"))


class _OwnItems(LinkScorer):
    def similar(self, item: int) -> tuple[Codes, Floats]:
        return Scorer.similar(self, item)
