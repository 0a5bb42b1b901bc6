"""A user's own items: the simple model to beat where items are used again."""

from typing import ClassVar

from offbeat.data.links import Links
from offbeat.models.base import Arrays, LinkScorer, Model, Scorer
from offbeat.models.training import Training
from offbeat.settings import Positive, Share


class BuyAgain(Model, frozen=True, kw_only=True):
    """Ranks a user's own items by how often and how lately they were used, then best-sellers.

    Without `repeats`, only the items that were viewed or carted and not bought come back.

    Tune `half_life_days` from 1% to 100% of the log's span or, without times, `decay` from 0.4
    to 1.

    Args:
        half_life_days, decay: As in `Weighting`.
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

    def fit(self, training: Training) -> Scorer:
        # With no links, only a history's own items get a score.
        return LinkScorer(Links.empty(training.items))

    def restore(self, arrays: Arrays) -> Scorer:
        return LinkScorer(Links.from_arrays(arrays, "links"))
