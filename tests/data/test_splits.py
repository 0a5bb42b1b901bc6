import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbeat.data import splits
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError


def log(**columns):
    return Interactions.from_frame(pl.DataFrame(columns))


def timed(times, users=None):
    return log(user=users or [1] * len(times), item=range(len(times)), time=times)


@pytest.fixture(scope="module")
def events():
    random = np.random.default_rng(0)
    return log(user=random.integers(100, size=20_000), item=random.integers(200, size=20_000))


@given(st.lists(st.integers(0, 5), min_size=2), st.floats(0.01, 0.99))
def test_a_time_cut_is_the_nearest_one_that_keeps_equal_times_together(times, share):
    time = np.array([*times, 2, 3])
    test = splits.time_split(timed(time.tolist()), share)
    assert time[~test].max() < time[test].min()
    nearest = min(abs((time >= cut).mean() - share) for cut in np.unique(time)[1:])
    assert abs(test.mean() - share) == pytest.approx(nearest)


def test_undated_events_stay_in_training():
    assert splits.time_split(timed([None, 1, 2]), 0.9).tolist() == [False, False, True]


def test_a_cut_at_a_date_includes_it():
    assert splits.split_at(timed([4, 5, 6]), 5).tolist() == [False, True, True]


def test_a_log_with_one_time_is_split_at_random():
    events = timed([7] * 50)
    with pytest.raises(InputError, match="different times"):
        splits.time_split(events)


def test_a_random_split_follows_pairs_and_the_seed_but_not_rows(events):
    test = splits.random_split(events, 0.3, seed=1)
    pair = events.user * 200 + events.item
    order = np.random.default_rng(1).permutation(len(events))
    assert test.mean() == pytest.approx(0.3, abs=0.02)
    assert not set(pair[test]) & set(pair[~test])
    assert (splits.random_split(events.take(order), 0.3, seed=1) == test[order]).all()
    assert (splits.random_split(events, 0.3, seed=2) & test).mean() == pytest.approx(0.09, abs=0.02)


def test_where_repeats_count_a_pair_falls_on_both_sides_but_a_doubled_line_does_not(events):
    test = splits.random_split(events, repeats=True)
    pair = events.user * 200 + events.item
    order = np.random.default_rng(1).permutation(len(events))
    shuffled = splits.random_split(events.take(order), repeats=True)
    assert set(pair[test]) & set(pair[~test])
    assert sorted(pair[order][shuffled]) == sorted(pair[test])
    doubled = splits.random_split(
        log(user=[1] * 200, item=[1] * 200, time=[*range(100)] * 2), repeats=True
    )
    assert 0 < doubled.sum() < 200
    assert (doubled[:100] == doubled[100:]).all()


def test_a_training_part_can_be_split_again_with_the_same_seed(events):
    training = events.take(~splits.random_split(events))
    assert splits.random_split(training).mean() == pytest.approx(0.2, abs=0.02)


def test_folds_test_everything_once_but_guests(events):
    folds = np.array(splits.k_fold(events, 4))
    assert (folds.sum(axis=0) == 1).all()
    assert folds.mean(axis=1) == pytest.approx(0.25, abs=0.02)
    assert np.sum(splits.k_fold(log(user=[None, 1], item=[1, 2])), axis=0).tolist() == [0, 1]


def test_leave_last_out_takes_a_last_basket_whole_and_leaves_a_history():
    events = timed([9, 1, 9, 4, 4, 1, 2], users=[1, 1, 1, 2, 2, None, None])
    assert np.flatnonzero(splits.leave_last_out(events)).tolist() == [0, 2]
    assert splits.leave_last_out(log(user=[1, 2, 1], item=[3, 2, 1])).tolist() == [0, 0, 1]
