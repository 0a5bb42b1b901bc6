from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.dance.recurring.clustering import MOST_GROUPS, cluster
from offbeat.dance.recurring.vectors import dense_product, product
from offbeat.dance.recurring.when import when, zone_named
from offbeat.data.interactions import microseconds
from offbeat.data.links import Links

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)
GENRES = ["house", "jazz", "carols", "polka", "metal", "soul", "folk", "opera"]
TRACKS = pl.DataFrame({"item": range(160), "genre": np.repeat(GENRES, 20)})


def links(matrix):
    row, column = np.nonzero(matrix)
    offsets = row.searchsorted(np.arange(len(matrix) + 1))
    return Links(offsets, column.astype(np.int32), matrix[row, column].astype(np.float32))


def sessions(*runs, user="ann"):
    """Six plays for each pair of a genre and a start."""
    random = np.random.default_rng(0)
    rows = [
        (user, 20 * GENRES.index(genre) + item, start + timedelta(minutes=3 * at))
        for genre, start in runs
        for at, item in enumerate(random.permutation(20)[:6].tolist())
    ]
    return pl.DataFrame(rows, ["user", "item", "time"], orient="row")


@pytest.fixture(scope="module")
def habits():
    days = [MONDAY + timedelta(day) for day in range(56)]
    commutes = [
        day + timedelta(hours=hour) for day in days if day.weekday() < 5 for hour in (7, 17)
    ]
    sundays = [day + timedelta(hours=20) for day in days if day.weekday() == 6]
    runs = [("house", start) for start in commutes] + [("jazz", start) for start in sundays]
    log = sessions(*runs, ("polka", MONDAY + timedelta(days=5)))
    return offbeat.Dance(detector="paper").fit(log, TRACKS), log


def test_habits_get_a_name_a_share_and_a_time_and_a_one_off_gets_none(habits):
    found = offbeat.recurring(*habits)
    assert found.drop("share").rows() == [
        ("ann", 0, "house", "weekdays, 07:00–08:00 and 17:00–18:00 UTC, Mar–Apr 2025", 80, 480),
        ("ann", 1, "jazz", "Sundays, 20:00–21:00 UTC, Mar–Apr 2025", 8, 48),
    ]
    assert found["share"].to_list() == pytest.approx([80 / 89, 8 / 89])


def test_days_and_hours_are_told_in_the_time_zone(habits):
    found = offbeat.recurring(*habits, time_zone="Asia/Tokyo")
    assert found["when"][1].startswith("Mondays, 05:00–06:00 Asia/Tokyo")
    with pytest.raises(offbeat.OffbeatError, match="no time zone 'Mars'"):
        offbeat.recurring(*habits, time_zone="Mars")


def test_items_that_the_fit_never_met_recur_too(habits):
    log = pl.DataFrame({"user": "bob", "item": [*"abcxyzabcxyz", "0"]}).with_columns(
        time=pl.int_range(13) // 3 * 86_400 + 1_700_000_000
    )
    found = offbeat.recurring(habits[0], log)
    assert found.select("name", "contexts").rows() == [("like a", 2), ("like x", 2)]


def test_two_contexts_with_one_commonest_item_get_different_names(habits):
    log = pl.DataFrame({"user": "bob", "item": [*"-abcdefg-stuvwxy" * 2]}).with_columns(
        time=pl.int_range(32) // 8 * 86_400 + 1_700_000_000
    )
    assert offbeat.recurring(habits[0], log)["name"].to_list() == ["like -", "like s"]


def test_a_log_in_which_nothing_recurs_gives_no_rows(habits):
    assert offbeat.recurring(habits[0], {"user": [1, 2], "item": [1, 2]}).shape == (0, 7)


def said(moments):
    return when(np.array([microseconds(each) for each in moments]), zone_named("UTC"))


def test_a_season_must_come_back_in_another_year():
    advent = [datetime(2023, 11, 20, tzinfo=UTC) + timedelta(5 * step) for step in range(5)]
    assert said(advent) == "Nov–Dec 2023"
    assert said(advent + [day.replace(year=2024) for day in advent]) == "every Nov–Dec"
    assert said([advent[0]]) == "20 Nov 2023"


def test_hours_may_run_past_midnight():
    nights = [MONDAY + timedelta(days=day, hours=23.5 + day % 2) for day in range(20)]
    assert "23:00–01:00 UTC" in said(nights)


@pytest.mark.parametrize("occasions", [2, 4, 8, 30])
def test_random_times_seldom_get_days_or_hours(occasions):
    seconds = np.random.default_rng(0).integers(300 * 86_400, size=(100, occasions)).tolist()
    texts = [said([MONDAY + timedelta(seconds=each) for each in row]) for row in seconds]
    assert sum("," in text for text in texts) <= 4


def test_products_are_numpy_s():
    random = np.random.default_rng(0)
    left, right = (random.random(size) * (random.random(size) < 0.3) for size in ((7, 9), (9, 5)))
    assert np.allclose(dense_product(links(left), links(right), 5), left @ right)
    sparse = product(links(left), links(right), 5)
    assert np.allclose(dense_product(sparse, Links.identity(5), 5), left @ right)
    assert len(sparse.item) == np.count_nonzero(left @ right)


@pytest.mark.parametrize(("kinds", "each"), [(1, 30), (3, 2), (4, 200), (12, 5)])
def test_clustering_finds_the_planted_kinds_up_to_its_most(kinds, each):
    kind = np.tile(np.arange(kinds), each)
    noise = np.random.default_rng(0).random((len(kind), 8 * kinds))
    vectors = links(noise * (np.arange(8 * kinds) // 8 == kind[:, None])).normalized()
    label = cluster(vectors, np.ones(len(kind), np.float32))
    assert len(set(label) - {-1}) == min(kinds, MOST_GROUPS)
    assert len(set(zip(kind, label, strict=True))) == kinds
