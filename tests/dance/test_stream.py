import json
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_dance import listening, log_of, random_catalog

from offbeat import Dance
from offbeat.data.ids import Ids
from offbeat.data.interactions import SECOND, Interactions
from offbeat.errors import InputError

#: The detectors know the first 100 of these items.
EVERYTHING = random_catalog(130, blanks=0.15)
CATALOG = EVERYTHING.aligned(Ids(EVERYTHING.ids.labels[:100]))
PLAYS = listening(CATALOG)
SETTINGS = [
    {"detector": "paper", "history_size": 1},
    {"detector": "paper", "history_size": 6},
    {"detector": "paper", "usage": True},
    {"look_ahead": 0, "share": 0.4},
    {"look_ahead": 1, "history_size": 1, "usage": False, "share": 0.4},
    {"look_ahead": 2, "history_size": 12, "share": 0.4},
    {},
    {"history_size": 2, "threshold": 0.01},
]


@cache
def fitted(choice):
    return Dance(**SETTINGS[choice]).fit(Interactions.from_frame(PLAYS), CATALOG)


@pytest.mark.parametrize("choice", range(len(SETTINGS)))
@given(
    replayed=st.integers(0, 40),
    further=st.lists(st.integers(0, 129) | st.integers(98, 102), min_size=1, max_size=50),
    pauses=st.sets(st.integers(1, 80), max_size=6),
    saves=st.sets(st.integers(0, 80), max_size=8),
    skips=st.sets(st.integers(0, 80), max_size=30),
    described=st.booleans(),
)
def test_a_stream_finds_what_a_batch_finds(
    choice, replayed, further, pauses, saves, skips, described
):
    dance, items = fitted(choice), [*PLAYS["item"][:replayed], *further]
    seconds = np.cumsum([9000 if at in pauses else 200 for at in range(len(items))])
    log = log_of(items, time=seconds * SECOND, skipped=[at in skips for at in range(len(items))])
    batch = dance.detect(log, EVERYTHING if described else None, explain=True)

    stream, changes, curve = dance.stream(), [], []
    for at, item in enumerate(items):
        if at in saves:
            stream = dance.stream(stream.to_json())
        attributes = EVERYTHING.attributes.row(item, named=True) if item >= 100 else None
        given = attributes if described else None
        changes.append(stream.update(item, seconds[at], given, skipped=at in skips))
        curve.append(stream.diversity)
    changes = [change for change in (*changes, stream.flush()) if change]

    np.testing.assert_array_equal(curve, batch["diversity"])
    expected = batch.filter("change").select("position", "item", "score", "moved", "pause")
    assert [(c.position, c.item, c.score, list(c.moved), c.pause) for c in changes] == [
        (position, item, 0 if pause else score, moved, pause)
        for position, item, score, moved, pause in expected.rows()
    ]


def test_a_peak_is_confirmed_one_item_late_and_a_pause_at_once():
    stream, noon = fitted(1).stream(), datetime(2025, 5, 1, 12, tzinfo=UTC)
    found = [stream.update(f"new {artist}", attributes={"artist": artist}) for artist in "aaabb"]
    assert found[:4] == [None] * 4
    assert (found[4].position, found[4].item, found[4].moved) == (3, "new b", ("artist",))
    stream.flush()
    assert stream.update(1, noon, duration=timedelta(hours=2)) is None
    assert stream.update(1, "2025-05-01T14:30:00") is None
    assert stream.update(1, noon.timestamp() + 5 * 3600)[::5] == (2, True)


def test_the_state_stays_small_and_flush_starts_again():
    stream, sizes = fitted(6).stream(), []
    for at in range(1000):
        stream.update(f"new {at}", attributes={"tags": f"tag {at}|a"})
        sizes.append(len(json.loads(stream.to_json())["recent"]))
    assert sizes[50] == sizes[-1] <= 40
    assert stream.position == 1000
    stream.flush()
    assert stream.to_json() == fitted(6).stream().to_json()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"item": ["a", "b"]}, "one item's id"),
        ({"item": np.array([1, 2])}, "one item's id"),
        ({"item": np.nan}, "one item's id"),
        ({"item": ""}, "one item's id"),
        ({"attributes": ["tempo"]}, "must be a dict"),
        ({"attributes": {"temp": 1}}, "no attribute 'temp'"),
        ({"attributes": {"tempo": "fast"}}, "must be a number"),
        ({"attributes": {"artist": ["a", "b"]}}, "must be one name"),
        ({"attributes": {"live": "perhaps"}}, "must be a boolean"),
        ({"time": "yesterday"}, "ISO text"),
        ({"time": 1_700_000_000_000}, "seconds since 1970"),
        ({"time": 5, "duration": -1}, "number of seconds"),
    ],
)
def test_a_bad_event_is_refused_and_leaves_the_stream_as_it_was(given, cause):
    stream = fitted(0).stream()
    stream.update(1, time=0)
    before = stream.to_json()
    with pytest.raises(InputError, match=cause):
        stream.update(**{"item": 2} | given)
    assert stream.to_json() == before


@pytest.mark.parametrize(
    "state", ["", "[]", '{"position": 0, "context_start": 4, "ended_at": null, "recent": []}']
)
def test_a_damaged_state_is_refused(state):
    with pytest.raises(InputError, match="saved stream"):
        fitted(0).stream(state)
