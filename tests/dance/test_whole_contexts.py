import numpy as np
import polars as pl
import pytest
from plain_dance import listening, log_of, random_catalog

from offbeat import Dance
from offbeat.dance.boundaries import CERTAIN, Rule, choose
from offbeat.dance.sequences import Sequences
from offbeat.dance.thresholds import threshold_for_f1
from offbeat.dance.track import Track
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import SECOND, Interactions

#: A film's first genre is its id ÷ 100, and most have one or two of four common ones too.
RANDOM = np.random.default_rng(0)
GENRES = [
    [f"genre {film // 100}", *RANDOM.choice(list("abcd"), film % 3, replace=False)]
    for film in range(800)
]
FILMS = Catalog(Ids(pl.Series(range(800))), pl.DataFrame({"genres": GENRES}), {"genres": "terms"})


def viewing(session):
    """Runs of eight films of one genre."""
    random = np.random.default_rng(1)
    item = np.repeat(random.integers(8, size=600), 8) * 100 + random.integers(100, size=4800)
    return Interactions.from_frame(pl.DataFrame({"user": 1, "item": item, "session": session}))


@pytest.fixture(scope="module")
def dance():
    return Dance().fit(viewing(np.arange(4800) // 8), FILMS)


def changes(dance, items, **columns):
    return dance.detect(log_of(items, **columns)).filter("change")["position"].to_list()


def films(genre, count, random=RANDOM):
    return (100 * genre + random.choice(100, count, replace=False)).tolist()


def test_a_change_of_kind_is_found_though_the_pauses_say_nothing(dance):
    random = np.random.default_rng(2)
    log = viewing(np.cumsum(random.random(4800) < 0.1))
    blind = Dance().fit(log, FILMS)
    assert "another history begins" in blind.method(log)[1]
    assert "of a new session" in dance.method(log)[1]
    pairs = [films(0, 5, random) + films(1, 5, random) for _ in range(30)]
    assert all(blind.curves(np.array([0, 10]), np.int32(pair)).change[4:6].any() for pair in pairs)
    assert sum(bool(changes(blind, films(2, 10, random))) for _ in range(30)) <= 3


def test_a_change_of_kind_needs_no_high_score_unless_a_threshold_is_set(dance):
    items, (values, arrays) = [*range(0, 15, 3), *range(102, 117, 3)], dance.state()
    values["rule"]["threshold"] = 1.0
    assert changes(Dance.from_state(values, arrays, FILMS.ids, FILMS), items) == [5]
    assert changes(Dance(threshold=1).fit(viewing(np.arange(4800) // 8), FILMS), items) == []


def test_one_odd_item_does_not_cut_a_context():
    eager = Dance(threshold=1e-6).fit(viewing(np.arange(4800) // 8), FILMS)
    assert changes(eager, [*range(0, 24, 3), 702, *range(24, 48, 3)]) == []


@pytest.mark.parametrize("skips", [3, 30])
def test_a_run_of_skips_neither_cuts_a_context_nor_names_it(dance, skips):
    items = [*range(0, 18, 3), *films(7, skips), *range(18, 36, 3)]
    skipped = [item >= 700 for item in items]
    assert dance.contexts(log_of(items, skipped=skipped))["description"].to_list() == ["genre 0"]
    assert changes(dance, items)
    stream = dance.stream()
    assert not any(stream.update(item, duration=5 if item >= 700 else 200) for item in items)


def test_a_change_is_found_across_skips(dance):
    items = [*range(0, 18, 3), *films(7, 9), *range(102, 120, 3)]
    assert changes(dance, items, skipped=[item >= 700 for item in items]) == [15]


def test_nothing_moved_between_two_plays_of_one_item(dance):
    log = log_of([0, 3, 6, 9, 102, 102], time=np.array([0, 1, 2, 3, 4, 99_999]) * SECOND)
    assert dance.contexts(log).select("position", "moved").rows() == [(0, []), (5, [])]


@pytest.mark.parametrize(
    ("strengths", "expected"),
    [
        ({4: 0.6, 5: 0.9}, [5]),
        ({4: 0.9, 5: 0.6, 6: 0.6, 8: 0.6}, [4, 8]),
        ({2: 0.9, 14: 0.9}, []),
        ({4: 0.6, 6: CERTAIN}, [4, 6]),
    ],
)
def test_neighbouring_candidates_give_one_boundary(strengths, expected):
    strength, change = np.zeros(16, np.float32), np.zeros(16, np.bool_)
    strength[list(strengths)] = list(strengths.values())
    choose(Rule(5, 4, 0.5, rivals=1, shortest=3), strength, change, np.array([0, 16]), 0, -1, True)
    assert np.flatnonzero(change).tolist() == expected


def test_a_share_counts_the_changes_that_are_chosen():
    log = viewing(np.arange(4800) // 8)
    assert 235 <= Dance(share=0.05).fit(log, FILMS).detect(log)["change"].sum() <= 240


def test_an_artist_goes_on_through_two_odd_tracks():
    catalog = random_catalog(400, blanks=0)
    eager = Dance(threshold=1e-6).fit(Interactions.from_frame(listening(catalog)), catalog)
    artist = catalog.attributes["artist"].to_numpy()
    own, others = np.flatnonzero(artist == artist[0]), np.flatnonzero(artist != artist[0])
    assert changes(eager, [*own[:6], *others[:2], *own[:6]]) == []
    assert changes(eager, [*own[:6], *others[:6], *own[:6]])


def test_a_change_of_category_needs_no_high_score():
    catalog = random_catalog(400, blanks=0)
    values, arrays = Dance().fit(Interactions.from_frame(listening(catalog)), catalog).state()
    values["rule"]["threshold"] = 1.0
    deaf, artist = (
        Dance.from_state(values, arrays, catalog.ids, catalog),
        catalog.attributes["artist"],
    )
    one, other = (np.flatnonzero(artist == name) for name in artist.unique().sort()[:2])
    assert changes(deaf, [*one[:4], *other[:4]]) == [4]
    assert changes(deaf, [*one[:4], *other[:3], one[4]]) == []


def test_contexts_are_as_short_as_two_items_only_where_sessions_are(dance):
    film = np.random.default_rng(3).integers((8, 100), size=(2400, 2)) @ (100, 1)
    log = log_of(np.repeat(film, 2), session=np.arange(4800) // 2)
    assert Dance().fit(log, FILMS).contexts(log)["length"].median() == 2
    assert dance.contexts(log)["length"].median() >= 3


def test_skipped_events_teach_nothing(dance):
    plays = viewing(np.arange(4800) // 8).to_polars().with_row_index().with_columns(skipped=False)
    skips = plays.gather_every(5).with_columns(pl.col("item").reverse(), skipped=True)
    log = pl.concat([plays, skips]).sort("index", "skipped").drop("index")
    assert Dance().fit(Interactions.from_frame(log), FILMS).weights == dance.weights


def test_sides_that_do_not_differ_are_no_change_at_any_threshold():
    eager = Dance(threshold=1e-6).fit(viewing(np.arange(4800) // 8), FILMS)
    assert changes(eager, [0, 300] * 10) == []


def test_a_learned_threshold_is_at_least_twice_the_rate_of_session_starts():
    log, starts = Sequences.of(log_of(range(100))), np.arange(100) % 10 == 5
    track = Track.of(log.item, np.zeros(100, np.bool_))
    track.score[:] = track.strength[:] = np.where(starts, 0.12, 0.08)
    assert threshold_for_f1(Rule(5, 4, 1.0), track, log, starts) == pytest.approx(0.2)
