"""The one hold-out scorer, for validating a recommender and for evaluating one."""

from copy import copy

import numpy as np

from offbeat.data.event_types import INTEREST, TARGET
from offbeat.data.ids import UNKNOWN, Ids
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.kernels.grouping import evenly_spaced, offsets_of, spans
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.metrics import exposure
from offbeat.metrics.accuracy import ACCURACY, ndcg
from offbeat.metrics.hits import Hits, ItemSets
from offbeat.models.training import Training


class HoldOut:
    """The test users, and the items that would be right for them.

    A test user has a test item that is a target and well rated; without `repeats`, one that their
    training events do not hide.
    Lists have one row for each of `users` and hold codes of `training.items`. Test items that
    training lacks count as relevant and missed. `cold=False` leaves out users with no history.
    With `interests`, views and the like are right too.
    """

    #: The test users, as codes of `training.users`; `UNKNOWN` for one who is not among those.
    users: Codes
    #: The same users, as codes of `test.users`.
    test_users: Codes
    #: Which of them have no training event.
    cold: Flags
    truth: ItemSets
    #: How many training users, and guests' baskets, hold each item.
    popularity: Longs

    def __init__(
        self,
        training: Interactions | Training,
        test: Interactions,
        scale: Scale,
        repeats: bool = False,
        *,
        cold: bool = True,
        interests: bool = False,
    ) -> None:
        past = training if isinstance(training, Training) else Training(training, scale)
        training = past.events
        test = test.with_types(training.types)
        future = Training(test, scale).profiles.block(0, len(test.users))
        user, item = _recoded(test.users, training.users), _recoded(test.items, training.items)
        seen = ItemSets(*past.profiles.hidden(repeats=False)[:2])
        if test.users is not training.users:
            offsets, entries = spans(seen.offsets, user)
            seen = ItemSets(offsets, seen.item[entries])
        is_cold = np.append(np.diff(past.profiles.offsets), 0)[user] == 0

        row, item = future.row_of_each(), item[future.item]
        wanted = (future.role == TARGET) | (interests & (future.role == INTEREST))
        wanted &= scale.relevant(future.rating)
        if not repeats:
            wanted &= ~seen.contain(future.offsets, item)
        if not cold:
            wanted &= ~is_cold[row]
        row, item = row[wanted], item[wanted]
        if (unknown := item == UNKNOWN).any():
            item[unknown] = len(training.items) + future.item[wanted][unknown]
            item = item[np.lexsort((item, row))]

        counts = np.bincount(row, minlength=len(user))
        self.test_users = np.flatnonzero(counts).astype(np.int32)
        self.users, self.cold = user[self.test_users], is_cold[self.test_users]
        self.truth = ItemSets(offsets_of(counts[self.test_users]), item)
        self.popularity = past.popularity

    def __len__(self) -> int:
        return len(self.users)

    def hits(self, lists: Codes) -> Hits:
        """Where the lists are right; `offbeat.metrics.accuracy` gives per-user values from it."""
        return Hits.of(lists, self.truth)

    def are_hits(self, lists: Codes) -> Flags:
        """The same, as a flag for each entry."""
        hits, flags = self.hits(lists), np.zeros(lists.shape, np.bool_)
        flags[hits.row, hits.rank] = True
        return flags

    def thinned(self, most: int) -> HoldOut:
        """With at most so many test users, evenly spaced."""
        return self.take(evenly_spaced(len(self), most))

    def take(self, rows: Longs) -> HoldOut:
        """With only some of the test users."""
        fewer = copy(self)
        fewer.users, fewer.test_users, fewer.cold = (
            self.users[rows],
            self.test_users[rows],
            self.cold[rows],
        )
        offsets, entries = spans(self.truth.offsets, rows)
        fewer.truth = ItemSets(offsets, self.truth.item[entries])
        return fewer

    def ndcg(self, lists: Codes) -> float:
        """The mean nDCG alone."""
        return float(ndcg(self.hits(lists)).mean())

    def score(self, lists: Codes) -> dict[str, float]:
        """Every metric that needs only the lists, by name. There must be a test user."""
        hits, shown = self.hits(lists), exposure.exposure(lists, len(self.popularity))
        return {name: float(metric(hits).mean()) for name, metric in ACCURACY.items()} | {
            "coverage": exposure.coverage(shown),
            "aggregate_diversity": exposure.aggregate_diversity(hits),
            "epc": exposure.epc(hits, self.popularity),
            "gini": exposure.gini(shown),
            "long_tail_share": exposure.long_tail_share(shown, self.popularity),
            "bestseller_share": exposure.bestseller_share(shown, self.popularity),
        }


def _recoded(ids: Ids, known: Ids) -> Codes:
    return np.arange(len(ids), dtype=np.int32) if ids is known else known.encode(ids.labels)
