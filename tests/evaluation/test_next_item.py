import numpy as np
import polars as pl
import pytest
from small_logs import log

import offbeat
from offbeat.errors import InputError, LimitError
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


def test_recent_events_beat_the_whole_history_and_variety_rises():
    sample = generate(users=100, items=300, events=6_000)
    result = offbeat.evaluate(sample.plays, sample.tracks, "next-item")
    assert result["Offbeat"]["hit_rate"] > 1.2 * result["whole history"]["hit_rate"]
    variety = [
        result[name]["intra_list_diversity"]
        for name in ("following contexts", "diverse at changes")
    ]
    assert variety[0] < variety[1]
    assert "plain decay" in result.to_html()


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
    result = offbeat.evaluate(plays, protocol="next-item", repeats=False)
    assert result["Offbeat"]["hit_rate"] == 0


def test_the_many_events_of_a_few_users_are_no_ground_for_a_claim():
    plays = generate(users=5, items=100, events=1_500).plays
    differences = offbeat.evaluate(plays, protocol="next-item").differences
    assert differences["difference"].min() < -0.05
    assert (differences["high"] > 0).all()


def test_guests_baskets_have_next_items_too():
    plays = generate(users=10, items=100, events=400).plays.with_columns(user=None)
    assert offbeat.evaluate(plays, protocol="next-item")["Offbeat"]["hit_rate"] > 0
