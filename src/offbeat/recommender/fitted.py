"""Everything that a fit produces, and what queries derive from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from offbeat.arrays import Codes, Floats, Longs
from offbeat.data.catalog import Catalog
from offbeat.data.grouping import row_of_each
from offbeat.data.histories import Histories, Profiles
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.diversity.base import Basis
from offbeat.errors import InputError
from offbeat.models.base import Model, Scorer
from offbeat.models.usage_context import usage_vectors
from offbeat.recommender.budget import Tuning
from offbeat.recommender.new_items import borrow
from offbeat.recommender.ranking import Ranker
from offbeat.recommender.weighting import Weighting
from offbeat.similarity import Similarity

if TYPE_CHECKING:
    from offbeat.context.dance import Dance

#: What a prediction rests on.
PREDICTION_SOURCES = ("model", "user_mean", "global_mean")
_EVENTS_FOR_A_DETECTOR = 200_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """A fitted recommender, in codes. `model` and `weighting` hold the tuned settings."""

    model: Model
    weighting: Weighting
    scorer: Scorer
    scale: Scale
    mean_rating: float | None
    users: Ids
    #: The log's items and the catalogue's; `catalog` is aligned with them.
    items: Ids
    catalog: Catalog | None
    #: One row per user.
    histories: Histories
    #: False where the log stayed on a cluster, so that `users` and `histories` are empty.
    knows_users: bool = True
    popularity: Longs
    #: The score by which short lists are filled.
    fallback: Floats
    #: For each item without events, the items that it borrows links from.
    donors: Links | None = None
    #: The detector of contexts, where the settings called for one.
    dance: "Dance | None" = None
    tuning: Tuning | None = None
    #: The boosts: strengths × items.
    lifts: Floats | None = None

    @cached_property
    def ranker(self) -> Ranker:
        hops = borrow(self.scorer.hops, self.donors)
        return Ranker(self.scorer, self.fallback, self.popularity == 0, hops)

    @cached_property
    def profiles(self) -> Profiles:
        """Every user's weighted history."""
        return self.weigh(self.histories)

    def require_users(self) -> None:
        if not self.knows_users:
            raise InputError(
                "this model was fitted on Spark and holds no user's history; give a history, "
                "or list every user with offbeat.spark.recommend_all"
            )

    @cached_property
    def detector(self) -> "Dance":
        """`dance`, or else one fitted on some of the stored histories."""
        from offbeat.context.dance import Dance

        if self.dance:
            return self.dance
        rows = int(self.histories.offsets[:-1].searchsorted(_EVENTS_FOR_A_DETECTOR))
        offsets, item, _, time = self.histories.block(0, rows)
        if not len(item):
            raise InputError("this model holds no histories to learn about contexts from")
        users, user = Ids(self.users.labels[:rows]), row_of_each(offsets)
        events = Interactions(users, self.items, user, item, time=time if len(time) else None)
        return Dance().fit(events, self.catalog)

    @property
    def has_attributes(self) -> bool:
        return self.catalog is not None and not set(self.catalog.kinds.values()) <= {"text"}

    def weigh(self, histories: Histories) -> Profiles:
        if self.weighting.follows_order:
            histories = histories.in_time_order()
        return self.weighting.profiles(histories, self.scale, self.dance)

    def context_starts(self, histories: Histories) -> Longs:
        """Where the current context of each history begins. They are in time order."""
        change = self.detector.curves(histories.offsets, histories.item, histories.time).change
        changes = np.append(0, np.flatnonzero(change))
        latest = changes[np.maximum(changes.searchsorted(histories.offsets[1:]) - 1, 0)]
        starts: Longs = np.maximum(latest, histories.offsets[:-1])
        return starts

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> tuple[Floats, Codes]:
        """Ratings, and their `PREDICTION_SOURCES`. A negative row or item is unknown."""
        if self.mean_rating is None:
            raise InputError("this model was fitted on a log without ratings, so it predicts none")
        known = (row >= 0) & (item >= 0)
        rating = np.full(len(row), np.nan, np.float32)
        rating[known] = self.scorer.predict(profiles, row[known], item[known])
        source = np.zeros(len(row), np.int32)
        if len(missing := np.flatnonzero(np.isnan(rating))):
            means = np.append(profiles.mean_ratings(), np.nan)[row[missing]]
            rating[missing] = np.nan_to_num(means, nan=self.mean_rating)
            source[missing] = 1 + np.isnan(means)
        return rating.clip(*self.scale), source

    def similar(self, item: int) -> Floats:
        """How alike every item is to `item`; NaN where nothing links them."""
        alike = np.full(len(self.items), np.nan, np.float32)
        others, scores = self.scorer.similar(item)
        alike[others] = scores
        if self.donors is not None:
            for donor, likeness in zip(*self.donors.row(item), strict=True):
                others, scores = self.scorer.similar(int(donor))
                alike[others] = np.fmax(alike[others], likeness * np.minimum(scores, 1) / 2)
                alike[donor] = likeness
        return np.where(alike > 0, alike, np.nan)

    def similarity(self, basis: Basis) -> Similarity:
        """How re-rankers compare items."""
        return self._by_usage if basis == "usage" else self._by_attributes

    def name_of(self, item: int) -> str:
        """An item's title, or else its id."""
        titles = self.catalog.titles if self.catalog else None
        return str((titles is not None and titles[item]) or self.items.labels[item])

    def names_of(self, items: pl.Series) -> pl.Series:
        """`name_of` for a column of codes."""
        ids = self.items.labels.gather(items).cast(pl.String)
        titles = self.catalog.titles if self.catalog else None
        return ids if titles is None else titles.gather(items).replace("", None).fill_null(ids)

    @cached_property
    def _by_attributes(self) -> Similarity:
        return Similarity.of(self.catalog)

    @cached_property
    def _by_usage(self) -> Similarity:
        vectors = self.scorer.vectors or usage_vectors(self.profiles, len(self.items))
        return Similarity.of(vectors=vectors)
