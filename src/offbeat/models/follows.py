"""Counts of what follows what: the simple model to beat for the next item."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np

from offbeat.cooccurrence.follows import FollowIndex, strongest_follows
from offbeat.data.event_types import DISLIKE, SKIP
from offbeat.data.links import Links
from offbeat.models.base import Arrays, LinkScorer, Model, Scorer
from offbeat.models.training import Training
from offbeat.settings import Count, NonNegative, Share


class Follows(Model, frozen=True, kw_only=True):
    """Ranks items by how often they came soon after the latest items of the history.

    A log without times is taken to be in the order of its rows.

    Tune `decay` from 0.1 to 1; then `popularity_penalty` from 0 to 0.6, `window` from 1 to 50
    and, with repeats, `repeat_weight` from 0 to 2.

    Args:
        window: How many later events count, each by 1 / distance^0.7.
        neighbours: How many followers each item keeps.
        popularity_penalty: A count is divided by the follower's events to this power.
        decay: As in `Weighting`.
        repeat_weight: As in `Weighting`. An item can follow itself, so repeats come without it.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> player = offbeat.Recommender(offbeat.Follows(), None, next_item=True)
        >>> len(player.fit("demo/plays.csv").recommend(history=["t17", "t18"]))
        10
    """

    name: ClassVar[str] = "follows"

    window: Annotated[int, msgspec.Meta(ge=1, le=100)] = 8
    neighbours: Count = 200
    popularity_penalty: Share = 0.1
    decay: Share = 0.6
    repeat_weight: NonNegative = 0

    def fit(self, training: Training) -> Scorer:
        index = FollowIndex.of(
            training.sequences_without(DISLIKE, SKIP), training.items, self.window, repeats=True
        )
        settings = np.diff(index.offsets), self.neighbours, self.popularity_penalty
        return LinkScorer(index.links(lambda counts, at: strongest_follows(counts, at, *settings)))

    def restore(self, arrays: Arrays) -> Scorer:
        return LinkScorer(Links.from_arrays(arrays, "links"))
