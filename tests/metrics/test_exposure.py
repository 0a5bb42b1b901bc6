import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbeat.metrics import exposure
from offbeat.metrics.hits import Hits, ItemSets

POPULARITY = np.array([10, 8, 5, 2, 2, 1, 1, 1, 1, 1, 0, 0])
LISTS = np.array([[0, 2, 3], [1, 0, -1]], np.int32)
HITS = Hits.of(LISTS, ItemSets(np.array([0, 3, 4]), np.array([0, 3, 9, 0], np.int32)))
SHOWN = exposure.exposure(LISTS, len(POPULARITY))


def test_coverage_counts_what_is_shown_and_aggregate_diversity_what_is_right():
    assert SHOWN.tolist() == np.bincount(LISTS[LISTS >= 0], minlength=12).tolist()
    assert (exposure.coverage(SHOWN), exposure.aggregate_diversity(HITS)) == (4, 2)


def test_epc_weighs_each_hit_by_its_rank():
    assert exposure.epc(HITS, POPULARITY) == pytest.approx(0.8 / 2 / (1 + 1 / 2 + 1 / np.log2(3)))


@given(st.lists(st.integers(0, 9), min_size=1).filter(any))
def test_gini_is_half_the_relative_mean_difference(counts):
    shown = np.array(counts)
    expected = np.abs(shown[:, None] - shown).mean() / shown.mean() / 2
    assert exposure.gini(shown) == pytest.approx(expected)


def test_shares_of_slots():
    assert exposure.bestseller_share(SHOWN, POPULARITY) == 2 / 5
    assert exposure.long_tail_share(SHOWN, POPULARITY) == 2 / 5
    curve = exposure.exposure_curve(SHOWN, POPULARITY, np.array([0, 1, 3, 4, 12]) / 12)
    assert curve == pytest.approx([0, 0.4, 0.8, 0.9, 1])


def test_an_item_outside_the_catalogue_is_refused():
    with pytest.raises(ValueError, match="catalogue of 3"):
        exposure.exposure(LISTS, 3)
