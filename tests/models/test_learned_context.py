"""`LearnedContext` against its formula in plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_logs import dense, log

from offbeat import LearnedContext, Recommender, Weighting
from offbeat.data.interactions import DAY


def plain_weights(liked, ridge, damping):
    """Each item's ridge regression on those that it meets more often than chance."""
    weight = np.rint(256 / np.sqrt(np.maximum(liked.sum(axis=1), 4))) * liked.any(axis=1)
    counts = (liked.T * weight) @ liked
    own = counts.diagonal()
    penalty = ridge * own.sum() / liked.sum() + damping * own
    weights = np.zeros_like(counts)
    for item, together in enumerate(counts):
        attracted = together * weight.sum() - own[item] * own > weight.sum() / 2
        near = np.flatnonzero(attracted & (np.arange(len(own)) != item))
        system = counts[np.ix_(near, near)] + np.diag(penalty[near])
        weights[near, item] = np.linalg.solve(system, together[near])
    return np.maximum(weights, 0)


@given(
    st.integers(0, 99),
    st.sampled_from([0.5, 1]),
    st.sampled_from([-0.5, 0, 0.6]),
    st.sampled_from([0, 1]),
    st.sampled_from([1, 2]),
)
def test_scores_follow_the_formula(seed, exponent, penalty, trend, emphasis):
    random = np.random.default_rng(seed)
    used = random.random((60, 12)) < np.linspace(0.15, 0.6, 12)
    ratings = random.integers(1, 6, used.shape) * used
    recent = used & (random.random(used.shape) < random.random(12))
    events = log(
        [(u, i, ratings[u, i], 100 * DAY * recent[u, i]) for u, i in np.argwhere(used).tolist()]
    )
    model = LearnedContext(
        contexts="profiles", ridge=2, exponent=exponent, popularity_penalty=penalty, trend=trend
    )
    recommender = Recommender(model, None, weighting=Weighting(emphasis=emphasis)).fit(events)

    learned, weights = (
        dense(recommender.fitted.scorer.weights).T,
        plain_weights(ratings >= 3, 2, 0.5),
    )
    np.testing.assert_allclose(learned ** (1 / exponent), weights, atol=5e-3)
    popularity = used.sum(axis=0)
    rise = (recent.sum(axis=0) + 3) / (popularity * recent.sum() / used.sum() + 3)
    gain = rise**trend / (popularity / popularity.max()) ** penalty
    expected = np.array([1, 0.5, 0.25]) ** emphasis @ learned[:3] * gain
    result = recommender.recommend(history={0: 5, 1: 3, 2: 2}, n=9)
    assert result.scores == pytest.approx(expected[result.items], rel=1e-4)


def test_it_finds_a_planted_companion_behind_a_best_seller():
    random = np.random.default_rng(0)
    rows = [(user, f"noise{item}") for user in range(400) for item in random.integers(50, size=3)]
    rows += [(user, "hit") for user in range(0, 400, 2)]
    rows += [(user, item) for user in range(20) for item in ("tent", "stove")]
    recommender = Recommender(LearnedContext(), None).fit(log(rows))
    assert recommender.recommend(history=["tent"]).items[0] == "stove"
