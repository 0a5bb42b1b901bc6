"""The best-sellers: a baseline, and the fallback when a model has nothing to say."""

from typing import ClassVar

import numpy as np

from offbeat.arrays import Doubles, Floats
from offbeat.data.grouping import tally
from offbeat.data.interactions import DAY, NO_TIME
from offbeat.errors import InputError
from offbeat.models.base import Arrays, Model, Scorer
from offbeat.models.training import Training
from offbeat.settings import Positive


class Popular(Model, frozen=True, kw_only=True):
    """Ranks items by how many users had them, each counted by how much they liked the item."""

    name: ClassVar[str] = "popular"

    #: Count only the log's last days. Items unused since then follow, by their all-time count.
    recent_days: Positive | None = None

    def fit(self, training: Training) -> Scorer:
        since, time = None, training.events.time
        if self.recent_days is not None:
            if time is None or time.max() == NO_TIME:
                raise InputError("recent_days needs a time column, and this log has none")
            since = int(time.max()) - round(min(self.recent_days, 1e6) * DAY)
        return _Audiences(best_sellers(audiences(training, since)))

    def restore(self, arrays: Arrays) -> Scorer:
        return _Audiences(arrays["audience"])


def trending(training: Training) -> Floats:
    """The fallback's scores: recent best-sellers where the log has times."""
    return best_sellers(audiences(training, training.recent_since))


def audiences(training: Training, since: int | None) -> Doubles:
    """Two rows: each item's audience after `since`, and of all time."""
    everyone = recent = training.profiles
    if since is not None and (time := training.events.time) is not None:
        events = training.events.take(np.flatnonzero(time > since))
        recent = Training(events, training.scale).profiles
    return np.stack([tally(p.item, training.items, p.weight) for p in (recent, everyone)])


def best_sellers(audiences: Doubles) -> Floats:
    """The recent audience, with ties broken by the whole."""
    recent, everyone = audiences
    tie_break = 0 if np.array_equal(recent, everyone) else everyone / (100 * everyone.max() + 1)
    scores: Floats = (recent + tie_break).astype(np.float32)
    return scores


class _Audiences(Scorer):
    def __init__(self, audience: Floats) -> None:
        self.common = self.audience = audience

    def arrays(self) -> Arrays:
        return {"audience": self.audience}
