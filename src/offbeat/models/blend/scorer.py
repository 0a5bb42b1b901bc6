"""A fitted `Blend`: retrieve candidates, compute their signals, and give each a chance."""

from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from offbeat.data.event_types import TARGET
from offbeat.data.histories import Histories, Profiles
from offbeat.data.links import Links
from offbeat.kernels.grouping import row_of_each, spans
from offbeat.kernels.types import Codes, Flags, Floats
from offbeat.metrics.hits import ItemSets
from offbeat.models.base import NO_SETS, Arrays, Candidates, Causes, TwoStageScorer
from offbeat.models.blend import signals
from offbeat.models.blend.new_items import NewItemJudge, NewItems
from offbeat.models.blend.recency import FAST, LAST, SLOW, WHOLE, Recency
from offbeat.models.blend.retrieval import Retrieval
from offbeat.models.blend.signals import Evidence, Features
from offbeat.models.blend.statistics import RECENT_COUNTS, Statistics
from offbeat.models.cold_start import Neighbours, with_borrowed_links
from offbeat.models.learned_context import LearnedWeights
from offbeat.models.weighting import Weighting
from offbeat.network import Network, chances


class Judge(NamedTuple):
    """What validation taught a blend."""

    network: Network
    #: The least and the most of each of the user's signals among nearly all lists of its training.
    #: Beyond those it could only extrapolate, so a history is held to them.
    user_range: Floats
    #: None where the log could not teach that.
    new_items: NewItemJudge | None = None


class BlendScorer(TwoStageScorer):
    """Predicted ratings and related items come from the profile links alone."""

    def __init__(self, statistics: Statistics, judge: Judge | None, depth: int) -> None:
        """Without a `judge`, it can only give features, for one to be trained on."""
        self.hops = (statistics.links,)
        self.statistics, self._judge, self._depth = statistics, judge, depth
        self._new_items: NewItems | None = None
        self.now = statistics.period.until if statistics.period else 0

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> BlendScorer:
        network = Network.from_arrays(arrays, "network")
        judge = Judge(network, arrays["user_range"], NewItemJudge.from_arrays(arrays))
        return cls(Statistics.from_arrays(arrays), judge, int(arrays["depth"][0]))

    def arrays(self) -> Arrays:
        assert self._judge
        network, new_items = self._judge.network.to_arrays("network"), self._judge.new_items
        rest = {"user_range": self._judge.user_range, "depth": np.array([self._depth])}
        return {
            **self.statistics.to_arrays(),
            **network,
            **rest,
            **(new_items.to_arrays() if new_items else {}),
        }

    def __reduce__(self) -> tuple[type[Self], tuple[Statistics, Judge | None, int]]:
        return type(self), (self.statistics, self._judge, self._depth)

    def with_new_items(self, neighbours: Neighbours, lenders: Links | None) -> Self:
        if lenders is None:
            return self
        if self._judge and (judge := self._judge.new_items):
            return self.borrowing(NewItems(self.statistics, neighbours, lenders, judge.views))
        borrowing, (links,) = copy(self), with_borrowed_links(self.hops, lenders)
        borrowing.hops = (links.best(int(np.diff(links.offsets).max())),)
        return borrowing

    def judged_by(self, judge: Judge) -> Self:
        return type(self)(self.statistics, judge, self._depth)

    def borrowing(self, new_items: NewItems) -> Self:
        """A copy that retrieves the `new_items` too."""
        scorer = type(self)(new_items.statistics, self._judge, self._depth)
        scorer.hops, scorer._new_items = (new_items.links,), new_items
        return scorer

    @property
    def vectors(self) -> Links:
        return self.statistics.vectors

    def predict(self, profiles: Profiles, row: Codes, item: Codes) -> Floats:
        return self._plain.predict(profiles, row, item)

    def similar(self, item: int) -> tuple[Codes, Floats]:
        return self._plain.similar(item)

    def leading_to(self, item: int) -> tuple[Codes, Floats]:
        sources, weights = self.statistics.links.column(item)
        return sources, weights * self.statistics.unit[0]

    def depth(self, n: int) -> int:
        return max(self._depth, n, min(3 * n, 128))

    def evidence(
        self,
        histories: Histories,
        profiles: Profiles,
        candidates: Candidates,
        boost: Floats,
        depth: int,
    ) -> Evidence:
        recency = Recency.of(self.statistics, histories, profiles)
        if self._judge:
            least, most = self._judge.user_range
            users = recency.users[:, : len(least)]
            np.minimum(np.maximum(users, least), most, out=users)
        shortlists = self._retrieval(profiles, recency, candidates, boost, depth)
        return Evidence(self.statistics, profiles, recency, shortlists)

    def shortlists(
        self,
        histories: Histories,
        profiles: Profiles,
        candidates: Candidates,
        boost: Floats,
        depth: int,
    ) -> tuple[Codes, Floats]:
        assert self._judge
        evidence = self.evidence(histories, profiles, candidates, boost, depth)
        item, entry, _ = evidence.shortlists
        odds = self._judge.network(Features.of(evidence).values)
        self._judge_new_items(evidence, odds)
        if candidates.repeats and not self.statistics.repeats and len(profiles.item):
            odds = _with_repeats(odds, item, entry, profiles)
        return item, chances(odds)

    def causes(self, histories: Histories, profiles: Profiles, items: Codes) -> Causes:
        """What a score has beyond popularity goes to the history and to the trend, by how far the
        log odds fall without each. The history's part goes to its items by their links."""
        assert self._judge
        network = self._judge.network
        shown = ItemSets(np.arange(len(items) + 1) * items.shape[1], np.maximum(items, 0).ravel())
        everything = np.ones(len(self.statistics.bias), np.float32)
        only = Candidates(None, shown, NO_SETS, False)
        evidence = self.evidence(histories, profiles, only, everything, items.shape[1])
        values, columns = Features.of(evidence)
        no_history, no_trend = values.copy(), values.copy()
        for signal in filter(signals.is_of_history, columns):
            no_history[:, columns[signal]] = 0
        prior = self.statistics.prior[evidence.shortlists.item].prod(axis=2)
        no_history[:, columns[signals.retrieval_score].start] = np.log(prior + signals.LEAST_SCORE)
        neither = no_history.copy()
        if recent := columns.get(signals.trend):
            usual = values[:, columns[signals.popularity].start, None]
            for each in no_trend, neither:
                each[:, recent][:, RECENT_COUNTS] = usual
        odds, *without, floor = (network(x) for x in (values, no_history, no_trend, neither))
        falls = np.maximum(odds - np.stack(without), 0)
        shares = np.maximum(chances(odds) - chances(floor), 0) * falls / (falls.sum(axis=0) + 1e-9)
        if (new := self._judge_new_items(evidence, odds)) is not None:
            shares[0, new], shares[1, new] = chances(odds[new]), 0  # all comes from the history
        by_history, by_trend = np.zeros((2, *items.shape), np.float32)
        for row, found in enumerate(evidence.shortlists.item):
            _, shown_at, found_at = np.intersect1d(items[row], found, return_indices=True)
            by_history[row, shown_at], by_trend[row, shown_at] = shares[:, row, found_at]
        links = self._links_to(profiles, evidence.recency, items)
        return Causes(
            links * by_history[profiles.row_of_each()],
            by_trend * self.statistics.trending[items],
            self.statistics.widely_liked[items],
        )

    def _judge_new_items(self, evidence: Evidence, odds: Floats) -> Flags | None:
        if self._new_items and self._judge and self._judge.new_items:
            return self._new_items.judge(self._judge.new_items, evidence, odds)
        return None

    @cached_property
    def _plain(self) -> LearnedWeights:
        links, bias = self.statistics.links, self.statistics.bias
        weights = links._replace(weight=links.weight * self.statistics.unit[0]).transposed()
        return LearnedWeights(weights, np.ones(len(bias), np.float32), bias)

    @cached_property
    def _retrieval(self) -> Retrieval:
        return Retrieval(self.statistics, self.hops[0])

    def _links_to(self, profiles: Profiles, recency: Recency, items: Codes) -> Floats:
        """Profile entries × n: each entry's share in the links to each item of its list.

        Where no link leads to an item, the shares go by the cosine of factors.
        """
        row, size = profiles.row_of_each(), len(self.statistics.bias)
        weights = recency.weights * (profiles.weight > 0)[:, None]  # a skip is nobody's reason
        keys = (np.arange(len(items))[:, None] * (size + 1) + items).ravel()
        order, parts = np.argsort(keys), np.zeros((len(row), items.shape[1]), np.float32)
        for links, columns in (
            (self.hops[0], [WHOLE, SLOW, FAST]),
            (self.statistics.follows, [SLOW, FAST, LAST]),
            (self.statistics.kin, [FAST]),
        ):
            offsets, entries = spans(links.offsets, profiles.item)
            source = row_of_each(offsets)
            wanted = row[source] * np.int64(size + 1) + links.item[entries]
            place = order[keys[order].searchsorted(wanted).clip(max=len(keys) - 1)]
            hit = keys[place] == wanted
            strength = weights[:, columns].sum(axis=1)[source[hit]] * links.weight[entries[hit]]
            np.add.at(parts, (source[hit], place[hit] % items.shape[1]), strength)
        factors = self.statistics.factors
        for first, last, shown in zip(profiles.offsets, profiles.offsets[1:], items, strict=False):
            own = parts[first:last]
            alike = np.einsum("if,jf", factors[profiles.item[first:last]], factors[shown]).clip(0)
            own += 1e-6 * alike * weights[first:last, WHOLE, None] * ~own.any(axis=0)
            own /= own.sum(axis=0) + np.float32(1e-30)
        return parts


def _with_repeats(odds: Floats, item: Codes, entry: Codes, profiles: Profiles) -> Floats:
    """A network that never saw a repeat cannot judge one, so `repeat_weight` raises its odds."""
    use = np.where((entry < 0) | (profiles.role[entry] != TARGET), 0, profiles.total_weight[entry])
    best = odds.max(axis=1, keepdims=True, where=item >= 0, initial=-30)
    gain = Weighting().repeat_weight * use / np.maximum(use.max(axis=1, keepdims=True), 1e-30)
    raised: Floats = np.logaddexp(odds, best + np.log(gain + 1e-30))
    return np.where(use > 0, raised, odds)
