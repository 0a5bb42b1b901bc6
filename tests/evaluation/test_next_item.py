import numpy as np
import polars as pl
import pytest
from small_logs import log

import offbeat
from offbeat.errors import InputError, LimitError
from offbeat.evaluation.exam import Exam
from offbeat.fit.validation import latest_share, next_item_cases
from offbeat.synthetic.music import generate


def test_a_moment_holds_only_the_events_before_it():
    events = log(
        [("u", item, None, time) for item, time in zip("ecabd", (5, 3, 1, 2, 4), strict=True)]
        + [("v", "a", None, 9)]
    )
    before, following = next_item_cases(events, latest_share(events, 0.4), 10)
    assert following.to_polars()["item"].to_list() == ["d", "e"]
    assert "".join(before.to_polars()["item"]) == "abc" + "abcd"
    assert np.bincount(before.user).tolist() == [3, 4]


def walks(users, length=8, first=0):
    """Each user steps through the items by one, from a start of their own."""
    user, step = np.divmod(np.arange(users * length), length)
    return pl.DataFrame({"user": user + first, "item": (7 * user + step) % 50})


def test_any_model_meets_any_opponent():
    models = {"mine": offbeat.Follows(window=1, decay=0.1), "other": "popular"}
    result = offbeat.evaluate(walks(100), protocol="next-item", models=models, n=1)
    assert result.metrics["model"].to_list() == ["mine", "other"]
    assert result["mine"]["hit_rate"] == 1 > 0.2 > result["other"]["hit_rate"]
    assert "Each of 200 test events" in " ".join(result.method)
    assert result.samples["user"].n_unique() == 4


def test_leave_last_out_is_the_papers():
    training, test = offbeat.split(walks(2, 4), "leave-last-out", next_item=True)
    assert training.to_polars().rows() == [(0, 0), (0, 1), (1, 7), (1, 8)]
    assert test.to_polars().rows() == [(0, 3), (1, 10)]
    # The event that is not learned from is in the history all the same.
    options = {"split": "leave-last-out", "models": offbeat.Follows(window=1, decay=0.1), "n": 1}
    assert offbeat.evaluate(walks(100), None, "next-item", **options).metrics["hit_rate"][0] == 1


@pytest.mark.parametrize("protocol", ["auto", "next-item"])
@pytest.mark.parametrize("timed", [False, True])
def test_unseen_sessions_are_asked_from_their_own_events(protocol, timed):
    training, test = walks(100), walks(20, first=1_000)
    if timed:  # the test has no times, and must keep its order
        training = training.with_columns(time=1_700_000_000 + pl.int_range(pl.len()))
    follows = offbeat.Follows(window=1, decay=0.1)
    result = offbeat.evaluate(training, None, protocol, test=test, models={"m": follows}, n=1)
    assert result.protocol == "next-item"
    assert "Each of 140 test events" in " ".join(result.method)
    assert (result["m"]["hit_rate"], result["m"]["fallback_share"]) == (1, 0)


def test_a_known_users_test_events_continue_their_history():
    test = pl.DataFrame({"user": [0], "item": [8]})
    follows = offbeat.Follows(window=1, decay=0.1)
    result = offbeat.evaluate(walks(100), None, "next-item", test=test, models={"m": follows}, n=1)
    assert result["m"]["hit_rate"] == 1


def test_a_log_of_single_visits_is_asked_for_the_next_item():
    visits = walks(100).with_columns(time=1_700_000_000 + pl.int_range(pl.len()))
    assert offbeat.evaluate(visits, models="follows").protocol == "next-item"


def test_lists_are_for_one_event_or_for_all_of_a_users():
    # Users 0 and 1 have 6, 7 and 13, 14 held out.
    rows = [("0#7", 6), ("0#8", 6), ("0#8", 7), ("1", 14)]
    lists = pl.DataFrame(rows, ["user", "item"], orient="row")
    result = offbeat.evaluate(walks(2), None, "next-item", lists=lists, models=[], n=1)
    assert result["your lists"]["hit_rate"] == 3 / 4


def test_popularity_is_that_of_training_and_not_of_the_histories():
    plays = pl.concat([walks(100), walks(1, 40, 500).with_columns(item=pl.col("item") + 50)])
    result = offbeat.evaluate(plays, None, "next-item", models="follows", n=1)
    assert "8 are of items that have no training events" in " ".join(result.method)


def test_core_and_ids_only_prepare_the_log_as_the_papers_do():
    plain = walks(100)
    timed = plain.with_columns(
        time=1_700_000_000 + pl.int_range(pl.len()), rating=1 + pl.col("item") % 5
    )
    rare = timed[:1].with_columns(item=pl.lit(99, pl.Int64), time=pl.col("time") + 3)
    options = {"protocol": "next-item", "split": "leave-last-out", "models": "follows"}
    raw = pl.concat([timed, rare]).sort("item")
    prepared = offbeat.evaluate(raw, core=5, ids_only=True, **options)
    assert prepared.metrics.equals(offbeat.evaluate(plain, **options).metrics)


def test_a_log_of_single_events():
    with pytest.raises(InputError, match="enough events"):
        offbeat.evaluate(log([("u", "a"), ("v", "b")]), protocol="next-item")


def test_lists_past_the_limit_are_refused():
    with pytest.raises(LimitError, match="1,000"):
        offbeat.evaluate(log([("u", "a"), ("u", "b")]), protocol="next-item", n=1_001)


def test_an_item_that_only_test_rows_describe_is_not_recommended():
    rows = [(u, item) for u in range(60) for item in (u % 12, 12 + u % 6, 18 + u % 4, 22, 30)]
    plays = pl.DataFrame(rows, ["user", "item"], orient="row").with_columns(
        price=pl.col("item") + 1
    )
    result = offbeat.evaluate(plays, protocol="next-item", repeats=False, models="offbeat")
    assert result["Offbeat"]["hit_rate"] == 0


def test_the_many_events_of_a_few_users_are_no_ground_for_a_claim():
    plays = generate(users=5, items=100, events=1_500).plays
    differences = offbeat.evaluate(
        plays, protocol="next-item", models=["follows", "popular"]
    ).differences
    assert differences["difference"].min() < -0.05
    assert (differences["high"] > 0).all()


def test_guests_baskets_have_next_items_too():
    plays = generate(users=10, items=100, events=400).plays.with_columns(user=None)
    assert offbeat.evaluate(plays, None, "next-item", models="offbeat")["Offbeat"]["hit_rate"] > 0


def test_no_answer_changes_a_list_or_a_tuned_setting(sample, monkeypatch):
    plays, made, lists = sample.plays.sort("time").select("user", "item"), [], Exam.lists
    monkeypatch.setattr(Exam, "lists", lambda *given: made.append(lists(*given)) or made[-1])
    last = pl.col("user").is_last_distinct()
    other = pl.concat(
        [plays.filter(~last), plays.filter(last).with_columns(pl.col("item").reverse())]
    )
    options = {"split": "leave-last-out", "models": ["offbeat", "follows", "ease"]}
    one, two = (offbeat.evaluate(log, None, "next-item", **options) for log in (plays, other))
    assert one.descriptions == two.descriptions
    assert one["follows"]["ndcg"] > 2 * two["follows"]["ndcg"]
    assert np.array_equal(*np.split(np.array([each for each, _ in made]), 2))
