from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_dance import (
    log_of,
    plain_attribute_similarity,
    plain_diversity,
    plain_peak_rises,
    plain_similarity,
    random_catalog,
)

from offbeat import Dance, OffbeatError
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError, SettingsError

CATALOG = random_catalog(12)


def genres(letters):
    """A catalogue with an item for each letter, which is its genre; `?` has none."""
    genre = pl.Series("genre", list(letters)).replace("?", None)
    return Catalog(Ids(pl.Series(range(len(letters)))), genre.to_frame(), {"genre": "category"})


def changes(letters, columns=None, **settings):
    log = log_of(range(len(letters)), **columns or {})
    found = Dance(**settings).fit(log, genres(letters)).detect(log)
    return found.filter("change")["position"].to_list()


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("AAAAAAABBBBBBB", [7]),
        ("AAAAAAAA", []),
        ("A", []),
        ("ABBBBBB", []),
        ("AAAAB", [4]),
        ("AAAABBBBCCCCAAAA", [4, 8, 12]),
        ("AAAA?AAA", []),
        ("AAAA?BBBB", [5]),
    ],
)
def test_the_default_threshold_finds_planted_changes(letters, expected):
    assert changes(letters) == expected


def test_without_attributes_the_items_themselves_show_a_change():
    log = log_of("AAAAAAABBBBBBB")
    found = Dance().fit(log).contexts(log)
    assert found.select("position", "description").rows() == [(0, "like A"), (7, "like B")]


@given(st.lists(st.integers(0, 11), min_size=1, max_size=25), st.integers(1, 30))
def test_the_curves_and_scores_are_those_of_the_paper(items, history):
    weights, log = {"tempo": 3, "live": 0.5}, log_of(items)
    dance = Dance(history_size=history, weights=weights).fit(log, CATALOG)
    found = dance.detect(log, explain=True)
    overall = plain_diversity(partial(plain_similarity, CATALOG, weights=weights), items, history)
    np.testing.assert_allclose(found["diversity"], overall, atol=1e-6)
    rises = plain_peak_rises(found["diversity"].to_numpy(), history)
    np.testing.assert_allclose(found["score"], rises, atol=1e-6)
    assert found["change"].to_list() == list(rises > dance.threshold)
    for name in dance.weights:
        alone = plain_diversity(partial(plain_attribute_similarity, CATALOG, name), items, history)
        np.testing.assert_allclose(found[f"diversity: {name}"], alone, atol=1e-6)


def test_a_threshold_or_a_share_sets_how_much_is_flagged():
    log = log_of(np.random.default_rng(0).integers(200, size=2000))
    catalog = random_catalog(200)
    assert Dance(share=0.05).fit(log, catalog).detect(log)["change"].sum() == 100
    found = Dance(threshold=0.3).fit(log, catalog).detect(log)
    assert found["change"].equals(found["score"] > 0.3)


def test_a_long_pause_starts_a_context_but_leaves_the_score_alone():
    minutes = [0, 3, 6, 9, 12, 300, 303, 306]
    times = {"time": [datetime(2025, 1, 1) + timedelta(minutes=m) for m in minutes]}
    assert changes("AAAAAAAA", times) == [5]
    assert changes("AAAAAAAA", times, pauses=False) == []
    assert changes("AAAAAAAA", times, pause_minutes=600) == []
    log = log_of(range(8), **times)
    assert Dance().fit(log, genres("A" * 8)).detect(log)["score"].max() == 0


def test_a_log_of_one_event_a_day_is_not_all_pauses():
    days = {"time": [datetime(2025, 1, day) for day in range(1, 15)]}
    assert changes("AAAAAAABBBBBBB", days) == [7]


def test_changes_name_what_moved_and_contexts_what_they_share():
    table = pl.DataFrame(
        {
            "tempo": [120, 124, 128, 122, 60, 64, 62, 66, *range(70, 110, 5), 200],
            "style": [["house", "deep"], ["house"], ["house", "acid"], ["house"], *[["folk"]] * 13],
            "live": [False] * 17,
        }
    )
    kinds = {"tempo": "number", "style": "terms", "live": "boolean"}
    log, catalog = log_of(range(8)), Catalog(Ids(pl.Series(range(17))), table, kinds)
    dance = Dance().fit(log, catalog)
    assert dance.contexts(log).select("position", "length", "moved", "description").rows() == [
        (0, 4, [], "house"),
        (4, 4, ["tempo", "style"], "folk"),
    ]
    assert dance.describe(np.int32([0, 1, 2, -1])) == "house"


def test_users_and_guests_baskets_are_followed_apart():
    frame = pl.DataFrame(
        {"user": [7, None, 7, 3, None, None], "item": range(6), "session": [1, 2, 1, 3, 2, None]}
    )
    log = Interactions.from_frame(frame)
    dance = Dance().fit(log, genres("ABABAB"))
    assert dance.detect(log).select("user", "position", "item").rows() == [
        (3, 0, 3),
        (7, 0, 0),
        (7, 1, 2),
        (None, 0, 1),
        (None, 1, 4),
    ]
    assert dance.context_ids(log).tolist() == [1, 2, 1, 0, 2, -1]


def test_another_log_can_bring_items_of_its_own():
    dance = Dance().fit(log_of(range(4)), genres("AABB"))
    log = log_of([0, 1, 4, 5, 6, 7, 8])
    assert dance.detect(log)["diversity"].to_list() == [0, 0, *[None] * 5]
    found = dance.contexts(log, genres("AABBAACCC"))
    assert found.select("position", "description").rows() == [(0, "genre A"), (4, "genre C")]


def test_mistakes_are_named():
    log = log_of(range(4))
    with pytest.raises(OffbeatError, match="not fitted"):
        Dance().detect(log)
    with pytest.raises(SettingsError, match="not both"):
        Dance(threshold=0.1, share=0.1)
    with pytest.raises(InputError, match="neither times nor sessions"):
        Dance(detector="learned").fit(log, genres("AABB"))
    with pytest.raises(InputError, match="share no id"):
        Dance().fit(log_of("wxyz"), genres("AABB"))
    with pytest.raises(InputError, match="nothing to compare"):
        Dance(usage=False).fit(log)
    with pytest.raises(SettingsError, match="at most 50"):
        Dance(history_size=51).fit(log)


def test_weights_may_be_numpy_numbers():
    assert Dance(weights={"tempo": np.float64(2)}).settings.weights == {"tempo": 2}
