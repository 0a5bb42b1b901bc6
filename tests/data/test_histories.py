import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_logs import log

from offbeat.data.interactions import MINUTE
from offbeat.data.sessions import sessions_from_gaps, windows
from offbeat.kernels.grouping import sort_span
from offbeat.kernels.top_k import item_of, key_buffer, score_of, sort_best, top_k
from offbeat.models.training import Training


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 5), min_size=1, max_size=80))
def test_sort_span_is_a_stable_sort(values):
    keys, order = np.array(values), np.empty(len(values), np.int64)
    sort_span(keys, order, len(keys), np.empty(len(keys) + 257, np.int64))
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))


@numba.njit
def _best(scores, items, least, k):
    keys, ordered = key_buffer(k), np.empty(k, np.int64)
    size = top_k(scores, items, least, k, keys)
    sort_best(keys, size, ordered)
    return [(item_of(key), score_of(key)) for key in ordered[:size]]


@given(st.integers(1, 700), st.floats(0, 1), st.integers(0, 99), st.sampled_from([-9, 0, 2]))
def test_the_best_k_in_order_with_ties_by_item(size, share, seed, least):
    random, k = np.random.default_rng(seed), max(1, int(share**3 * size))
    scores = random.integers(-20, 21, size).astype(np.float32) / 7
    scores[scores == 20 / np.float32(7)] = np.nan
    for items in np.arange(size, dtype=np.int32), random.permutation(size).astype(np.int32):
        best = [at for at in np.lexsort((items, -scores)) if scores[at] >= least][:k]
        given = items[: 0 if (items == np.arange(size)).all() else size]
        assert _best(scores, given, np.float32(least), k) == [
            (items[at], scores[at]) for at in best
        ]


@pytest.mark.parametrize(
    ("rows", "rating"),
    [
        ([("u", "a", 5, 2), ("u", "a", 1, 1)], 5),
        ([("u", "a", 1), ("u", "a", 5)], 3),
        ([("u", "a", 1, 2), ("u", "a", 4, 2), ("u", "a", 5, 1)], 2.5),
        ([("u", "a", 4, 1), ("u", "a", None, 2)], 4),
    ],
)
def test_a_repeated_pair_keeps_the_later_rating_or_the_mean(rows, rating):
    profiles = Training(log(rows), (1, 5)).profiles
    assert profiles.rating.tolist() == [rating]
    assert profiles.weight.tolist() == [(rating - 1) / 4]
    assert profiles.total_weight.tolist() == [len(rows) * (rating - 1) / 4]


def test_each_guest_basket_stands_alone():
    rows = [
        ("u", "a", None, 0, 1),
        (None, "a", None, 0, 2),
        (None, "b", None, 0, 2),
        (None, "c", None, 0, 3),
    ]
    assert np.diff(Training(log(rows)).profiles.offsets).tolist() == [1, 2, 1]


def test_a_long_row_is_dealt_out_whole():
    profiles = Training(log([("u", item) for item in range(25)] + [("v", 0)])).profiles
    pieces, origin = profiles.split(10)
    assert np.diff(pieces.offsets).tolist() == [9, 8, 8, 1]
    assert origin.tolist() == [0, 0, 0, 1]
    assert sorted(pieces.item[:25]) == list(range(25))


def test_sessions_end_at_a_pause_and_at_another_user():
    minutes = [("u", 61), ("v", 61), ("u", 0), ("u", 30), ("u", 122)]
    events = log([(user, "a", None, minute * MINUTE) for user, minute in minutes])
    assert sessions_from_gaps(events, 60 * MINUTE).tolist() == [0, 2, 0, 0, 1]


def test_windows_never_part_equal_times():
    events = log([("u", "a", None, time) for time in [1, 2, 2, 2, 3, 4, 5]])
    assert windows(events, 2).tolist() == [0, 0, 0, 0, 1, 1, 2]
