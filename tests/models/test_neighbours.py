import numpy as np
import polars as pl
import pytest
from small_logs import dense, log

from offbeat import ItemKNN, Recommender, UserKNN
from offbeat.data.interactions import Interactions
from offbeat.errors import LimitError
from offbeat.models import memory
from offbeat.models.training import Training

USERS, ITEMS, K = 60, 50, 3
EVERY_PAIR = np.indices((USERS, ITEMS), np.int32).reshape(2, -1)


@pytest.fixture(scope="module")
def rated():
    random = np.random.default_rng(0)
    ratings = random.uniform(1.5, 5, (USERS, ITEMS)).astype(np.float32)
    return np.where(random.random(ratings.shape) < 0.4, ratings, np.nan)


@pytest.fixture(scope="module")
def training(rated):
    user, item = np.nonzero(~np.isnan(rated))
    frame = pl.DataFrame({"user": user, "item": item, "rating": rated[user, item]})
    return Training(Interactions.from_frame(frame), (1, 5))


def correlations(rows, shrinkage):
    """Cosines over the columns that both rows have."""
    has, values = 1.0 * ~np.isnan(rows), np.nan_to_num(rows)
    squares, shared = values**2 @ has.T, has @ has.T
    with np.errstate(invalid="ignore"):
        return values @ values.T / np.sqrt(squares * squares.T) * shared / (shared + shrinkage)


def best(similarity):
    """Only the K largest positive entries of each row."""
    similarity = np.nan_to_num(similarity).clip(0)
    return similarity * (similarity >= np.sort(similarity)[..., -K, None])


def mean_votes(similarity, votes):
    weights = best(similarity[:, None, :] * ~np.isnan(votes.T))
    with np.errstate(invalid="ignore"):
        return (weights * np.nan_to_num(votes.T)).sum(axis=2) / weights.sum(axis=2)


def unit(rows, shrinkage=0):
    return rows / np.sqrt((rows**2).sum(axis=1, keepdims=True) + shrinkage)


def test_item_knn_predicts_by_adjusted_cosine(rated, training):
    similarity = correlations((rated - np.nanmean(rated, axis=1, keepdims=True)).T, 5)
    np.fill_diagonal(similarity, 0)
    means = np.nanmean(rated, axis=0)
    expected = means + mean_votes(similarity, (rated - means).T).T
    scorer = ItemKNN(neighbours=K, shrinkage=5).fit(training)
    predicted = scorer.predict(training.profiles, *EVERY_PAIR)
    np.testing.assert_allclose(predicted, expected.ravel(), rtol=1e-4)


def test_user_knn_predicts_by_pearson_correlation(rated, training):
    means = np.nanmean(rated, axis=1, keepdims=True)
    expected = means + mean_votes(correlations(rated - means, 5), rated - means)
    scorer = UserKNN(neighbours=K, shrinkage=5).fit(training)
    predicted = scorer.predict(training.profiles, *EVERY_PAIR)
    np.testing.assert_allclose(predicted, expected.ravel(), rtol=1e-4)


def test_item_knn_links_the_nearest_items_by_cosine(rated, training):
    columns = unit(np.nan_to_num((rated - 1) / 4).T, shrinkage=2)
    expected = best(columns @ columns.T * (1 - np.eye(ITEMS)))
    links = ItemKNN(list_neighbours=K, list_shrinkage=2).fit(training).hops[0]
    np.testing.assert_allclose(dense(links), expected, 1e-5)


def test_user_knn_sums_what_the_nearest_users_like(rated, training):
    rows = unit(np.nan_to_num(rated - 1))
    scores = UserKNN(list_neighbours=K).fit(training).scores(training.profiles)
    np.testing.assert_allclose(np.nan_to_num(scores), best(rows @ rows.T) @ rows, 1e-5)


def test_links_that_would_not_fit_are_refused_with_the_estimate(training, monkeypatch):
    monkeypatch.setattr(memory, "_installed", lambda: 1000)
    with pytest.raises(LimitError, match=r"item-knn needs about [\d.]+ GB.*list_neighbours"):
        ItemKNN().fit(training)


def test_items_can_be_compared_by_their_sessions():
    baskets = [("tea", "jam"), ("nail", "saw")] * 3
    rows = [(1, item, None, 0, at) for at, basket in enumerate(baskets) for item in basket]
    model = Recommender(ItemKNN(contexts="sessions"), None).fit(log(rows))
    found = model.recommend(history=["saw"], n=2)
    assert (found.items[0], found.sources) == ("nail", ["model", "fallback"])
