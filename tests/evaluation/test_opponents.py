from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.evaluation import opponents, search
from offbeat.evaluation.opponents import Ladder, Opponent, usual_opponents
from offbeat.evaluation.search import Search, configured
from offbeat.fit import steps

ALWAYS = {"ease", "item-knn", "popular"}
UNORDERED = ALWAYS | {"biased-mf", "usage-context"}
TIMED = {"follows", "ease (recent)", "popular (recent)"}


@pytest.mark.parametrize(
    ("timed", "goal", "names"),
    [
        (False, {}, UNORDERED),
        (True, {}, UNORDERED | TIMED),
        (False, {"repeats": True}, UNORDERED | {"buy-again"}),
        (False, {"next_item": True}, ALWAYS | {"follows", "learned-context"}),
    ],
)
def test_the_lineup_goes_by_what_the_log_has(sample, timed, goal, names):
    events = offbeat.read(sample.plays)
    events = events if timed else replace(events, time=None)
    assert set(usual_opponents(events, offbeat.Recommender(**goal).goal)) == names


def test_viewed_items_make_buy_again_an_opponent():
    frame = pl.DataFrame({"user": [1, 1], "item": [5, 5], "type": ["view", "purchase"]})
    events = offbeat.Interactions.from_frame(frame)
    assert "buy-again" in usual_opponents(events, offbeat.Recommender().goal)


def test_ease_is_left_out_of_a_large_log_unless_it_is_named(sample, monkeypatch):
    monkeypatch.setattr(opponents, "_MOST_FOR_EASE", 100)
    plays = sample.plays.drop("time")
    usual = offbeat.evaluate(plays, models="baselines")
    assert "ease" not in usual.descriptions
    assert "learned-context" in usual.descriptions
    assert any(note.startswith("ease is left out") for note in usual.notes)
    named = offbeat.evaluate(plays, models=["popular", "ease"])
    assert (list(named.descriptions), named.notes) == (["popular", "ease"], ())


@pytest.mark.parametrize("next_item", [False, True])
def test_opponents_are_tuned_on_offbeats_validation(sample, monkeypatch, next_item):
    events, given = offbeat.read(sample.plays), []

    def spy(*arguments, real=steps.validation_for):
        given.append(real(*arguments))
        return given[0]

    monkeypatch.setattr(steps, "validation_for", spy)
    recommender = offbeat.Recommender(next_item=next_item).fit(events)
    for own, its in zip(Search(events, recommender.goal).folds, given[0].folds, strict=True):
        assert np.array_equal(own.training.events.item, its.training.events.item)
        assert np.array_equal(own.holdout.truth.item, its.holdout.truth.item)


@pytest.mark.parametrize("start", [0, -1])
@pytest.mark.parametrize(
    ("setting", "values"), [("list_neighbours", (300, 20, 3)), ("decay", (0.1, 0.7, 0.97))]
)
def test_the_search_climbs_either_way_to_what_validates_best(sample, setting, values, start):
    events = offbeat.read(sample.plays)
    search = Search(events, offbeat.Recommender().goal)

    def validated(value):
        model, weighting = configured(offbeat.ItemKNN(), {setting: value})
        total = 0
        for fold in search.folds:
            fitted = offbeat.Recommender(model, None, weighting=weighting).fit(fold.training.events)
            total += fold.holdout.ndcg(fitted.rank(fold.holdout.users).item) * len(fold.holdout)
        return total

    best = max(values, key=validated)
    assert best == values[-1]
    for ladder in (Ladder(values[start], values), Ladder(values[start], values[::-1])):
        assert search.best("", Opponent(offbeat.ItemKNN(), {setting: ladder})) == {setting: best}


def test_the_search_takes_the_higher_of_two_peaks(sample):
    search = Search(offbeat.read(sample.plays), offbeat.Recommender().goal)
    for values in (0.97, 0.1, 0.7), (0.7, 0.1, 0.97):
        knn = Opponent(offbeat.ItemKNN(), {"decay": Ladder(0.1, values)})
        assert search.best("", knn) == {"decay": 0.97}


def test_a_trial_on_the_most_used_items_is_judged_in_the_logs_own_codes(sample, monkeypatch):
    events, goal = offbeat.read(sample.plays), offbeat.Recommender().goal
    monkeypatch.setattr(search, "MANY_EVENTS", 0)
    monkeypatch.setattr(search, "_TRIAL_ITEMS", {"ease": 100})
    large = Search(events, goal)
    model, (draft,) = large._cut_down(offbeat.Ease())
    fold = large.folds[0]
    assert (
        fold.training.popularity[draft.codes[:-1]].min() == np.sort(fold.training.popularity)[-100]
    )
    kept = fold.training.events.take(np.isin(fold.training.events.item, draft.codes))
    by_hand = offbeat.Recommender(model, None).fit(kept).rank(fold.holdout.users).item
    trial = large._trial(model, [draft], {}, [])
    assert trial.ndcg == pytest.approx(fold.holdout.ndcg(by_hand), rel=0.01)


@pytest.mark.parametrize("limit", ["_MOST_CELLS", "_MOST_USERS_TO_FACTORISE"])
def test_a_factorisation_is_left_out_where_it_would_be_slow(sample, monkeypatch, caplog, limit):
    monkeypatch.setattr(opponents, limit, 100)
    with caplog.at_level("INFO", "offbeat"):
        usual = usual_opponents(offbeat.read(sample.plays), offbeat.Recommender().goal)
    assert "biased-mf" not in usual
    assert "--against biased-mf runs it" in caplog.text


def test_a_named_opponent_runs_with_the_settings_that_it_reports(sample):
    result = offbeat.evaluate(sample.plays, models={"plain": "item-knn", "tuned": "item-knn"})
    told = result.descriptions["tuned"].split("Tuned to ")[1].removesuffix(".")
    model, weighting = configured(offbeat.ItemKNN(), dict(e.split("=") for e in told.split(", ")))
    by_hand = {"it": offbeat.Recommender(model, None, weighting=weighting)}
    assert offbeat.evaluate(sample.plays, models=by_hand)["it"] == result["tuned"]
    assert result["tuned"]["ndcg"] != result["plain"]["ndcg"]


def test_each_fold_is_tuned_on_its_own_training_part(sample, monkeypatch):
    sizes, best = [], Search.best
    monkeypatch.setattr(
        Search, "best", lambda self, *given: sizes.append(len(self._training)) or best(self, *given)
    )
    offbeat.evaluate(sample.plays, models=["popular", "usage-context"], folds=2)
    assert sum(sizes) == sample.plays.height


def test_buy_again_learns_that_old_habits_are_gone():
    # Every 40 days, each shopper takes up another product.
    user, day = np.divmod(np.arange(150 * 200), 200)
    item = (7 * user + (day + user) // 40) % 100
    orders = pl.DataFrame({"user": user, "item": item, "time": 1_700_000_000 + 86_400 * day})
    models = {"timeless": offbeat.BuyAgain(half_life_days=None), "usual": "buy-again"}
    result = offbeat.evaluate(orders, models=models, repeats=True, n=1)
    assert result["usual"]["hit_rate"] > 0.9 > 0.3 > result["timeless"]["hit_rate"]
    assert result.summary[0].startswith("usual")
