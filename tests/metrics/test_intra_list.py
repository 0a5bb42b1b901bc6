import numpy as np
import pytest

from offbeat.metrics.intra_list import intra_list_diversity


def same_parity(left, right):
    return np.where((left == 9) | (right == 9), np.nan, left % 2 == right % 2)


def test_lists_weigh_equally_and_pairs_that_cannot_be_compared_are_left_out():
    lists = np.array([[0, 1, 2], [0, 2, 9], [1, -1, -1]], np.int32)
    assert intra_list_diversity(lists, same_parity) == pytest.approx((2 / 3 + 0) / 2)
    assert np.isnan(intra_list_diversity(lists[:, :1], same_parity))


def test_many_lists_are_sampled_evenly():
    lists = np.repeat(np.array([[0, 2] * 5, [0, 1] * 5], np.int32), 50_000, axis=0)
    assert intra_list_diversity(lists, same_parity) == pytest.approx(25 / 45 / 2, abs=0.01)
