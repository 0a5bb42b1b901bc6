import numpy as np
import pytest

from offbeat.metrics.bootstrap import Bootstrap


@pytest.mark.parametrize("users", [500, 50_000])
def test_the_interval_is_as_wide_as_theory_says(users):
    values = np.random.default_rng(0).exponential(size=users)
    low, high = Bootstrap(np.arange(users)).interval(values)
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() / users**0.5, rel=0.1)


def test_testing_the_same_users_again_does_not_narrow_it():
    user, values = np.arange(0, 600, 2), np.random.default_rng(0).random(300)
    again = Bootstrap(np.tile(user, 5)).interval(np.tile(values, 5))
    assert again == pytest.approx(Bootstrap(user).interval(values))
