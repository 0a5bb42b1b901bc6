import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from offbeat.metrics.detection import Matches, average_precision, moved_to_best


def flags(marks):
    return np.array([mark == "x" for mark in marks])


def test_average_precision_by_hand():
    assert average_precision(np.array([4, 3, 2, 1]), flags("x.x.")) == pytest.approx(5 / 6)
    assert math.isnan(average_precision(np.array([1, 2]), flags("..")))


@pytest.mark.parametrize("marks", ["x...", "...x"])
def test_equal_scores_give_the_base_rate_in_any_order(marks):
    assert average_precision(np.zeros(4), flags(marks)) == 0.25


def test_precision_recall_and_f1():
    exact = Matches.of(flags("x.x.x.x."), flags("x..x...."), np.zeros(8))
    assert (exact.precision, exact.recall, exact.f1) == (0.25, 0.5, 1 / 3)


def test_neighbours_stay_within_their_sequence():
    moved = moved_to_best(flags("..x.."), np.array([0, 2, 1, 3, 0]), np.array([0, 0, 0, 1, 1]))
    assert moved.tolist() == flags(".x...").tolist()


@pytest.mark.parametrize(
    ("marks", "expected"), [(".x.x...x.", 1), ("x...x.x..", 1), ("..x......", 5 / 9)]
)
def test_within_one_position_each_start_needs_a_high_score_of_its_own(marks, expected):
    score = flags(marks)
    near = moved_to_best(flags(".x.x...x."), score, np.zeros(9))
    assert average_precision(score, near) == pytest.approx(expected)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), min_size=1, max_size=20))
def test_near_matches_are_the_most_pairs_that_can_be_made(events):
    flagged, true, cuts = np.array(events).T
    sequence, (a, b) = np.cumsum(cuts), np.ix_(flagged, true)
    reach = (abs(a - b) <= 1) & (sequence[a] == sequence[b])
    most = reach[linear_sum_assignment(reach, maximize=True)].sum()
    assert Matches.of(flagged, true, sequence, slack=1).found == most
