"""Slips and gaps in a log that must not change what is recommended."""

import logging
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from small_logs import two_groups

import offbeat
from offbeat import LearnedContext, Popular, Recommender
from offbeat.data.scale import Scale


@pytest.mark.parametrize("stray", [6, 7, 10, 45, 9999, -5, -99])
def test_one_stray_rating_changes_little_and_is_named(music, stray, caplog):
    clean = Recommender(accuracy_budget=None).fit(music.plays)
    plays = music.plays.with_columns(music.plays["rating"].cast(pl.Float32).scatter(0, stray))
    recommender = Recommender(accuracy_budget=None).fit(plays)
    assert f"1 to 5, except for 1 ({stray})" in caplog.text
    same = clean.recommend_all().join(recommender.recommend_all(), ["user", "item"])
    assert same.height > 0.99 * 7000
    predictions = (each.predict(plays)["prediction"] for each in (clean, recommender))
    assert (next(predictions) - next(predictions)).abs().mean() < 0.005


@pytest.mark.parametrize(
    ("counts", "scale"),
    [
        ({0: 999, 1: 1}, (0, 1)),
        ({0.5: 1, 3: 500, 5: 500}, (0.5, 5)),
        ({1: 1, 7: 500, 10: 500}, (1, 10)),
        ({1: 500, 4: 500, 5: 1}, (1, 5)),
        ({1: 500, 7: 500, 70: 3}, (1, 7)),
        ({4: 500, 5: 500, 10: 100}, (1, 10)),
        ({-1: 500, 1: 500, 11: 1}, (-1, 1)),
        ({5: 50}, (5, 5)),
        ({2: 2, 10: 1}, (1, 10)),
    ],
)
def test_a_rare_rating_is_no_stray_unless_it_is_far_out(counts, scale):
    assert Scale.of(np.repeat(list(counts), list(counts.values())).astype(np.float32)) == scale


def test_a_fit_that_learns_no_link_says_why(caplog):
    Recommender(LearnedContext(scale=(1, 100)), None).fit(two_groups())
    assert "lower half of the scale 1 to 100" in caplog.text
    Recommender().fit({"user": [1, 2], "item": ["a", "b"]})
    assert "no two items are used together" in caplog.text


@pytest.mark.parametrize("model", [LearnedContext(), Popular(recent_days=28)])
@pytest.mark.parametrize("years", [[2099], [2062, 2099, 2099]])
def test_a_time_in_the_far_future_does_not_move_the_best_sellers(music, model, years):
    times = pl.Series([datetime(year, 1, 1, tzinfo=UTC) for year in years])
    slips = music.plays.head(len(years)).with_columns(time=times.cast(music.plays["time"].dtype))
    clean, slipped = (
        Recommender(model, None).fit(plays).recommend("nobody", n=100).items
        for plays in (music.plays, pl.concat([music.plays, slips]))
    )
    assert clean == slipped


@pytest.mark.parametrize("model", [None, Popular()])
@pytest.mark.parametrize("extra", [{}, {"basket": None}, {"time": 1_700_000_000}])
def test_guests_without_a_basket_count_towards_popularity(model, extra):
    events = pl.DataFrame({"user": ["m"] + [None] * 19, "item": [*"AB", *"X" * 12, *"Y" * 6]})
    recommender = Recommender(model).fit(events.with_columns(**extra))
    assert recommender.recommend("m").items == ["X", "Y", "B"]
    assert recommender.fitted.popularity.tolist() == [1, 1, 12, 6]


def test_every_caller_knows_a_fee_by_its_name_in_the_items(caplog):
    rows = [(user, basket, item) for user in range(40) for basket, item in enumerate("abcd")]
    rows += [(user, basket, "X9") for user in range(40) for basket in range(4)]
    orders = pl.DataFrame(rows, ["customer", "order_id", "sku"], orient="row")
    items = {"sku": [*"abcd", "X9"], "title": [*"ABCD", "Postage"], "colour": [*"rrggr"]}
    lists = {"user": [1, 1], "item": ["a", "b"]}
    dance = offbeat.Dance().fit(orders, items)
    for call in (
        lambda: offbeat.evaluate(orders, items, models="popular", repeats=True),
        lambda: offbeat.split(orders, items=items),
        lambda: offbeat.Dance().fit(orders, items),
        lambda: dance.detect(orders, items),
        lambda: offbeat.rerank(lists, offbeat.ReversePopularity(), events=orders, items=items),
    ):
        caplog.clear()
        with caplog.at_level(logging.INFO, "offbeat"):
            call()
        assert "X9 (Postage)" in caplog.text
