import numpy as np
import polars as pl
import pytest

from offbeat.data.ids import UNKNOWN
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.fit.holdout import HoldOut

PAST = [("ann", "b", 5), ("ann", "c", 1), ("bob", "b", 4), ("bob", "d", 4), ("cy", "b", 3)]
FUTURE = [
    ("ann", "a", 5),  # an item that training lacks
    ("ann", "b", 5),  # a repeat
    ("ann", "d", 4),
    ("bob", "c", 2),  # not liked
    ("dee", "c", None),  # a new user
    (None, "d", 5),
]
SCALE = Scale(1, 5)


def log(rows):
    return Interactions.from_frame(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"))


@pytest.fixture(params=["own codes", "shared codes"])
def parts(request):
    if request.param == "own codes":
        return log(PAST), log(FUTURE)
    whole = log(PAST + FUTURE)
    test = np.arange(len(whole)) >= len(PAST)
    return whole.take(~test), whole.take(test)


def test_test_users_have_a_relevant_item_and_cold_ones_are_marked(parts):
    holdout = HoldOut(*parts, SCALE)
    assert parts[1].users.decode(holdout.test_users).to_list() == ["ann", "dee"]
    assert holdout.cold.tolist() == [False, True]
    assert HoldOut(*parts, SCALE, cold=False).users.tolist() == [0]


def test_a_user_whom_training_does_not_name_is_unknown():
    assert HoldOut(log(PAST), log(FUTURE), SCALE).users.tolist() == [0, UNKNOWN]


@pytest.mark.parametrize(("repeats", "recall"), [(False, 1 / 2), (True, 2 / 3)])
def test_new_items_are_missed_and_repeats_count_only_on_request(parts, repeats, recall):
    lists = parts[0].items.codes(["d", "b"]).reshape(1, 2)
    holdout = HoldOut(*parts, SCALE, repeats, cold=False)
    scores = holdout.score(lists)
    assert scores["recall"] == pytest.approx(recall)
    assert scores["ndcg"] == holdout.ndcg(lists)


def test_popularity_comes_from_training_alone(parts):
    popularity = HoldOut(*parts, SCALE).popularity
    assert popularity[parts[0].items.codes("bcd")].tolist() == [3, 1, 1]
    assert popularity.sum() == len(PAST)
