import numpy as np
import polars as pl
import pytest

from offbeat import SVD, BiasedMF
from offbeat.data.interactions import Interactions
from offbeat.data.links import Links
from offbeat.errors import LimitError
from offbeat.kernels.grouping import offsets_of
from offbeat.metrics.accuracy import rmse
from offbeat.models import least_squares
from offbeat.models.matrix import Matrix
from offbeat.models.training import Training


@pytest.fixture(scope="module")
def planted():
    random = np.random.default_rng(0)
    ratings = 3 + random.normal(0, 0.7, (300, 2)) @ random.normal(size=(2, 200))
    return ratings.astype(np.float32), random.random(ratings.shape) < 0.5


def training_on(ratings, known):
    user, item = np.nonzero(known)
    frame = pl.DataFrame({"user": user, "item": item, "rating": ratings[known]})
    return Training(Interactions.from_frame(frame))


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize("empty_is_zero", [False, True])
def test_folding_in_solves_the_normal_equations(biased, empty_is_zero):
    random = np.random.default_rng(0)
    values = random.random((20, 30), np.float32) * (random.random((20, 30)) < 0.4)
    filled = values > 0
    rows = Links(offsets_of(filled.sum(1)), np.nonzero(filled)[1].astype(np.int32), values[filled])
    objective = least_squares.Objective(0.5 if empty_is_zero else 0.01, 2, empty_is_zero, biased)
    factors = objective.factorize(Matrix.of(rows, 30), 5, 3, seed=0)

    free = factors.items[:, int(biased) :].astype(float)
    for row, found in zip(values, factors.estimates(rows), strict=True):
        weight = np.where(row > 0, 1 + 2 * row, empty_is_zero)
        times = 1 if empty_is_zero else np.count_nonzero(row) + least_squares._PRIOR
        system = (free.T * weight) @ free + objective.penalty * times * np.eye(free.shape[1])
        bias = factors.items[:, 0] * biased
        expected = bias + free @ np.linalg.solve(system, (free.T * weight) @ (row - bias))
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("model", [SVD, BiasedMF])
def test_planted_ratings_are_recovered_on_any_scale(planted, model):
    ratings, known = planted
    asked = np.array(np.nonzero(~known), np.int32, order="C")
    predicted = {}
    for unit in (1, 20):
        training = training_on(unit * ratings, known)
        scorer = model(factors=6, regularization=0.005, rank_by="prediction").fit(training)
        predicted[unit] = scorer.predict(training.profiles, *asked) / unit
    assert rmse(predicted[1], ratings[~known]) < 0.1 * ratings.std()
    np.testing.assert_allclose(predicted[20], predicted[1], atol=0.01)
    np.testing.assert_allclose(
        scorer.scores(training.profiles)[~known] / 20, predicted[20], atol=1e-4
    )


def test_factors_that_would_not_fit_are_refused_with_the_estimate(planted):
    with pytest.raises(LimitError, match=r"svd needs about 12,00\d.\d GB.*fewer factors"):
        SVD(factors=1_000_000).fit(training_on(*planted))
