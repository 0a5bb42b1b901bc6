"""The blend's candidates and signals against their formulas in plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_logs import dense

from offbeat import Recommender
from offbeat.data.histories import NO_FLOATS, Histories
from offbeat.data.interactions import DAY
from offbeat.data.links import Links
from offbeat.models.base import NO_SETS, Candidates
from offbeat.models.blend import signals
from offbeat.models.blend.factors import item_factors
from offbeat.synthetic.music import generate


@pytest.fixture(scope="module")
def small():
    return generate(users=400, items=300, events=15_000)


@pytest.fixture(scope="module")
def fitted(small):
    return Recommender(repeats=True).fit(small.plays, small.tracks["item", "artist"]).fitted


class History:
    """A random history, what the blend makes of it, and its items' weights in plain NumPy."""

    def __init__(self, fitted, seed, size, moments=1000, depth=300, repeats=False, boost=1):
        random, self.statistics = np.random.default_rng(seed), fitted.scorer.statistics
        used = np.flatnonzero(fitted.popularity)
        self.item = random.choice(random.choice(used, size), size).astype(np.int32)
        self.time = fitted.scorer.now - random.integers(moments, size=size) * DAY // 100
        events = Histories(np.array([0, size]), self.item, NO_FLOATS, self.time)
        self.evidence = fitted.scorer.evidence(
            events,
            events.profiles(fitted.scale),
            Candidates(None, NO_SETS, NO_SETS, repeats),
            np.ones(len(fitted.items), np.float32) * boost,
            depth,
        )
        self.candidates = (shortlist := self.evidence.shortlists.item[0])[shortlist >= 0]

        # Events at one time share the mean of their places.
        place = np.array([(self.time > t).sum() + (self.time >= t).sum() for t in self.time]) / 2
        self.later, self.own = place - place.min(), np.unique(self.item)
        self.since = np.array([self.later[self.item == each].min() for each in self.own])
        rare = np.exp(self.statistics.counts[self.own, 0]) ** -0.5
        weights = [self.since >= 0, rare, 0.95**self.since, 0.7**self.since, self.since == 0]
        self.whole, self.rare, self.slow, self.fast, self.last = (
            each / np.sqrt(each.sum()) for each in weights
        )

    def signal(self, function):
        return function(self.evidence)[0, :, : len(self.candidates)]

    def summed(self, matrix, *weights):
        return np.array(weights) @ matrix[self.own]

    def link_sums(self):
        """Profile links, follow links and kin, each summed by its columns of weights."""
        links, follows, kin = (
            dense(getattr(self.statistics, name)) for name in ("links", "follows", "kin")
        )
        floor = 0.05 * self.slow.max()
        lately = np.array([self.slow, self.fast, self.last]) * (self.slow > floor)
        return (
            self.summed(links, self.whole, self.rare, self.slow, self.fast),
            self.summed(follows, *lately),
            self.summed(kin, self.fast * (self.fast > floor))[0],
        )

    def retrieval_scores(self):
        links, follows, kin = self.link_sums()
        parts = np.array([links[[0, 2, 3]].sum(axis=0), follows.sum(axis=0), kin])
        parts[:, self.own] = 0
        mixed = [1, 1, 0.3] @ (parts / np.maximum(parts.max(axis=1, keepdims=True), 1e-9))
        scores = (mixed + self.statistics.prior[:, 0]) * self.statistics.prior[:, 1]
        scores[self.own] = 0
        return scores


def strong(weights):
    return weights * (weights > 0.05 * weights.max())


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-3)


seeds, sizes, moments = (
    st.integers(0, 999),
    st.sampled_from([1, 2, 9, 60]),
    st.sampled_from([3, 999]),
)


@given(seeds, sizes, moments)
def test_link_signals_sum_the_history_by_each_weighting(fitted, seed, size, moments):
    history = History(fitted, seed, size, moments)
    links, follows, _ = history.link_sums()
    close(history.signal(signals.profile_links), np.log1p(links[:, history.candidates]))
    close(history.signal(signals.follow_links), np.log1p(follows[:, history.candidates]))


@given(seeds, sizes)
def test_candidates_are_the_best_by_the_fixed_mix(fitted, seed, size):
    history = History(fitted, seed, size, depth=20)
    scores = history.retrieval_scores()
    close(np.sort(scores[history.candidates]), np.sort(scores)[-20:])
    close(history.signal(signals.retrieval_score)[0], np.log(scores[history.candidates] + 1e-3))


@given(seeds)
def test_boosts_choose_half_of_the_candidates(fitted, seed):
    boost = np.random.default_rng(seed).random(len(fitted.items), np.float32) ** 4
    history = History(fitted, seed, 9, depth=20, boost=boost)
    sure = np.argsort(-(scores := history.retrieval_scores()))[:10]
    scores[sure] = 0
    assert set(history.candidates) == {*sure, *np.argsort(-scores * boost)[:10]}


@given(seeds, sizes, moments)
def test_similarities_compare_each_candidate_with_the_history(fitted, seed, size, moments):
    history = History(fitted, seed, size, moments)
    statistics, candidates = history.statistics, history.candidates
    vectors = dense(statistics.vectors)
    shared = history.summed(vectors, strong(history.slow)) @ vectors[candidates].T
    close(history.signal(signals.usage_similarity), np.log1p(10 * shared))
    for signal, factors, weights in (
        (signals.factors, statistics.factors, (history.whole, history.fast)),
        (signals.follow_factors, statistics.follow_factors, (history.slow, history.fast)),
    ):
        sums = history.summed(factors, *weights)
        lengths = np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
        np.testing.assert_allclose(
            history.signal(signal), sums / lengths @ factors[candidates].T, atol=5e-3
        )


def test_for_the_next_item_items_are_also_alike_by_what_follows_them(small):
    fitted = Recommender(next_item=True).fit(small.plays).fitted
    follows = dense(fitted.scorer.statistics.follows.first(48))
    follows /= np.linalg.norm(follows, axis=1, keepdims=True) + 1e-9
    history = History(fitted, 0, 9)
    alike = follows @ follows[history.candidates].T
    shared = history.summed(alike, strong(history.slow), history.last)
    close(history.signal(signals.follow_similarity), np.log1p(10 * shared))


@given(seeds, sizes)
def test_the_attribute_signal_is_the_share_of_the_same_artist(fitted, seed, size):
    history, artist = History(fitted, seed, size), fitted.catalog.attributes["artist"].to_numpy()
    weights = map(strong, (history.whole, history.fast, history.last))
    shares = history.summed(artist[:, None] == artist[history.candidates], *weights)
    close(history.signal(signals.attributes), np.log1p(10 * shares))


@given(seeds, st.sampled_from([9, 60]))
def test_diversity_is_the_mean_distance_to_the_three_items_before(fitted, seed, size):
    history = History(fitted, seed, size)
    factors = history.statistics.follow_factors
    latest = factors[history.own[np.argsort(history.since, kind="stable")]]
    found = history.signal(signals.diversity)
    close(found[0], 1 - factors[history.candidates] @ latest[:3].mean(axis=0))
    close(found[1], 1 - latest[0] @ latest[1:4].mean(axis=0))
    close(found[2], 1 - latest[1] @ latest[2:5].mean(axis=0))


@given(seeds, sizes, moments)
def test_own_use_counts_and_dates_each_repeat(fitted, seed, size, moments):
    history = History(fitted, seed, size, moments, repeats=True)
    start, end = history.statistics.period
    age, found = (end - history.time) / (end - start), history.signal(signals.own_use)
    assert set(history.own) <= set(history.candidates)
    for column, item in zip(found.T, history.candidates, strict=True):
        if not (its := history.item == item).any():
            assert not column.any()
            continue
        later, ages = history.later[its], age[its]
        by_events = [its.sum(), (0.99**later).sum(), (0.9**later).sum(), later.min()]
        by_time = [(0.5 ** (ages / half_life)).sum() for half_life in (0.04, 0.17)]
        lately = later.min() == 0
        close(
            column,
            [1, *np.log1p(by_events), lately, *np.log1p(by_time), np.log(ages.min() + 0.003)],
        )


def test_trends_are_counts_that_halve_with_age(fitted, small):
    (start, end), plays = fitted.scorer.statistics.period, small.plays
    assert (start, end) == tuple(plays["time"].dt.epoch("us").sort()[[0, -1]])
    item, age = (
        fitted.items.encode(plays["item"]),
        (end - plays["time"].dt.epoch("us")) / (end - start),
    )
    for column, half_life in zip((3, 4, 5), (0.01, 0.04, 0.17), strict=True):
        faded = np.bincount(item, 0.5 ** (age.to_numpy() / half_life), len(fitted.items))
        expected = np.log((faded + 0.3) / (faded.sum() / np.count_nonzero(fitted.popularity) + 0.3))
        np.testing.assert_allclose(fitted.scorer.statistics.trends[:, column], expected, atol=0.05)


def test_factors_join_items_that_share_no_link():
    # Two stars: every item links to the hub of its parity alone.
    hub = np.arange(40, dtype=np.int32) % 2
    factors = item_factors(Links(np.arange(41), hub, np.ones(40, np.float32)))
    assert factors[2] @ factors[4] == pytest.approx(1, abs=1e-3)
    assert abs(factors[2] @ factors[5]) < 0.05


def test_profile_links_are_the_plain_models_weights(small, fitted):
    plain = fitted.model.plain().replace(exponent=1, popularity_penalty=0, trend=0)
    (weights,) = Recommender(plain, None).fit(small.plays, small.tracks).fitted.scorer.hops
    statistics = fitted.scorer.statistics
    close(dense(statistics.links) * statistics.unit, dense(weights))
