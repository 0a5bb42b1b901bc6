"""Follow links against a count in plain Python."""

from functools import partial
from itertools import permutations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from small_logs import dense, log

from offbeat.cooccurrence.follows import strongest_follows
from offbeat.models.training import Training


def follows(rows, k=64):
    training = Training(log(rows), None)
    return dense(training.follows(partial(strongest_follows, events=training.totals.events, k=k)))


def plain_follows(histories, items):
    counts = np.zeros((items, items))
    for history in histories:
        times = np.array([time for _, time in history])
        for (item, time), (other, later) in permutations(history, 2):
            own, its = (times == time).sum(), (times == later).sum()
            between = ((times > time) & (times < later)).sum()
            if later == time and own <= 8:
                counts[item, other] += max(2 * (own + 1) // 3 / 2, 1) ** -0.7 / 2
            elif later > time and between < 8:
                counts[item, other] += (between + (own + its) / 2) ** -0.7
    np.fill_diagonal(counts, 0)
    events = np.bincount([item for history in histories for item, _ in history])
    return counts / (events[:, None] + 3) / (events + 1) ** 0.2


@given(st.integers(0, 999), st.sampled_from([3, 12, 10_000]))
def test_follows_match_a_plain_count(seed, moments):
    random = np.random.default_rng(seed)
    histories = [[(item, item) for item in range(15)]] + [
        list(zip(random.integers(15, size=size), random.integers(moments, size=size), strict=True))
        for size in random.integers(1, 30, 6)
    ]
    rows = [(u, int(i), None, int(t)) for u, each in enumerate(histories) for i, t in each]
    np.testing.assert_allclose(follows(rows), plain_follows(histories, 15), rtol=0.015)


def test_without_times_the_order_of_rows_is_the_sequence():
    found = follows([("u", "b"), ("u", "c"), ("u", "a")])
    assert (found > 0).tolist() == [[0, 0, 0], [1, 0, 1], [1, 0, 0]]
    assert found[1, 2] > found[1, 0]


def test_only_the_strongest_are_kept():
    rows = [("u", item, None, item) for item in range(6)]
    assert np.flatnonzero(follows(rows, k=2)[0]).tolist() == [1, 2]


def test_a_bulk_import_teaches_no_sequence():
    rows = [("u", item, None, 5) for item in range(300)]
    assert not follows([("u", 300, None, 1), *rows, ("u", 301, None, 9)]).any()
