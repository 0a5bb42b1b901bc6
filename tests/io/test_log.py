from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.data.interactions import SECOND
from offbeat.errors import InputError
from offbeat.io.write import write_table

AWKWARD_IDS = ["007", "7", "NA", "#1", "9007199254740992", "9007199254740993"]


def log_of(saved, column, values, separator=",", **options):
    lines = [["user", "item", column], *(["u", f"i{at}", f'"{v}"'] for at, v in enumerate(values))]
    return offbeat.read(saved("\n".join(map(separator.join, lines))), **options)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "json", "jsonl"])
def test_awkward_ids_stay_as_they_are(tmp_path, suffix):
    log = pl.DataFrame({"user": AWKWARD_IDS, "item": AWKWARD_IDS})
    write_table(log, tmp_path / f"log.{suffix}")
    assert offbeat.read(tmp_path / f"log.{suffix}").to_polars().equals(log)


def test_ids_that_a_frame_or_a_spreadsheet_changed(saved):
    events = offbeat.read(saved("user,item\n17850.0,1\nNA,2\n"))
    assert events.to_polars().rows() == [("17850", "1"), (None, "2")]
    with pytest.raises(InputError, match=r"line 2.*rounded"):
        offbeat.read(saved("user,item\n1,5.05E+12\n"))


def test_a_blank_rating_is_an_event_without_one(saved):
    assert np.isnan(log_of(saved, "rating", [4, "", "NA"]).rating).tolist() == [False, True, True]
    assert np.isnan(log_of(saved, "rating", [9, -1, 1]).rating).tolist() == [False, True, False]
    assert log_of(saved, "rating", [1, -1]).rating.tolist() == [1, -1]


@pytest.mark.parametrize("column", ["quantity", "plays", "play_count", "weight"])
def test_a_count_is_not_a_rating(saved, column):
    assert log_of(saved, column, [2, 3, 5]).rating is None


def test_unnamed_counts_are_not_taken_for_ratings(saved):
    path = saved("1,a,1\n1,b,250\n")
    with pytest.raises(InputError, match="ratings or counts"):
        offbeat.read(path)
    assert offbeat.read(path, rating_col="none").rating is None
    assert offbeat.read(path, rating_col="3").rating.tolist() == [1, 250]


@pytest.mark.parametrize(
    ("written", "number"),
    [("4,5", 4.5), ("1,200.5", 1200.5), ("1.200,5", 1200.5), ("1 200", 1200), ("(3)", -3),
     ("3-", -3), ("−3", -3), ("€2", 2), ("4e0", 4), ("1,200", 1200), ("1.250", 1.25)],
)  # fmt: skip
def test_numbers_as_people_write_them(saved, written, number):
    assert log_of(saved, "rating", [written]).rating.tolist() == [number]


def test_a_mark_that_could_be_either_is_refused(saved):
    with pytest.raises(InputError, match=r"'1\.250'.*--decimal"):
        log_of(saved, "rating", ["1.250"], ";")
    assert log_of(saved, "rating", ["1.250"], ";", decimal=",").rating.tolist() == [1250]


@pytest.mark.parametrize(
    "written",
    ["1618326245", "1618326245000", "1618326245000000000", "1618326245.0", "20210413150405",
     "2021-04-13T15:04:05Z", "2021-04-13 15:04:05", "2021-04-13T20:34:05+05:30", " 1618326245 ",
     "2021-04-13 10:04:05.000-0500", "2021-04-13 15:04:05 UTC", "13/04/2021 15:04:05",
     "4/13/21 3:04:05 PM", "13.04.2021 15:04:05", "2021/04/13 15:04:05", "13 Apr 2021, 15:04:05",
     "Tue, 13 Apr 2021 15:04:05 GMT", "April 13th, 2021 at 3:04:05 pm", "44299.62783565"],
)  # fmt: skip
def test_one_instant_however_it_is_written(saved, written):
    assert log_of(saved, "time", [written]).time.tolist() == [1618326245 * SECOND]


def test_adjacent_seconds_stay_apart(saved):
    assert np.diff(log_of(saved, "timestamp", [978300760, 978300761]).time) == [SECOND]


def test_day_and_month_are_never_guessed(saved):
    april = datetime(2021, 4, 3, tzinfo=UTC).timestamp() * SECOND
    with pytest.raises(InputError, match=r"column 'date'.*--date-order"):
        log_of(saved, "date", ["03/04/2021"])
    assert log_of(saved, "date", ["03/04/2021", "13/04/2021"]).time[0] == april
    assert log_of(saved, "date", ["04/03/2021"], date_order="mdy").time[0] == april
    with pytest.raises(InputError, match="line 3: '04/14/2021'"):
        log_of(saved, "date", ["13/04/2021", "04/14/2021"])


@pytest.mark.parametrize("bad", ["soon", "2021-02-30 10:00:00", "2021-04-13 10:00 IST"])
@pytest.mark.parametrize("good", ["1618326245", "2021-04-13 15:04:05"])
def test_a_time_that_is_none_is_refused(saved, good, bad):
    with pytest.raises(InputError, match=f"line 4: '{bad}'"):
        log_of(saved, "time", [good, good, bad])


def test_a_date_and_a_clock_in_two_columns(saved):
    events = offbeat.read(saved("user,item,date,time\n1,a,13/04/2021,15:04:05\n"))
    assert events.time.tolist() == [1618326245 * SECOND]


@pytest.mark.parametrize(
    ("times", "order"), [([1, 2, 2, 3], [0, 1, 2, 3]), ([3, 2, 2, 1], [3, 2, 1, 0])]
)
def test_equal_times_keep_their_order_unless_the_file_is_newest_first(saved, times, order):
    assert log_of(saved, "time", times).item.tolist() == order


def test_two_columns_that_could_be_the_item(saved):
    path = saved("user,product_id,sku\n1,a,b\n")
    with pytest.raises(InputError, match=r"'product_id' and 'sku'.*--item-col"):
        offbeat.read(path)
    assert offbeat.read(path, item_col="SKU").items.values == ["b"]
    named = offbeat.read(saved("user,product,product_id\n1,Mug,a\n"))
    assert (named.items.values, named.catalog.titles.to_list()) == (["a"], ["Mug"])


def test_unknown_columns_are_listed(saved):
    path = saved("who,what\nann,tea\n")
    with pytest.raises(InputError, match=r"who, what.*--item-col"):
        offbeat.read(path)
    with pytest.raises(InputError, match="no column 'thing', only who, what"):
        offbeat.read(path, user_col="who", item_col="thing")


def test_one_column_can_be_user_and_session(saved):
    events = offbeat.read(saved("visit,item\n1,a\n2,a\n"), user_col="visit", session_col="visit")
    assert (len(events.users), events.session.tolist()) == (2, [0, 1])


def test_plays_begin_in_the_order_that_they_ended(saved):
    ends = "user,item,end_time,ms_played\n1,a,2021-01-01 10:00,5000\n1,b,2021-01-01 10:00,40000\n"
    events = offbeat.read(saved(ends + "1,c,2021-01-01 10:04,200000\n"))
    assert ((events.time - 1609495200 * SECOND) // SECOND).tolist() == [-5, -5, 40]
    assert events.skipped.tolist() == [True, False, False]
    assert (events.duration // SECOND).tolist() == [5, 40, 200]


def test_a_track_name_that_two_artists_use_is_two_items(saved):
    events = offbeat.read(saved("user,artist,track\n1,A,Intro\n1,B,Intro\n"))
    assert events.items.values == ["A - Intro", "B - Intro"]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ml-1m/ratings.dat.gz", (1_000_209, 6_040, 3_706)),
        ("ml-latest-small", (100_836, 610, 9_724)),
        ("anime/ratings.tsv.gz", (419_943, 4_714, 7_157)),
        ("amazon-music/ratings.csv.gz", (64_706, 5_541, 3_568)),
        ("citeulike/saves.csv.gz", (204_986, 5_551, 16_980)),
        ("epinions/ratings.csv.gz", (922_267, 22_164, 296_277)),
        ("listening/plays.csv.gz", (83_348, 11, 26_224)),
        ("30music/plays.csv.gz", (118_342, 5_163, 80_267)),
    ],
)
def test_public_logs_need_no_options(real_data, name, counts):
    events = offbeat.read(real_data / name)
    assert (len(events), len(events.users), len(events.items)) == counts


@pytest.mark.parametrize("header", ["star_rating,review_date", "Review Score,event_timestamp"])
def test_longer_names_of_ratings_and_times(saved, header):
    events = offbeat.read(saved(f"user,item,{header}\n1,a,1,2020-01-01\n1,b,5,2020-01-02\n"))
    assert events.rating.tolist() == [1, 5]
    assert events.time[0] < events.time[1]


@pytest.mark.parametrize(
    ("name", "low", "high", "ratings"),
    [("liked", 0, 1, [0, 1]), ("like", "False", "True", [0, 1]), ("score", 1, 340, [1, 340])],
)
def test_a_column_that_may_hold_ratings_is_asked_about(saved, name, low, high, ratings):
    path = saved(f"user,item,{name}\n1,a,{low}\n1,b,{high}\n")
    with pytest.raises(InputError, match=f"--rating-col {name} or"):
        offbeat.read(path)
    assert offbeat.read(path, rating_col=name).rating.tolist() == ratings
    assert offbeat.read(path, rating_col="none").rating is None
