"""What the driver learns about a whole log: sums for each item, and a bounded sample of users."""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.arrays import Doubles, Floats, Longs
from offbeat.data.ids import Ids
from offbeat.data.interactions import NO_TIME
from offbeat.errors import InputError
from offbeat.models.popular import audiences
from offbeat.models.training import Totals, Training, count_by_age, start_of_recent
from offbeat.recommender import sampling
from offbeat.recommender.sampling import Sample
from offbeat.spark.parts import in_log_order, packed
from offbeat.spark.reading import Log


class Census(NamedTuple):
    """A first look at a log, or at some of its parts."""

    events: int
    owners: int
    items: pl.Series
    #: Some ratings, the lowest and the highest among them.
    ratings: Floats
    latest: int
    #: The owners whose ids hash lowest, in that order: rows of a hash and a number of events.
    lowest: Longs

    @classmethod
    def of(cls, log: Log) -> "Census":
        owner, ordering, most = log.owner, log.ordering, sampling.MOST_USERS

        def lowest(owners: Longs) -> Longs:
            return owners[np.argsort(owners[:, 0])[:most]]

        def look(part: pl.DataFrame) -> Census:
            counts = part[owner].drop_nulls().value_counts()
            hashes = sampling.id_hashes(Ids(counts[owner]))
            ratings = part["rating"] if "rating" in part else pl.Series()
            return cls(
                len(part),
                len(counts),
                part["item"].unique(),
                np.array([ratings.min(), ratings.max()], np.float32),
                int(ordering.times(part).max(initial=NO_TIME)),
                lowest(np.stack([hashes, counts["count"].to_numpy()], axis=1)),
            )

        def merged(first: Census, second: Census) -> Census:
            return cls(
                first.events + second.events,
                first.owners + second.owners,
                pl.concat([first.items, second.items]).unique(),
                np.union1d(first.ratings, second.ratings),
                max(first.latest, second.latest),
                lowest(np.concatenate([first.lowest, second.lowest])),
            )

        try:
            return log.parts.map(look).treeReduce(merged)
        except ValueError:
            raise InputError("no row is left once returns and exclusions are taken out") from None

    def recent_since(self, log: Log) -> int | None:
        """See `Training.recent_since`."""
        if (latest := self.latest) == NO_TIME:
            return None
        ordering = log.ordering
        ages = log.parts.map(lambda part: count_by_age(ordering.times(part), latest))
        return start_of_recent(latest, ages.treeReduce(_padded_sum))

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
                    "The log has no users, so it is tuned on other baskets than on one machine."
                )
        events = log.ordering.events(in_log_order(parts.map(packed).collect()))
        sample = sampling.sample_of(events.with_items(items))
        return sample._replace(audience=self.owners / size)


class Sums(NamedTuple):
    """What a `Training` knows of each item. It adds up over parts."""

    totals: Totals
    audiences: Doubles
    #: The sum of the profiles' ratings, and their number.
    ratings: Doubles

    @classmethod
    def of(cls, training: Training) -> "Sums":
        rated = np.count_nonzero(~np.isnan(training.profiles.rating))
        ratings = rated * np.array([training.mean_rating or 0, 1])
        return cls(training.totals, audiences(training, training.recent_since), ratings)

    def plus(self, other: "Sums") -> "Sums":
        totals = Totals(*map(np.add, self.totals, other.totals))
        return Sums(totals, self.audiences + other.audiences, self.ratings + other.ratings)

    @property
    def mean_rating(self) -> float | None:
        total, count = self.ratings
        return float(total / count) if count else None


def _sampled(owner: str, highest_hash: int, part: pl.DataFrame) -> pl.DataFrame:
    ids = part[owner].drop_nulls().unique()
    chosen = ids.filter(sampling.id_hashes(Ids(ids)) <= highest_hash)
    return part.filter(pl.col(owner).is_in(chosen.implode()))


def _padded_sum(first: Longs, second: Longs) -> Longs:
    size = max(len(first), len(second))
    return np.pad(first, (0, size - len(first))) + np.pad(second, (0, size - len(second)))
