import io
import pickle

import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.cli import main


@pytest.fixture(scope="module")
def tracks(music):
    return {row["item"]: row for row in music.tracks.to_dicts()}


@pytest.fixture(scope="module")
def history(music):
    """Jazz, metal and folk take turns, a day apart, and folk comes last."""
    played = music.tracks.join(music.plays.group_by("item").len(), "item").sort("len", "item")

    def session(day, genre):
        items = played.filter(pl.col("genres").list.contains(genre))["item"].tail(20)
        start = 1_770_000_000 + 86_400 * day
        return [
            offbeat.Event(item, time=start + 200 * at)
            for at, item in enumerate(items[day // 3 :: 3])
        ]

    genres = ["jazz", "metal", "folk"] * 3
    return [event for day, genre in enumerate(genres) for event in session(day, genre)]


def listed(shelves):
    return [item for shelf in shelves for item in shelf.items]


def test_each_context_gets_its_own_items_and_the_current_one_is_first(default, history, tracks):
    for end, genre in (None, "folk"), (-6, "metal"):
        shelves = default.shelves(history=history[:end])
        genres = [{tracks[item]["genres"][0] for item in shelf.items} for shelf in shelves]
        assert genres[0] == {genre}
        assert sorted(map(sorted, genres)) == [["folk"], ["jazz"], ["metal"]]
        assert all(kind in shelf.title for shelf, (kind,) in zip(shelves, genres, strict=True))
        assert [shelf.current for shelf in shelves] == [True, False, False]
        assert len(set(listed(shelves)) - {event.item for event in history[:end]}) == 30
    found = default.recurring(history=history[:-6]).select("name", "share", "when").rows()
    assert {(shelf.title, shelf.share, shelf.when) for shelf in shelves} == set(found)


def test_general_shelves_fill_up_with_the_rest_of_the_ordinary_list(default, history):
    shelves = default.shelves(history=history, shelves=5, n=4)
    assert [shelf.title for shelf in shelves[3:]] == ["More for you", "More for you (2)"]
    assert (
        shelves[3].items == default.recommend(history=history, n=4, deny=listed(shelves[:3])).items
    )
    assert (shelves[3].share, shelves[3].current, len(set(listed(shelves)))) == (None, False, 20)
    nobody = default.shelves("nobody", ["nothing"])
    assert (nobody.unknown_user, nobody.unknown_items) == (True, ["nothing"])
    assert (nobody[0].title, listed(nobody)) == ("Popular", default.recommend("nobody", n=30).items)


def test_a_disliked_context_gets_no_shelf(default, history, tracks):
    rated = [
        event._replace(rating=1 if "metal" in tracks[event.item]["genres"] else 5)
        for event in history
    ]
    titles = [shelf.title for shelf in default.shelves(history=rated)]
    assert ["folk" in titles[0], "jazz" in titles[1], titles[2]] == [True, True, "More for you"]


def test_events_without_times_are_not_dated(default, history):
    (shelf,) = default.shelves(history=[offbeat.Event(history[0].item, 5)], shelves=1)
    assert (shelf.current, shelf.when) == (True, None)
    assert default.shelves(history=["unknown", offbeat.Event(history[0].item, 5)])[0].when is None


def test_a_log_without_times_dates_only_the_events_that_bring_one(music, history):
    plays = music.plays.filter(pl.col("user") <= 60).select("user", "item")
    recommender = offbeat.Recommender(offbeat.Popular(), None).fit(plays, music.tracks)
    assert recommender.shelves(history=history)[0].when.endswith("Feb 2026")
    shelves = recommender.shelves(plays["user"].mode()[0], [history[0].item], shelves=6)
    assert {shelf.when for shelf in shelves} == {None}
    shelves = recommender.shelves(plays["user"][0], history[:1], shelves=6)
    assert {shelf.when for shelf in shelves} <= {None, "2 Feb 2026"}


def test_a_narrow_context_still_fills_its_shelf(default, history, tracks):
    for event in history[::9]:
        (shelf,) = default.shelves(history=[event.item], shelves=1, n=20)
        own = tracks[event.item]["genres"][0]
        assert len(shelf.items) == 20
        assert sum(own in tracks[item]["genres"] for item in shelf.items) > 10


def test_a_long_shelf_leaves_another_s_items_to_it(default, history, tracks):
    first, *others = default.shelves(history=history, n=150)
    assert not {tracks[item]["genres"][0] for item in first.items} & {"jazz", "metal"}
    assert all(shelf.share for shelf in others)


def test_a_model_without_histories_has_shelves_for_a_given_one(music, history, tracks):
    baskets = music.plays.select("item", basket=pl.col("user"))
    recommender = offbeat.Recommender(offbeat.UsageContext(), None).fit(baskets, music.tracks)
    shelves = recommender.shelves(history=history)
    genres = [{tracks[item]["genres"][0] for item in shelf.items} for shelf in shelves]
    assert (genres[0], sorted(map(sorted, genres[1:]))) == ({"folk"}, [["jazz"], ["metal"]])
    assert shelves[0].when.endswith("Feb 2026")
    untimed = recommender.shelves(history=[event.item for event in history])
    assert all(shelf.share for shelf in untimed)
    with pytest.raises(offbeat.OffbeatError, match="fitted on Spark"):
        recommender._with(knows_users=False).shelves(1)
    with pytest.raises(offbeat.OffbeatError, match="neither histories nor links"):
        offbeat.Recommender(offbeat.Popular(), None).fit(baskets).shelves(history=history)


def test_filters_hold_and_a_context_with_nothing_left_gives_way(default, history, tracks):
    barred = default.shelves(history=history)[0].items[:3]
    where = "price < 2 and not 'jazz' in genres"
    shelves = default.shelves(history=history, where=where, deny=barred)
    assert len(listed(shelves)) == 30
    assert not set(barred) & set(listed(shelves))
    assert all(tracks[item]["price"] < 2 for item in listed(shelves))
    assert not any("jazz" in shelf.title for shelf in shelves)
    assert set(listed(default.shelves(1, allow={1: barred}, repeats=True))) == set(barred)
    assert default.shelves(1, allow=[]).to_polars().columns[:3] == ["shelf", "heading", "item"]


@pytest.mark.parametrize(("barred", "other"), [("jazz", "metal"), ("metal", "jazz")])
def test_a_scarce_shelf_goes_to_the_context_with_most_to_offer(default, history, barred, other):
    shelves = default.shelves(history=history, shelves=2, where=f"not '{barred}' in genres")
    assert other in shelves[1].title


def test_the_next_context_takes_the_place_of_one_with_nothing_left(default, history):
    shelves = default.shelves(history=history, shelves=2, where="not 'folk' in genres")
    assert [(shelf.current, shelf.share is None) for shelf in shelves] == [(False, False)] * 2


def test_rules_hold_on_each_shelf_even_where_its_context_has_nothing_to_promote(
    default, history, tracks
):
    rules = offbeat.Rules(at_most={"artist": 2}, promote={"'pop' in genres": 2})
    shelves = default.shelves(history=history, rules=rules)
    assert len(set(listed(shelves))) == 30
    for shelf in shelves:
        rows = [tracks[item] for item in shelf.items]
        assert np.unique([row["artist"] for row in rows], return_counts=True)[1].max() <= 2
        assert sum("pop" in row["genres"] for row in rows) == 2


def test_the_budget_widens_shelves_and_reasons_say_where(default):
    lifted = 0
    for user in range(1, 17):
        (plain,), (wide,) = (
            default.shelves(user, shelves=1, adventure=each, explain=True) for each in (0, 1)
        )
        brought = [item not in plain.items for item in wide.items]
        assert [reason.lifted for reason in wide.reasons] == brought
        lifted += sum(brought)
    assert lifted > 8


@pytest.mark.parametrize("model", [offbeat.Popular(), offbeat.SVD()], ids=type)
def test_any_model_has_shelves_with_no_attributes(model, music):
    plays = music.plays.filter(pl.col("user") <= 60)
    recommender = offbeat.Recommender(model, None).fit(plays)
    shelves = recommender.shelves(plays["user"].mode()[0], rerank=offbeat.MMR(on="usage"), n=5)
    assert (len(set(listed(shelves))), shelves[0].current) == (15, True)
    assert pickle.loads(pickle.dumps(recommender)).shelves(1)[0].current


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give a user or a history"),
        ({"user": [1, 2]}, "user is one id"),
        ({"user": 1, "shelves": 0}, "at least 1"),
        ({"user": 1, "shelves": 21}, "the limit is 20"),
        ({"user": 1, "time_zone": "../x"}, "no time zone"),
        ({"user": 1, "wehre": ""}, "no option 'wehre'"),
    ],
)
def test_bad_arguments_are_named(default, arguments, message):
    with pytest.raises(offbeat.OffbeatError, match=message):
        default.shelves(**arguments)


def test_the_commands_give_what_the_library_does(default, log_file, tmp_path, capsysbinary):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        out, err = capsysbinary.readouterr()
        assert stop.value.code == 0, err
        return pl.read_csv(io.BytesIO(out))

    default._with(dance=default.detector()).save(model := tmp_path / "model")
    table = run("shelves", model, "--user", 7, "--shelves", 2, "-n", 4, "--at-most", "artist=1")
    expected = default.shelves(7, shelves=2, n=4, rules={"at_most": {"artist": 1}}).to_polars()
    assert table.columns[:4] == ["shelf", "heading", "item", "title"]
    assert table["shelf", "heading", "item"].rows() == expected["shelf", "heading", "item"].rows()
    table = run("recurring", log_file, "--time-zone", "Asia/Tokyo")
    expected = offbeat.recurring(offbeat.Dance().fit(log_file), log_file, time_zone="Asia/Tokyo")
    assert table.drop("share", "user").rows() == expected.drop("share", "user").rows() != []
