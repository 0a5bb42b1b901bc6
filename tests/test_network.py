import numpy as np
import pytest

from offbeat.network import Examples, Network, chances, train


def random_network(random, units, features):
    weights, bias, output = random.standard_normal((3, units, features), np.float32)
    return Network(weights, bias[:, 0].copy(), output[:, 0].copy())


def examples(odds_of, lists=3000):
    """Three features of unlike sizes, and hits drawn by the planted odds."""
    random = np.random.default_rng(0)
    features = random.standard_normal((lists, 3, 20), np.float32)
    odds = odds_of(*features.transpose(1, 0, 2))
    hit = random.random(odds.shape) < chances(odds)
    scaled = features * np.float32([[1], [50], [1]]) + np.float32([[0], [0], [7]])
    return Examples(scaled, hit, np.ones_like(hit)), odds


@pytest.mark.parametrize("width", [1, 4, 11])
def test_the_odds_are_a_linear_term_plus_relus(width):
    random = np.random.default_rng(width)
    network, features = random_network(random, 5, width), random.random((6, width, 19), np.float32)
    units = network.weights @ features + network.bias[:, None]
    units[:, 1:] = units[:, 1:].clip(0)
    np.testing.assert_allclose(network(features), network.output @ units, atol=1e-4)
    np.testing.assert_array_equal(network(features, np.array([4, 1])), network(features)[[4, 1]])


def test_a_mean_of_networks_gives_the_mean_of_their_odds():
    random = np.random.default_rng(0)
    one, other = random_network(random, 4, 6), random_network(random, 4, 6)
    features = random.random((5, 6, 9), np.float32)
    expected = (one(features) + other(features)) / 2
    np.testing.assert_allclose(Network.mean_of([one, other])(features), expected, atol=1e-4)


def test_without_hidden_units_it_is_logistic_regression():
    network = train(examples(lambda a, b, c: a - 0.5 * b - 2)[0])
    np.testing.assert_allclose(network.weights[0] * [1, 50, 1], [1, -0.5, 0], atol=0.05)


def test_hidden_units_learn_what_no_line_can():
    given, odds = examples(lambda a, b, c: 2 * abs(a) - 4)
    line, bent = (train(given, hidden=units, ranking=True) for units in (0, 8))
    assert abs(np.corrcoef(line(given.features).ravel(), odds.ravel())[0, 1]) < 0.2
    assert np.corrcoef(bent(given.features).ravel(), odds.ravel())[0, 1] > 0.97


@pytest.mark.parametrize("ranking", [False, True])
def test_padding_and_lists_left_out_teach_nothing(ranking):
    (features, hit, present), _ = examples(lambda a, b, c: a - 2, lists=400)
    present[:, 15:], hit[:, 15:], lists = False, False, np.arange(400) % 3 > 0
    spoiled = features.copy()
    spoiled[:, :, 15:] *= -3
    spoiled[~lists] *= -3
    clean, other = (
        train(Examples(each, hit, present), hidden=2, ranking=ranking, steps=40, lists=lists)
        for each in (features, spoiled)
    )
    np.testing.assert_allclose(clean.weights, other.weights, atol=1e-5)
