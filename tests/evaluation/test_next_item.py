import numpy as np
import pytest
from small_logs import log

import offbeat
from offbeat.data.sample import generate
from offbeat.errors import InputError
from offbeat.recommender.validation import latest_share, moments


def test_a_moment_holds_only_the_events_before_it():
    events = log(
        [("u", item, None, time) for item, time in zip("ecabd", (5, 3, 1, 2, 4), strict=True)]
        + [("v", "a", None, 9)]
    )
    before, following = moments(events, latest_share(events, 0.4))
    assert following.to_polars()["item"].to_list() == ["d", "e"]
    assert "".join(before.to_polars()["item"]) == "abc" + "abcd"
    assert np.bincount(before.user).tolist() == [3, 4]


def test_recent_events_beat_the_whole_history_and_variety_rises():
    sample = generate(users=200, items=600, events=15_000)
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
