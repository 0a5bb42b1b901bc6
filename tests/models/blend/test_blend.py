"""The blend as a user meets it: planted answers, chances, reasons and filters."""

import logging

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from small_logs import log, two_groups

import offbeat
from offbeat import Blend, LearnedContext, Recommender, Weighting
from offbeat.data.interactions import DAY
from offbeat.data.splits import time_split
from offbeat.errors import SettingsError


@pytest.fixture(scope="module")
def series():
    """People watch a few episodes in a row, from anywhere in a ring of 200."""
    random = np.random.default_rng(0)
    rows = [
        (user, (first + step) % 200, None, user * DAY + step)
        for user, first in enumerate(random.integers(200, size=1500).tolist())
        for step in range(6)
    ]
    return Recommender(accuracy_budget=0, next_item=True).fit(log(rows))


@pytest.fixture(scope="module")
def news_log():
    """A story appears each day and is read for a week or two, by anybody. Story 0 was huge."""
    random = np.random.default_rng(0)
    day = random.integers(200, size=12_000)
    story = (day - random.geometric(0.15, len(day)) + 1).clip(0)
    rows = zip(random.integers(600, size=len(day)), story, day, strict=True)
    return log([(int(u), int(s), None, int(d) * DAY) for u, s, d in rows])


@pytest.fixture(scope="module")
def news(news_log):
    return Recommender(accuracy_budget=0).fit(news_log)


def test_it_tells_what_comes_next_from_what_came_before(series):
    assert series.recommend(history=[50, 51], n=1).items == [52]
    assert series.recommend(history=[50, 120], n=1).items == [121]
    assert series.recommend(history=[120, 50], n=1).items == [51]
    assert series.recommend(history=[50]).scores[0] > 0.8


def test_the_reason_names_the_item_that_led_there(series):
    (reason,) = series.recommend(history=[120, 7, 50], n=1, explain=True).reasons
    assert reason.text.startswith("Because of 50")


def test_a_trend_lifts_items_that_no_link_leads_to(news):
    result = news.recommend(history=[20, 21], n=5, explain=True)
    assert news.fitted.popularity.argmax() == news.items.code(0)
    assert min(result.items) > 185
    assert all(reason.text.startswith("Trending") for reason in result.reasons)
    for score, reason in zip(result.scores, result.reasons, strict=True):
        assert max(reason.because, key=lambda part: part.share).cause == "trending"
        assert sum(part.share for part in reason.because) == pytest.approx(score, abs=1e-5)


def test_importance_names_the_signals_that_mattered(series, news):
    assert series.fitted.importance["signals"][0] == "what follows"
    losses = dict(news.fitted.importance.rows())
    assert losses["trend"] > 0.04 > losses["used together"]
    assert "trend" not in series.fitted.importance["signals"]
    assert "attributes" not in news.fitted.importance["signals"]
    assert any(line.split()[0] == "trend" for line in news.fitted.summary())


def test_it_learns_which_items_are_bought_again():
    random, rows = np.random.default_rng(0), []
    for user in range(500):
        staple, lamps = f"milk{random.integers(30)}", random.permutation(60)
        rows += [
            (user, staple, None, week * 7 * DAY) for week in range(20) if random.random() < 0.7
        ]
        rows += [(user, f"lamp{lamps[at]}", None, at * 14 * DAY + 1) for at in range(10)]
    shop = Recommender(accuracy_budget=0, repeats=True).fit(log(rows))
    result = shop.recommend(history=["milk3", "lamp1", "milk3", "lamp2"], explain=True)
    assert (result.items[0], result.sources[0]) == ("milk3", "repeat")
    assert "bought before" in result.reasons[0].text
    assert not {"lamp1", "lamp2"} & set(result.items)


def test_scores_are_chances(music):
    events = offbeat.read(music.plays.select("user", "item", "time"))
    test = time_split(events, 0.13)  # as many events as the fit itself holds out
    later = events.take(test).to_polars().select("user", "item").unique()
    lists = Recommender(accuracy_budget=0).fit(events.take(~test)).recommend_all()
    lists = lists.filter(pl.col("user").is_in(later["user"].implode()), source="model")
    judged = lists.join(later.with_columns(hit=1), ["user", "item"], "left").fill_null(0)
    halves = judged.group_by(pl.col("score") > pl.col("score").median())
    halves = halves.agg(pl.col("hit").mean(), chance=pl.col("score").mean())
    np.testing.assert_allclose(halves["hit"], halves["chance"], rtol=0.3)


def test_filters_reach_past_the_usual_candidates(default):
    everything = default.recommend(1, n=1000, adventure=0)
    best, worst = everything.items[:400], everything.items[500:505]
    allowed = default.recommend(1, allow=worst, adventure=0)
    assert (allowed.items, allowed.scores) == (worst, everything.scores[500:505])
    table = pl.DataFrame({"user": [1] * 5 + [2], "item": [*worst, best[0]]})
    assert default.recommend_all(users=[1], allow=table, adventure=0)["item"].to_list() == worst
    for deny in best, pl.DataFrame({"user": 1, "item": best}):
        rest = default.recommend(1, deny=deny)
        assert not set(rest.items) & set(best)
        assert len(rest.items) == 10
        assert "fallback" not in rest.sources


def test_a_list_does_not_depend_on_the_lists_before_it(default):
    lists = default.recommend_all()
    for user in 700, 3, 350:
        expected = lists.filter(user=user).drop("user")
        assert_frame_equal(default.recommend(user).to_polars(), expected, check_exact=True)


def test_new_events_count_as_the_latest(series):
    assert series.recommend(3, [77], n=1).items == [78]


def test_repeats_can_be_asked_of_a_model_fitted_without_them(default):
    result = default.recommend(history=["t5", "t5", "t9"], repeats=True)
    assert (result.items[0], result.sources[0]) == ("t5", "repeat")


def test_a_new_item_is_reached_through_items_like_it(music):
    newcomer = music.plays["item"].mode().min()
    plays = music.plays.filter(pl.col("item") != newcomer)
    lists = Recommender().fit(plays, music.tracks).recommend_all(50)
    assert lists.filter(item=newcomer)["source"].unique().to_list() == ["new"]


def test_a_small_log_gets_the_plain_model_and_a_note(caplog):
    with caplog.at_level(logging.INFO, "offbeat"):
        recommender = Recommender(Blend(ridge=7)).fit(two_groups())
    assert "too small to validate" in caplog.text
    assert "learned-context" in caplog.text
    assert (recommender.fitted.model, recommender.tuning) == (LearnedContext(ridge=7), None)


def test_the_plain_model_is_the_default_without_a_budget_or_with_a_repeat_weight():
    by_hand = Weighting(repeat_weight=3)
    assert Recommender().model == Blend()
    assert Recommender(accuracy_budget=None).model == LearnedContext()
    assert Recommender(weighting=by_hand).model == LearnedContext()
    with pytest.raises(SettingsError, match="leave out repeat_weight"):
        Recommender(Blend(), weighting=by_hand)


@pytest.mark.parametrize(
    ("name", "repeats", "floor"),
    [
        ("online-retail/orders.csv.gz", False, 0.15),
        ("online-retail/orders.csv.gz", True, 0.36),
        ("foursquare/checkins.csv.gz", False, 0.055),
    ],
)
def test_accuracy_on_real_logs_by_time(real_data, name, repeats, floor):
    models = {"blend": Recommender(accuracy_budget=0, repeats=repeats)}
    result = offbeat.evaluate(real_data / name, models=models, repeats=repeats)
    assert result["blend"]["ndcg_returning"] > floor


def test_an_item_that_never_sold_is_not_taken_for_one_just_launched(news_log):
    stories = pl.DataFrame(
        {"item": range(300), "desk": ["abcdefg"[each % 7] for each in range(300)]}
    )
    recommender = Recommender(accuracy_budget=0).fit(news_log, stories)
    result = recommender.recommend(history=[190, 195], allow=[197, *range(200, 300)], explain=True)
    assert (result.items[0], result.sources[1]) == (197, "new")
    assert result.scores[1] < result.scores[0] / 3
    assert all(part.cause != "trending" for part in result.reasons[1].because)


@pytest.mark.parametrize(("stars", "liked"), [(5, True), (1, False)])
def test_a_much_rated_flop_is_not_widely_liked(music, stars, liked):
    top = music.plays["item"].mode().min()
    plays = music.plays.with_columns(rating=pl.when(item=top).then(stars).otherwise("rating"))
    fitted = Recommender(accuracy_budget=0).fit(plays).fitted
    assert fitted.scorer.statistics.widely_liked[fitted.items.code(top)] == liked


def test_only_an_item_that_stands_out_is_called_trending_or_widely_liked(default):
    lists = default.recommend_all(400, users=range(1, 20), explain=True).filter(source="model")
    popularity = default.fitted.popularity
    users = popularity[default.items.encode(lists["item"])]
    liked = lists["reason"].str.starts_with("Widely liked").to_numpy()
    assert users[liked].min() > popularity[popularity > 0].mean()
    assert lists["reason"].str.contains("^(Goes with|A long shot)").any()


def test_a_history_unlike_any_in_the_log_gets_no_wild_chance():
    random = np.random.default_rng(0)
    rows = [
        (user, 20 * (user % 10) + item)
        for user in range(800)
        for item in random.choice(20, 8, replace=False).tolist()
    ]
    recommender = Recommender(accuracy_budget=0).fit(log(rows))
    usual = recommender.recommend_all(1)["score"].mean()
    for history in [0], [0, 1, 2] * 20:
        assert usual / 4 < recommender.recommend(history=history).scores[0] < usual * 4


@pytest.fixture(scope="module")
def one_listener():
    """Albums of ten tracks, each played through once or twice."""
    albums = np.random.default_rng(0).integers(500, size=700).tolist()
    plays = [("me", 10 * album + track) for album in albums for track in range(10)]
    return albums[0], Recommender(accuracy_budget=0, next_item=True).fit(log(plays))


def test_one_listener_is_enough_for_the_next_item(one_listener):
    album, recommender = one_listener
    assert recommender.recommend(history=[10 * album + 3], n=1).items == [10 * album + 4]
    assert "windows" in recommender.fitted.model.contexts


def test_a_short_history_gets_a_fair_chance_where_all_are_long(one_listener):
    album, recommender = one_listener
    short, longer = (
        recommender.recommend(history=[*before, 10 * album + 3]).scores[0]
        for before in ([], recommender.items.values[-200:])
    )
    assert longer / 2 < short < longer * 2


@pytest.mark.parametrize("next_item", [False, True])
def test_the_order_of_a_shops_rows_plays_no_part(music, next_item):
    """With returns, several lines for one product, and several orders on one day."""
    orders = music.plays.select(
        customer="user",
        sku="item",
        date=pl.col("time").dt.date(),
        order_id=pl.struct("user", pl.col("time").dt.truncate("10m")).hash(),
        quantity=pl.int_range(pl.len()).hash().mod(7).cast(int).replace(0, -1),
    )
    first, second = (
        Recommender(next_item=next_item).fit(rows).recommend_all()
        for rows in (orders, orders.sample(fraction=1, shuffle=True, seed=1))
    )
    assert_frame_equal(first, second, check_exact=True)


def test_a_new_item_that_the_user_plays_is_judged_by_that_use(music):
    radio = Recommender(repeats=True, next_item=True).fit(music.plays, music.tracks)
    twin = music.tracks.filter(item="t17").with_columns(item=pl.lit("x"))
    today, history = radio.with_items(twin), ["t5", "t9"]
    fresh, looped = (
        today.recommend(history=each, allow=["x"]) for each in (history, [*history, "x"] * 4)
    )
    assert looped.scores[0] > 20 * fresh.scores[0]


def test_stock_that_never_sold_has_less_chance_than_a_launch(music):
    dead = music.tracks.with_columns(item="dead-" + pl.col("item"))
    shop = Recommender().fit(music.plays, pl.concat([music.tracks, dead]))
    shop = shop.with_items(music.tracks.filter(item="t17").with_columns(item=pl.lit("x")))
    listed, launched = (
        shop.recommend_all(1, allow=[item])["score"].mean() for item in ("dead-t17", "x")
    )
    assert listed < launched / 5
