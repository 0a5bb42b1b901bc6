"""The best-sellers: a baseline, and the fallback when a model has nothing to say."""

from typing import ClassVar

import numpy as np

from offbeat.data.interactions import DAY
from offbeat.data.recency import Period
from offbeat.errors import InputError, SettingsError
from offbeat.kernels.types import Doubles, Floats
from offbeat.models.base import Arrays, ByItem, Model, Scorer
from offbeat.models.training import Training
from offbeat.settings import Positive


class Popular(Model, frozen=True, kw_only=True):
    """Ranks items by how many users had them, each counted by how much they liked the item.

    Args:
        recent_days: Count only the log's last days. Items unused since then follow, by their
            all-time count.
        training_half_life_days: In place of that, an event that is so much older counts half.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> model = offbeat.Popular(recent_days=28)
        >>> len(offbeat.Recommender(model, accuracy_budget=None).fit("demo/plays.csv").recommend(1))
        10
    """

    name: ClassVar[str] = "popular"
    by_item: ClassVar[ByItem] = {"audience": 0}

    recent_days: Positive | None = None
    training_half_life_days: Positive | None = None

    def check(self, training: Training) -> None:
        if self.training_half_life_days and (self.recent_days or not training.in_memory):
            raise SettingsError("training_half_life_days goes with neither recent_days nor Spark")

    def fit(self, training: Training) -> Scorer:
        if self.training_half_life_days is not None:
            faded = training.faded_profiles(self.training_half_life_days)
            counts = np.bincount(faded.item, faded.weight, training.items)
            return _PopularityScorer(counts.astype(np.float32))
        period = None
        if self.recent_days is not None:
            if training.recent is None:
                raise InputError("recent_days needs a time column, and this log has none")
            end = training.recent.until
            period = Period(end - round(min(self.recent_days, 1e6) * DAY), end)
        return _PopularityScorer(
            best_sellers(np.stack([training.likes_in(period), training.likes_in(None)]))
        )

    def restore(self, arrays: Arrays) -> Scorer:
        return _PopularityScorer(arrays["audience"])


def best_sellers(likes: Doubles) -> Floats:
    """From `Training.likes`: the recent count, with ties broken by that of all time."""
    recent, everyone = likes
    tie_break = 0 if np.array_equal(recent, everyone) else everyone / (100 * everyone.max() + 1)
    scores: Floats = (recent + tie_break).astype(np.float32)
    return scores


class _PopularityScorer(Scorer):
    def __init__(self, counts: Floats) -> None:
        self.common = self._counts = counts

    def arrays(self) -> Arrays:
        return {"audience": self._counts}
