"""What the driver learns about a whole log: sums for each item, and a bounded sample of users."""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data import sampling
from offbeat.data.ids import Ids
from offbeat.data.sampling import Sample
from offbeat.data.scale import RatingCounts
from offbeat.errors import InputError
from offbeat.kernels.types import Doubles, Longs
from offbeat.models.training import Totals, Training
from offbeat.spark.parts import in_log_order, packed
from offbeat.spark.reading import Log


class LogSummary(NamedTuple):
    """A first look at a log, or at some of its parts."""

    events: int
    owners: int
    items: pl.Series
    ratings: RatingCounts
    #: The owners whose ids hash lowest, in that order: rows of a hash and a number of events.
    lowest: Longs

    @classmethod
    def of(cls, log: Log) -> LogSummary:
        owner, most = log.owner, sampling.MOST_USERS

        def lowest(owners: Longs) -> Longs:
            return owners[np.argsort(owners[:, 0])[:most]]

        def look(part: pl.DataFrame) -> LogSummary:
            counts = part[owner].drop_nulls().value_counts()
            hashes = sampling.id_hashes(Ids(counts[owner]))
            ratings = part["rating"].to_numpy() if "rating" in part else None
            return cls(
                len(part),
                len(counts),
                part["item"].unique(),
                RatingCounts.of(ratings),
                lowest(np.stack([hashes, counts["count"].to_numpy()], axis=1)),
            )

        def merged(first: LogSummary, second: LogSummary) -> LogSummary:
            return cls(
                first.events + second.events,
                first.owners + second.owners,
                pl.concat([first.items, second.items]).unique(),
                first.ratings.plus(second.ratings),
                lowest(np.concatenate([first.lowest, second.lowest])),
            )

        try:
            return log.parts.map(look).treeReduce(merged)
        except ValueError:
            raise InputError("no row is left once returns and exclusions are taken out") from None

    def sample(self, log: Log, items: Ids) -> Sample:
        """What `sample_of` takes from the whole log."""
        parts, owner = log.parts, log.owner
        size = sampling.sample_size(self.lowest[:, 1])
        if self.owners > sampling.MOST_USERS or self.events > sampling.MOST_EVENTS:
            if not self.owners:
                raise InputError("the log has neither a user nor a basket on any row")
            parts = parts.map(partial(_sampled, owner, int(self.lowest[size - 1, 0])))
            if owner != "user":
                logging.getLogger("offbeat").info(
                    "The log has no users, so it is validated on other baskets than on one machine."
                )
        events = log.ordering.events(in_log_order(parts.map(packed).collect()))
        sample = sampling.sample_of(events.with_items(items))
        return sample._replace(weight=self.owners / size)


class Sums(NamedTuple):
    """What a `Training` knows of each item. It adds up over parts."""

    totals: Totals
    popularity: Longs
    likes: Doubles
    #: The sum of the profiles' ratings, and their number.
    ratings: Doubles

    @classmethod
    def of(cls, training: Training) -> Sums:
        rated = np.count_nonzero(~np.isnan(training.profiles.rating))
        ratings = rated * np.array([training.mean_rating or 0, 1])
        return cls(training.totals, training.popularity, training.likes, ratings)

    def plus(self, other: Sums) -> Sums:
        totals = Totals(*map(np.add, self.totals, other.totals, strict=False))
        return Sums(totals, *map(np.add, self[1:], other[1:], strict=False))

    @property
    def mean_rating(self) -> float | None:
        total, count = self.ratings
        return float(total / count) if count else None


def _sampled(owner: str, highest_hash: int, part: pl.DataFrame) -> pl.DataFrame:
    ids = part[owner].drop_nulls().unique()
    chosen = ids.filter(sampling.id_hashes(Ids(ids)) <= highest_hash)
    return part.filter(pl.col(owner).is_in(chosen.implode()))
