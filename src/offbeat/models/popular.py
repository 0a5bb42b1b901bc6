"""The best-sellers: a baseline, and the fallback when a model has nothing to say."""

from typing import ClassVar

import numpy as np

from offbeat.arrays import Floats
from offbeat.data.histories import Histories, Profiles
from offbeat.data.interactions import DAY, NO_TIME
from offbeat.data.sessions import owners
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
        all_time = _audience(training.profiles, training.items)
        if self.recent_days is None:
            return _Audiences(all_time.astype(np.float32))
        events = training.events
        if events.time is None or events.time.max() == NO_TIME:
            raise InputError("recent_days needs a time column, and this log has none")
        owner, rows = owners(events)
        recent = events.time > events.time.max() - self.recent_days * DAY
        profiles = Histories.of(events, np.where(recent, owner, -1), rows).profiles(training.scale)
        tie_break = all_time / (100 * all_time.max() + 1)
        return _Audiences((_audience(profiles, training.items) + tie_break).astype(np.float32))

    def restore(self, arrays: Arrays) -> Scorer:
        return _Audiences(arrays["audience"])


def _audience(profiles: Profiles, items: int) -> Floats:
    return np.bincount(profiles.item, profiles.weight, items)  # type: ignore[return-value]


class _Audiences(Scorer):
    def __init__(self, audience: Floats) -> None:
        self.common = self.audience = audience

    def arrays(self) -> Arrays:
        return {"audience": self.audience}
