import weakref
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.evaluation import contest
from offbeat.evaluation.scoreboard import Scoreboard
from offbeat.fit.holdout import HoldOut
from offbeat.metrics.accuracy import ACCURACY

CUT = datetime(2025, 10, 1, tzinfo=UTC)
LOG = pl.DataFrame(
    [
        *[(user, "hit", 1) for user in ("ann", "bob", "cy")],
        ("bob", "second", 1),
        ("cy", "second", 1),
        ("cy", "third", 1),
        ("ann", "third", 2),
        ("ann", "hit", 2),
        ("bob", "new", 2),
        ("dee", "hit", 2),
    ],
    ["user", "item", "day"],
    orient="row",
).select("user", "item", time=pl.datetime(2025, 1, pl.col("day")))
OTHER_ITEMS = LOG.with_columns(item=pl.col("item") + "!")
SEEN = pl.DataFrame({"user": ["cy"], "item": ["third"]})
SMALL = {"models": "popular", "n": 2, "test_from": "2025-01-02"}


@pytest.fixture(scope="module")
def result(sample):
    return offbeat.evaluate(sample.plays, sample.tracks)


@pytest.fixture
def lists_by_user(monkeypatch):
    """Runs an evaluation and returns what each contender showed to whom."""

    def run(log, **options):
        shown, add, users = {}, Scoreboard.add, offbeat.read(log).users

        def record(board, name, holdout, lists, *persons, **more):
            names = users.decode(holdout.test_users)
            shown.update({(name, u): row for u, row in zip(names, lists.tolist(), strict=True)})
            return add(board, name, holdout, lists, *persons, **more)

        with monkeypatch.context() as patch:
            patch.setattr(Scoreboard, "add", record)
            offbeat.evaluate(log, **options)
        return shown

    return run


def test_a_small_log_gets_the_figures_worked_out_by_hand(caplog):
    with caplog.at_level("INFO", "offbeat"):
        scores = offbeat.evaluate(LOG, **SMALL)["popular"]
    # ann hits at rank 2, bob's item is new to training, and dee, a new user, hits at rank 1.
    assert scores["ndcg"] == pytest.approx((1 / np.log2(3) + 0 + 1) / 3)
    assert scores["ndcg_returning"] == pytest.approx(1 / np.log2(3) / 2)
    assert (scores["coverage"], scores["aggregate_diversity"]) == (3, 2)
    assert scores["fallback_share"] == pytest.approx(2 / 5)
    assert "relevant test item: 3." in caplog.text
    assert "counted with their fallback lists: 1." in caplog.text


def test_precision_divides_by_n_even_if_the_catalogue_is_smaller():
    scores = offbeat.evaluate(LOG, **SMALL | {"n": 10})["popular"]
    assert scores["precision"] == pytest.approx(2 / 10 / 3)


def test_the_usual_lineup_leads_with_offbeat_and_shows_what_boosts_cost(result):
    names = result.metrics["model"].to_list()
    assert names[:2] == ["Offbeat", "Offbeat, no boosts"]
    assert {"item-knn", "biased-mf", "popular", "popular (recent)", "ease"} < set(names)
    assert result["Offbeat"]["ndcg"] > result["popular"]["ndcg"]
    assert result.frontier["chosen"].sum() == 1
    assert result.adventures["coverage"][0] == result["Offbeat, no boosts"]["coverage"]
    assert result.rival in names[2:]
    assert result.rival in result.summary[0]


def test_many_lists_are_made_at_fewer_budgets(sample, result, monkeypatch):
    monkeypatch.setattr(contest, "_LISTS_FOR_THE_CURVE", 10)
    few = offbeat.evaluate(sample.plays, sample.tracks, models="offbeat")
    assert few.adventures.height <= 3 < result.adventures.height
    assert set(few.adventures.rows()) < set(result.adventures.rows())
    assert few["Offbeat"]["coverage"] in few.adventures["coverage"]
    assert few.adventures.row(-1) == result.adventures.row(-1)


def test_a_contender_leaves_the_memory_before_the_next_is_fitted(sample, monkeypatch):
    fits, fit = [], offbeat.ItemKNN.fit

    def watched(model, training):
        assert not any(each() for each in fits)
        fits.append(weakref.ref(scorer := fit(model, training)))
        return scorer

    monkeypatch.setattr(offbeat.ItemKNN, "fit", watched)
    offbeat.evaluate(sample.plays, models=[offbeat.ItemKNN(list_neighbours=k) for k in (5, 6, 7)])
    assert len(fits) == 3


def test_no_single_fold_s_line_is_drawn_among_the_means(sample):
    result = offbeat.evaluate(sample.plays, models="offbeat", folds=2)
    assert (result.metrics.height, result.adventures) == (2, None)


def test_intervals_surround_the_differences_from_the_first_row(result):
    assert set(result.differences["metric"]) == set(ACCURACY)
    for model, metric, difference, low, high in result.differences.rows():
        assert difference == pytest.approx(result[model][metric] - result["Offbeat"][metric])
        assert low <= difference <= high


def test_one_test_user_is_no_ground_for_a_claim():
    lists = pl.DataFrame({"user": ["ann"], "item": ["second"]})
    result = offbeat.evaluate(LOG[:-2], lists=lists, **SMALL)
    assert result["popular"]["ndcg"] > result["your lists"]["ndcg"]
    assert "too little data" in result.summary[0]


@pytest.mark.parametrize("repeats", [False, True])
def test_changing_the_test_rows_changes_no_list(sample, lists_by_user, repeats):
    plays = sample.plays.with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    past, future = plays.filter(pl.col("time") < CUT), plays.filter(pl.col("time") >= CUT)
    other = future.with_columns(pl.col("item").shuffle(1), rating=pl.col("rating") + 3)
    flood = other.with_columns(item=pl.col("item").first())
    options = {"test_from": CUT, "repeats": repeats, "items": sample.tracks}
    before = lists_by_user(pl.concat([past, future]), **options)
    after = lists_by_user(pl.concat([past, other, flood]), **options)
    both = before.keys() & after.keys()
    assert len(both) > 1_000
    assert {key: before[key] for key in both} == {key: after[key] for key in both}


@pytest.mark.parametrize("split", ["time", "random", "k-fold", "leave-last-out"])
def test_row_order_does_not_matter(sample, split):
    shuffled = sample.plays.sample(fraction=1, shuffle=True, seed=0)
    one, other = (
        offbeat.evaluate(log, models=["item-knn", "popular"], split=split).to_polars()
        for log in (sample.plays, shuffled)
    )
    assert one.equals(other)


def test_with_repeats_a_users_own_items_are_a_baseline():
    log = pl.concat(
        [
            LOG,
            LOG.filter(user="cy", item="third"),
            LOG[-1].with_columns(user=pl.lit("cy"), item=pl.lit("third")),
        ]
    )
    result = offbeat.evaluate(log, **SMALL | {"models": "baselines", "n": 1, "repeats": True})
    assert result["buy-again"]["hit_rate"] == 3 / 4  # ann, cy and dee
    assert result["popular"]["hit_rate"] == 2 / 4


def test_repeats_can_be_hits_in_a_log_without_times(sample):
    result = offbeat.evaluate(sample.plays.drop("time"), models="buy-again", repeats=True)
    assert result["buy-again"]["hit_rate"] > 0.3  # a split of whole pairs leaves it next to none


def test_a_test_log_of_ones_own_scores_as_the_same_split_does(sample):
    training, test = offbeat.split(sample.plays)
    own = offbeat.evaluate(training.to_polars(), test=test.to_polars(), models="item-knn")
    assert own.metrics.equals(offbeat.evaluate(sample.plays, models="item-knn").metrics)


def test_outside_lists_score_as_the_model_that_made_them(sample):
    training, _ = offbeat.split(sample.plays, "random")
    made = offbeat.Recommender(offbeat.ItemKNN(), None).fit(training)
    lists = made.recommend_all(15, users=sample.plays["user"].unique())
    result = offbeat.evaluate(
        sample.plays, models=["item-knn", "svd"], lists={"today": lists}, split="random"
    )
    assert result["today"] == result["item-knn"] | {"fallback_share": None}
    assert result.rival == "today"
    assert "as many items as today, with no clear difference" in result.summary[0]


def test_gaps_in_outside_lists_are_misses_except_for_new_users():
    lists = pl.DataFrame({"user": ["ann", "ann"], "item": ["gone", "third"]})
    result = offbeat.evaluate(LOG, lists=lists, **SMALL)
    # ann hits at rank 2, bob has no list, and dee gets the best-sellers.
    assert result["your lists"]["mrr"] == pytest.approx((1 / 2 + 0 + 1) / 3)
    assert "no list for 1 of the returning users" in " ".join(result.notes)


@pytest.mark.parametrize(("user", "item", "kind"), [("x", "hit", "user"), ("ann", "x", "item")])
def test_lists_that_share_no_id_are_an_error(user, item, kind):
    with pytest.raises(InputError, match=f"the {kind}s of .* share no id"):
        offbeat.evaluate(LOG, lists=pl.DataFrame({"user": [user], "item": [item]}), **SMALL)


def test_a_log_of_guests_alone_has_nobody_to_test():
    with pytest.raises(InputError, match="names no user"):
        offbeat.evaluate(LOG.rename({"user": "session"}).with_columns(user=None))


def test_a_baseline_that_cannot_fit_is_noted_and_left_out():
    huge = offbeat.SVD(factors=1_000_000)
    result = offbeat.evaluate(LOG, **SMALL | {"models": ["popular", huge]})
    assert result.metrics["model"].to_list() == ["popular"]
    assert "svd (factors=1000000) is left out: svd needs about" in result.notes[-1]
    with pytest.raises(LimitError):
        offbeat.evaluate(LOG, **SMALL | {"models": [huge, "popular"]})


def test_a_recommender_that_was_fitted_on_everything_is_fitted_again_as_a_copy():
    fitted = offbeat.Recommender(offbeat.Popular(), None).fit(LOG)
    result = offbeat.evaluate(LOG, **SMALL | {"models": {"mine": fitted, "fresh": "popular"}})
    assert result["mine"] == result["fresh"]
    assert len(fitted.users) == 4


def test_the_evaluation_scores_with_the_hold_out_scorer(sample):
    training, test = offbeat.split(sample.plays)
    fitted = offbeat.Recommender(offbeat.ItemKNN(), None).fit(training)
    holdout = HoldOut(training, test, fitted.fitted.scale)
    expected = holdout.ndcg(fitted.rank(holdout.users, 10).item)
    assert offbeat.evaluate(sample.plays, models="item-knn")["item-knn"]["ndcg"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"protocol": "best"}, SettingsError, "no protocol 'best'; choose from catalog"),
        ({"min_relevant": 3}, SettingsError, "catalog protocol has no option 'min_relevant'"),
        ({"models": ["als"]}, SettingsError, "no model 'als'"),
        ({"models": [offbeat.SVD]}, SettingsError, "names, models or recommenders"),
        ({"models": ["popular"] * 2}, SettingsError, "two models are called 'popular'"),
        ({"models": []}, SettingsError, "nothing to evaluate"),
        ({"n": 0}, SettingsError, "n=0"),
        ({"n": 1_001}, LimitError, "the limit for an evaluation is 1,000"),
        ({"test_share": 1}, SettingsError, "test_share=1"),
        ({"test_share": 0.5}, SettingsError, "test_share does not go with test_from"),
        ({"test_from": "soon"}, SettingsError, "a date such as"),
        ({"split": "random"}, SettingsError, "test_from does not go with"),
        ({"test": LOG}, SettingsError, "takes the place of a split"),
        ({"test_from": None, "folds": 2, "lists": LOG}, SettingsError, "do not go with k-fold"),
        ({"test_from": "2030-01-01"}, InputError, "no test events"),
        ({"test_from": "2020-01-01"}, InputError, "no training events"),
        ({"test_from": None, "test": LOG}, InputError, "in the training log too"),
        ({"test_from": None, "test": LOG.drop("time")}, InputError, "in the training log too"),
        ({"test_from": None, "test": OTHER_ITEMS}, InputError, "of the test share no id"),
        ({"test_from": None, "test": SEEN}, InputError, "no named user has a relevant, new item"),
        ({"refit_every": "7"}, SettingsError, "a period such as 12h, 7d"),
        ({"refit_every": "0d"}, SettingsError, "a period such as 12h, 7d"),
        ({"refit_every": "1d", "lists": LOG}, SettingsError, "do not go with k-fold or refit"),
        ({"test_from": None, "refit_every": "1d", "folds": 2}, SettingsError, "does not go with"),
        ({"test_from": None, "protocol": "next-item", "folds": 2}, SettingsError, "no next item"),
        ({"core": 0}, SettingsError, "core=0"),
        ({"core": 9}, InputError, "lower core"),
        ({"ids_only": True}, SettingsError, "no cut in time"),
        ({"repeats": "often"}, SettingsError, "repeats='often'"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        offbeat.evaluate(LOG, **SMALL | options)


def test_the_last_event_is_asked_of_a_model_of_the_next_item():
    steps = np.random.default_rng(0).integers(1, 3, (600, 12))
    walks = (steps.cumsum(axis=1) + np.arange(600)[:, None]) % 200
    log = pl.DataFrame({"user": np.arange(600).repeat(12), "item": walks.ravel()})
    result = offbeat.evaluate(log, split="leave-last-out", n=2, models=["offbeat", "popular"])
    assert result["Offbeat"]["hit_rate"] > 0.9
    assert "fitted for the next item" in " ".join(result.method)


def test_returning_and_new_users_have_figures_of_their_own():
    groups = offbeat.evaluate(LOG, **SMALL).groups
    assert groups.select("group", "users", "mrr", "coverage").rows() == [
        ("returning", 2, 1 / 4, 2),
        ("new", 1, 1, 2),
    ]


def test_a_test_of_new_users_alone_compares_nothing(sample):
    training, test = (sample.plays.filter((pl.col("user") > 300) == it) for it in (False, True))
    with pytest.raises(InputError, match="share no user"):
        offbeat.evaluate(training, None, "catalog", test=test)
    in_turn = sample.plays.with_columns(time=1_700_000_000 + pl.col("user"))
    result = offbeat.evaluate(in_turn, None, "catalog", models=["svd", "popular"])
    assert "every test user is new" in result.summary[0]


def test_prices_alone_do_not_measure_variety(sample):
    price = pl.when(item=pl.col("item").first()).then(1e6).otherwise(pl.int_range(pl.len()))
    plays = sample.plays.with_columns(pl.col("item").cast(pl.String))
    prices = plays.select(pl.col("item").unique().sort()).with_columns(price=price)
    priced, plain = (offbeat.evaluate(plays, each, models="item-knn") for each in (prices, None))
    variety = priced["item-knn"]["intra_list_diversity"]
    assert variety == plain["item-knn"]["intra_list_diversity"] > 0.1


def test_the_result_can_stand_alone(sample, tmp_path, caplog):
    caplog.set_level("WARNING", "offbeat")  # a command that ran earlier leaves it at INFO
    caplog.handler.setLevel("NOTSET")
    path = tmp_path / "plays.csv"
    sample.plays.rename({"user": "listener"}).write_csv(path)
    result = offbeat.evaluate(path, models=["offbeat", "item-knn"])
    assert (result.log, result.accuracy_budget) == ("plays.csv", 0.03)
    assert any("user = listener" in note for note in result.notes)
    assert not any("Tested" in note for note in result.notes)
    assert not caplog.records
    assert list(result.descriptions) == result.metrics["model"].to_list()
    assert "Tuned to list_neighbours=" in result.descriptions["item-knn"]
    assert result.importance.height > 2
    point = result.frontier.filter(pl.col("budget") > 0.05).row(0, named=True)
    training, _ = offbeat.split(path)
    bought = offbeat.Recommender(accuracy_budget=point["budget"]).fit(training).tuning.chosen
    assert bought.adventure == pytest.approx(point["adventure"], abs=0.05)
