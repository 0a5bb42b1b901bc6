import math

import numba
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from offbeat.cooccurrence.measures import MEASURES, significance

cells = st.integers(1, 10**6)
_score = numba.njit(lambda *table: significance(*table))


def score(measure, o11, o12, o21, o22):
    margins = o11, o11 + o12, o11 + o21, o11 + o12 + o21 + o22
    return _score(MEASURES.index(measure), *map(float, margins))


@given(cells, cells, cells, cells)
def test_chi2_and_log_likelihood_match_scipy(o11, o12, o21, o22):
    assume(o11 * o22 > o12 * o21)
    table = [[o11, o12], [o21, o22]]
    yates = stats.chi2_contingency(table, correction=True).statistic
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert score("chi2", o11, o12, o21, o22) == pytest.approx(yates, rel=1e-6, abs=1e-6)
    assert score("log-likelihood", o11, o12, o21, o22) == pytest.approx(g, rel=1e-6, abs=1e-6)


def test_poisson_is_stirlings_approximation():
    by_hand = 30 * (math.log(30) - math.log(2) - 1) + math.log(60 * math.pi) / 2 + 2
    assert score("poisson", 30, 10, 20, 940) == pytest.approx(by_hand)
    assert by_hand == pytest.approx(-stats.poisson.logpmf(30, 2), abs=0.01)


@pytest.mark.parametrize("measure", MEASURES[:3])
def test_avoidance_and_a_zero_margin_score_nothing(measure):
    assert score(measure, 1, 500, 500, 1) == 0
    assert score(measure, 10, 90, 0, 0) == 0


def test_counts_whose_products_overflow_integers():
    assert score("chi2", 10**9, 0, 0, 10**9) == pytest.approx(2e9)
