import json

import pytest

import offbeat
from offbeat.data.interactions import SECOND

TEN_O_CLOCK = 1615456800 * SECOND  # 2021-03-11


def played(events):
    return events.items.decode(events.item).to_list()


def account_data(*plays):
    keys = ("endTime", "artistName", "trackName", "msPlayed")
    return json.dumps(
        [dict(zip(keys, (f"2021-03-11 {at}", *rest), strict=True)) for at, *rest in plays]
    )


def test_spotify_account_data(saved, tmp_path):
    twice = [("10:01", "A", "x", 1000)] * 2
    saved(account_data(("10:00", "A", "y", 60_000), *twice), "MyData/StreamingHistory0.json")
    saved(account_data(*twice, ("10:09", "B", "x", 90_000)), "MyData/StreamingHistory1.json")
    saved("not even JSON", "MyData/Payments.json")
    saved('[{"podcastName": "p"}]', "MyData/StreamingHistory_podcast_0.json")
    events = offbeat.read(tmp_path / "MyData")
    assert played(events) == ["A - y", "A - x", "A - x", "B - x"]
    assert events.time[0] == TEN_O_CLOCK - 60 * SECOND
    assert events.skipped.tolist() == [False, True, True, False]
    assert events.catalog.attributes["artist"].to_list() == ["A", "A", "B"]


def test_spotify_extended_history_keeps_nothing_personal(saved):
    def play(minute, track, reason):
        return {
            "ts": f"2021-03-11T10:{minute}:00Z",
            "username": "secret-name",
            "platform": "secret-phone",
            "ip_addr": "secret-address",
            "ms_played": 60_000,
            "master_metadata_track_name": track,
            "master_metadata_album_artist_name": track and "A",
            "master_metadata_album_album_name": track and "L",
            "spotify_track_uri": track and f"spotify:track:{track}",
            "reason_end": reason,
            "skipped": None,
        }

    plays = [play(20, "y", "fwdbtn"), play(10, "x", "trackdone"), play(30, None, "endplay")]
    events = offbeat.read(saved(json.dumps(plays), "endsong_0.json"))
    assert played(events) == ["A - x", "A - y"]
    assert events.skipped.tolist() == [False, True]
    assert set(events.catalog.kinds) == {"title", "artist", "album"}
    assert "secret" not in str(
        [events.users.values, events.catalog.attributes.rows(), events.notes]
    )


SCROBBLES = [("y, too", 1615457100, "11 Mar 2021 10:05"), ("x", 1615456800, "11 Mar 2021 10:00")]
LAST_FM = {
    "no header": "A,L,playing,\n" + "".join(f'A,L,"{t}",{date}\n' for t, _, date in SCROBBLES),
    "with ids": "uts,utc_time,artist,artist_mbid,album,album_mbid,track,track_mbid\n"
    + "".join(f'{uts},{date},A,,L,,"{t}",\n' for t, uts, date in SCROBBLES),
    "stats": "Artist;Album;AlbumId;Track;Date#secret\n"
    + "".join(f"A;L;;{t};{uts}000\n" for t, uts, _ in SCROBBLES),
    "stats JSON": json.dumps(
        {
            "username": "secret",
            "scrobbles": [{"track": t, "artist": "A", "date": s * 1000} for t, s, _ in SCROBBLES],
        }
    ),
}


@pytest.mark.parametrize("tool", LAST_FM)
def test_last_fm_exports(saved, tool):
    events = offbeat.read(saved(LAST_FM[tool]))
    assert played(events) == ["A - x", "A - y, too"]
    assert (events.users.values, events.time[0]) == (["me"], TEN_O_CLOCK)
    assert "secret" not in str(events.notes)


def test_last_fm_1k_has_unbalanced_quotes(saved):
    line = "user_000001\t2021-03-11T10:0{}:00Z\t\tA\t\t{}\n"
    events = offbeat.read(saved(line.format(5, '"y') + line.format(0, 'x 12"')))
    assert played(events) == ['A - x 12"', 'A - "y']
    assert events.users.values == ["user_000001"]
