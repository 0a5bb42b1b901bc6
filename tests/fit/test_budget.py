import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import offbeat
from offbeat import Blend, LearnedContext, Recommender
from offbeat.data import sampling
from offbeat.data.scale import Scale
from offbeat.data.splits import random_split
from offbeat.diversity.boosts import pick
from offbeat.fit.calibration import Calibration
from offbeat.fit.holdout import HoldOut


@pytest.mark.parametrize("model", [Blend(), LearnedContext()], ids=lambda model: model.name)
def test_the_budget_buys_exposure_and_holds_on_unseen_events(music, model):
    events = offbeat.read(music.plays.select("user", "item"))
    test = random_split(events, seed=5)
    holdout = HoldOut(events.take(~test), events.take(test), Scale(0, 0))
    scores = {
        budget: holdout.score(
            Recommender(model, budget).fit(events.take(~test)).rank(holdout.users, 10).item
        )
        for budget in (0, 0.01, 0.05)
    }
    assert scores[0]["coverage"] < scores[0.01]["coverage"] < scores[0.05]["coverage"]
    assert scores[0]["aggregate_diversity"] < scores[0.05]["aggregate_diversity"]
    assert all(
        1 - score["ndcg"] / scores[0]["ndcg"] <= budget + 0.01 for budget, score in scores.items()
    )


def test_adventure_widens_the_lists_and_leaves_scores_plain(default):
    plain, usual, wild = (default.recommend_all(adventure=a) for a in (0, None, 1))
    assert plain["item"].n_unique() < usual["item"].n_unique() < wild["item"].n_unique()
    both = plain.join(wild, on=["user", "item"])
    assert both["score"].equals(both["score_right"])
    assert wild.select((pl.col("score").diff().over("user") <= 0).all()).item()


def test_explain_says_which_items_a_boost_lifted(default):
    plain, wild = default.recommend(3, adventure=0), default.recommend(3, adventure=1, explain=True)
    lifted = [reason.lifted for reason in wild.reasons]
    assert any(lifted)
    assert lifted == [item not in plain.items for item in wild.items]


def test_the_frontier_marks_the_choice_and_is_saved(default, tmp_path):
    frontier = default.tuning.frontier
    assert default.tuning.method == "the latest events"
    assert frontier.filter("chosen")["adventure"].to_list() == [default.tuning.chosen.adventure]
    default.save(tmp_path / "model")
    loaded = offbeat.load(tmp_path / "model")
    assert_frame_equal(loaded.tuning.frontier, frontier)
    assert_frame_equal(loaded.recommend_all(), default.recommend_all(), check_exact=True)


def test_the_default_fit_ignores_row_order_and_threads(default, music):
    offbeat.set_threads(1)
    try:
        again = Recommender().fit(
            music.plays.sample(fraction=1, shuffle=True, seed=2), music.tracks
        )
    finally:
        offbeat.set_threads(None)
    assert_frame_equal(again.recommend_all(), default.recommend_all(), check_exact=True)


def test_the_next_item_is_validated_on_next_items(music):
    recommender = Recommender(next_item=True, repeats=True).fit(music.plays, music.tracks)
    assert recommender.tuning.method == "each next item"


def test_a_large_log_is_sampled_by_id_alone(music, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_USERS", 200)
    sample = sampling.sample_of(offbeat.read(music.plays))
    as_text = sampling.sample_of(offbeat.read(music.plays.cast({"user": pl.String}).reverse()))
    assert (len(sample.events.users), sample.weight) == (200, 3.5)
    assert list(map(str, sample.events.users.values)) == as_text.events.users.values
    assert len(sample.events) == music.plays["user"].is_in(sample.events.users.values).sum()
    assert Recommender().fit(music.plays).tuning.lists <= 200


def test_calibration_recovers_planted_chances():
    random = np.random.default_rng(0)
    level = random.normal(0, 0.5, (20_000, 1))
    log_score = (level - np.sort(random.exponential(0.4, (20_000, 10)))).astype(np.float32)
    usual = log_score[:, :5].mean(axis=1, keepdims=True)
    planted = 1 / (1 + np.exp(2.5 - 2 * (log_score - usual) - 0.5 * usual))
    found = Calibration.of(log_score, random.random(planted.shape) < planted, 5)
    assert found.slope == pytest.approx(2, abs=0.2)
    np.testing.assert_allclose(found.chances(log_score), planted, atol=0.04)
    backwards = random.random(planted.shape) < np.linspace(0.1, 0.5, 10)
    assert Calibration.of(log_score, backwards, 5) is None


@pytest.mark.parametrize("n", [1, 7, 60])
def test_picking_with_boosts_matches_a_full_sort(n):
    random = np.random.default_rng(n)
    item = np.argsort(random.random((50, 90)))[:, :60].astype(np.int32)
    level = -np.sort(random.random(item.shape, np.float32))
    lift = random.random(90, np.float32) / 3
    expected = np.sort(np.argsort(-(level + lift[item]), kind="stable")[:, :n])
    np.testing.assert_array_equal(pick(item, level, lift, n), expected)
