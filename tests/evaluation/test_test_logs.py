"""A test log of its own, and event types: what is a hit, and what is hidden from whom."""

import polars as pl
import pytest

import offbeat
from offbeat.errors import InputError


def typed(*rows, start=1):
    frame = pl.DataFrame(rows, ["user", "item", "event"], orient="row")
    return frame.with_columns(time=pl.datetime(2025, 1, start + pl.int_range(pl.len())))


# Best-sellers are hit, second and third, in that order. ann has only her own.
ROWS = [("bob", "hit"), ("bob", "second"), ("bob", "third"), ("cy", "hit"), ("cy", "second")]
ROWS += [("dee", "hit"), ("ann", "own")]
BOUGHT = typed(*[(*row, "purchase") for row in ROWS])
VIEWED = BOUGHT.with_columns(event=pl.lit("view"))
MIXED = pl.concat([BOUGHT, typed(("eve", "own", "view"), start=9)])


def mrr(log, test, **options):
    return offbeat.evaluate(log, test=test, models="popular", n=3, **options)["popular"]["mrr"]


@pytest.mark.parametrize("log", [BOUGHT.drop("event"), BOUGHT, VIEWED, MIXED])
@pytest.mark.parametrize("other", ["view", "add_to_cart", "dislike", "skip"])
def test_only_the_tests_targets_are_hits_whatever_types_the_log_has(log, other):
    test = typed(("ann", "hit", other), ("ann", "second", "order"), start=20)
    result = offbeat.evaluate(log, test=test, models="popular", n=3)
    assert result["popular"]["mrr"] == 1 / 2
    assert "with the type order." in " ".join(result.method)


def test_a_test_without_types_is_all_targets_and_one_of_views_is_not():
    test = typed(("ann", "second", "view"), start=20)
    assert mrr(MIXED, test.drop("event")) == mrr(VIEWED, test) == 1 / 2
    with pytest.raises(InputError, match=r"relevant, new item \(of the type purchase\)"):
        mrr(MIXED, test)


def test_the_logs_meanings_hold_for_the_test():
    log = offbeat.read(MIXED, meanings={"wish": "interest", "view": "target"})
    assert mrr(log, typed(("ann", "hit", "wish"), ("ann", "second", "view"), start=20)) == 1 / 2


def test_a_tests_low_ratings_are_no_hits_though_the_log_has_none():
    test = pl.DataFrame({"user": "ann", "item": ["hit", "second"], "rating": [1, 5]})
    assert mrr(BOUGHT.drop("event"), test) == 1 / 2


def test_ratings_on_another_scale_are_refused():
    log = BOUGHT.drop("event").with_columns(rating=pl.Series([5, 4, 3, 5, 4, 1, 5]))
    with pytest.raises(InputError, match="up to 5 and the test's up to 10"):
        mrr(log, pl.DataFrame({"user": "ann", "item": ["hit", "second"], "rating": [4, 10]}))


def test_events_that_the_log_has_too_are_no_test():
    fresh = typed(("ann", "third", "purchase"), start=20)
    options = {"models": "buy-again", "repeats": True, "n": 1}
    result = offbeat.evaluate(BOUGHT, test=pl.concat([BOUGHT[-1], fresh]), **options)
    assert result["buy-again"]["hit_rate"] == 0
    assert "1 of them are in the training log too" in result.method[0]
    with pytest.raises(InputError, match="2 of the test's 3 events are in the training log too"):
        offbeat.evaluate(BOUGHT, test=pl.concat([BOUGHT[-2:], fresh]), **options)


def test_ids_only_makes_no_target_of_a_view():
    test = typed(("ann", "hit", "view"), ("ann", "second", "purchase"), start=20)
    assert mrr(MIXED, test, ids_only=True) == 1 / 2


class Fixed:
    def fit(self, events):
        pass

    def recommend(self, histories, n):
        assert not any("third" in history for history in histories), "a dislike is no liking"
        return [["own", "third", "second"][:n] for _ in histories]


def test_every_contender_has_the_same_items_hidden():
    log = pl.concat(
        [MIXED, typed(("ann", "third", "dislike"), ("ann", "second", "view"), start=11)]
    )
    lists = pl.DataFrame({"user": "ann", "item": ["own", "third", "second"]})
    test = typed(("ann", "second", "purchase"), start=20)
    result = offbeat.evaluate(log, test=test, models=["buy-again", Fixed()], lists=lists, n=1)
    assert result.metrics["hit_rate"].to_list() == [1, 1, 1]
    assert "with the type purchase. A view, a cart or a skip is no hit" in " ".join(result.method)


def test_a_history_that_an_object_cannot_be_given_gets_the_fallback():
    log = pl.concat([MIXED, typed(("fay", "hit", "dislike"), start=11)])
    test = typed(("fay", "second", "purchase"), start=20)
    result = offbeat.evaluate(log, test=test, models=["item-knn", Fixed()], n=1)
    assert result.metrics["hit_rate"].to_list() == [1, 1]


def test_a_view_before_a_purchase_is_no_repeat():
    rows = [(f"u{user}", f"i{user + step}", "") for user in range(5) for step in range(3)]
    log = pl.DataFrame(
        [(user, item, word) for user, item, _ in rows for word in ("view", "purchase")],
        ["user", "item", "event"],
        orient="row",
    )
    result = offbeat.evaluate(log, None, "next-item", models="buy-again", n=1)
    assert "neither shown nor counted" in " ".join(result.method)
    assert result["buy-again"]["hit_rate"] == 1
