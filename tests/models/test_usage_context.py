import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_logs import dense, from_table, log, rating_tables, two_groups

from offbeat import Recommender, UsageContext
from offbeat.data.interactions import MINUTE
from offbeat.errors import InputError, SettingsError


def fit(events, **settings):
    return Recommender(UsageContext(**settings), None).fit(events)


def similarities(recommender):
    vectors = dense(recommender.fitted.scorer.vectors).astype(float)
    return vectors @ vectors.T


@given(rating_tables(blanks=False), st.sampled_from([0, 0.5]))
def test_predictions_are_equation_5(table, bias_weight):
    recommender = fit(from_table(table), measure="poisson", bias_weight=bias_weight, scale=(-9, 19))
    alike, rated = similarities(recommender), table != 0
    np.fill_diagonal(alike, 0)
    means = table.sum(axis=1, keepdims=True) / rated.sum(axis=1, keepdims=True)
    bias = bias_weight * ((table - means) * rated).sum(axis=0) / (rated.sum(axis=0) + 10)
    with np.errstate(invalid="ignore"):
        expected = bias + ((table - bias) * rated) @ alike / (rated @ alike)
    user, item = np.indices(table.shape).reshape(2, -1)
    found = recommender.predict(pl.DataFrame({"user": user, "item": item}))
    np.testing.assert_allclose(
        found["prediction"], np.where(np.isnan(expected), means, expected).ravel(), atol=1e-3
    )
    np.testing.assert_array_equal(found["source"] == "user_mean", np.isnan(expected).ravel())


@given(rating_tables(), st.sampled_from([1, 4, 200]), st.sampled_from([2, 25]))
def test_lists_rank_by_the_sum_of_similarity_times_preference(table, n, vector_size):
    recommender = fit(from_table(table), measure="poisson", scale=(1, 5), vector_size=vector_size)
    preference = np.where(table == 0, 0, np.nan_to_num((table - 1) / 4, nan=1))
    scores = np.where(table == 0, preference @ similarities(recommender), -1)
    for user, row in enumerate(scores):
        result = recommender.recommend(user, n=n)
        np.testing.assert_allclose(result.scores, np.sort(row[row >= 0])[::-1][:n], atol=1e-4)
        np.testing.assert_allclose(result.scores, row[result.items], atol=1e-4)


@given(rating_tables())
def test_similar_items_are_equation_4(table):
    recommender = fit(from_table(table), measure="poisson")
    result = recommender.similar(0, 200)
    np.testing.assert_allclose(result.scores, similarities(recommender)[0, result.items], atol=1e-5)


def test_ranking_by_prediction_shows_predictions():
    recommender = fit(two_groups(), rank_by="prediction")
    lists = recommender.recommend_all(3)
    np.testing.assert_allclose(lists["score"], recommender.predict(lists)["prediction"], rtol=1e-6)


def test_a_threshold_takes_the_place_of_k():
    sizes = [
        len(fit(two_groups(items=40), threshold=t).fitted.scorer.vectors.item) for t in (0, 3, 1e6)
    ]
    assert sizes[0] > sizes[1] > sizes[2] == 0
    assert UsageContext(threshold=3).vector_size == 1000


@pytest.mark.parametrize("contexts", ["sessions", "gaps"])
def test_sessions_keep_apart_what_a_profile_joins(contexts):
    events = log(
        [("u", item, None, at // 2 * 90 * MINUTE, at // 2) for at, item in enumerate("abcd")]
    )
    joined, apart = (
        fit(events, measure="binary", contexts=kind) for kind in ("profiles", contexts)
    )
    assert joined.fitted.scorer.vectors.row(0)[0].tolist() == [1, 2, 3]
    assert apart.fitted.scorer.vectors.row(0)[0].tolist() == [1]


@pytest.mark.parametrize(
    ("contexts", "cause"), [("sessions", "basket column"), ("gaps", "time column")]
)
def test_contexts_that_the_log_lacks(contexts, cause):
    with pytest.raises(InputError, match=cause):
        fit(two_groups(), contexts=contexts)


def test_a_wrong_measure_is_refused_with_the_choices():
    with pytest.raises(SettingsError, match="chi2, log-likelihood, poisson"):
        UsageContext(measure="chi")
