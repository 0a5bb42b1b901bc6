import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from plain_dance import (
    listening,
    log_of,
    plain_attribute_similarity,
    plain_diversity,
    random_catalog,
)

import offbeat
from offbeat import Dance
from offbeat.dance import learning
from offbeat.dance.features import FEATURES
from offbeat.dance.learned import RECENT
from offbeat.dance.out_of_fold import FOLLOWS, LAGS
from offbeat.data.interactions import Interactions
from offbeat.metrics.detection import average_precision
from offbeat.similarity import Similarity

CATALOG = random_catalog(300, blanks=0.05)
PLAYS, LATER = listening(CATALOG), listening(CATALOG, seed=1)


@pytest.fixture(scope="module")
def dance():
    return Dance().fit(Interactions.from_frame(PLAYS), CATALOG)


def precision(dance, plays):
    found = dance.detect(Interactions.from_frame(plays.drop("session")))
    starts = plays["session"].diff().fill_null(0).to_numpy() > 0
    return average_precision(found["score"].to_numpy(), starts), starts.mean()


def test_it_learns_which_attribute_marks_a_session(dance):
    paper = Dance(detector="paper").fit(Interactions.from_frame(PLAYS), CATALOG)
    assert dance.detector == "learned"
    assert max(dance.weights, key=dance.weights.get) == "artist"
    assert precision(dance, LATER)[0] > max(0.75, precision(paper, LATER)[0] + 0.2)


def test_looking_ahead_helps(dance):
    blind = Dance(look_ahead=0).fit(Interactions.from_frame(PLAYS), CATALOG)
    assert precision(dance, LATER)[0] > precision(blind, LATER)[0] + 0.05


def test_usage_alone_needs_no_catalogue():
    plays = Interactions.from_frame(listening(CATALOG, users=8, seed=2))
    dance = Dance().fit(plays)
    assert precision(dance, LATER)[0] > 0.6
    assert dance.contexts(plays)["description"].str.starts_with("like ").all()


@pytest.mark.parametrize("detector", ["paper", "learned"])
def test_usage_does_not_give_away_the_sessions_that_it_learned_from(detector):
    items = np.random.default_rng(0).integers(3000, size=6000)
    plays = pl.DataFrame({"user": "ann", "item": items, "session": np.arange(6000) // 10})
    dance = Dance(detector=detector).fit(Interactions.from_frame(plays))
    found, chance = precision(dance, plays)
    assert found < 1.5 * chance


def test_session_ends_come_from_pauses_where_there_is_no_session_column(dance):
    minutes = pl.int_range(pl.len()) * 3 + pl.col("session") * 20
    timed = PLAYS.with_columns(time=minutes * 60_000_000).drop("session")
    assert Dance().fit(Interactions.from_frame(timed), CATALOG).weights == dance.weights


def test_one_item_on_repeat_or_unknown_items_are_no_change(dance):
    assert not dance.detect(log_of([5] * 20))["change"].any()
    assert not dance.detect(log_of(range(1000, 1020)))["change"].any()


def test_any_batch_of_whole_users_gives_their_rows(dance):
    whole = dance.detect(Interactions.from_frame(PLAYS), explain=True)
    worker = pickle.loads(pickle.dumps(dance))
    parts = (Interactions.from_frame(part) for part in PLAYS.partition_by("user"))
    assert pl.concat(worker.detect(part, explain=True) for part in parts).equals(whole)


@pytest.mark.parametrize("catalog", [CATALOG, None])
@pytest.mark.parametrize("detector", ["paper", "learned"])
def test_its_state_restores_it(catalog, detector):
    log = Interactions.from_frame(PLAYS).with_items(CATALOG.ids)
    dance = Dance(detector=detector, weights={"live": 0} if catalog else {}).fit(log, catalog)
    values, arrays = dance.state()
    again = Dance.from_state(json.loads(json.dumps(values)), arrays, log.items, catalog)
    assert again.detect(log, explain=True).equals(dance.detect(log, explain=True))


def test_an_unfinished_sequence_shows_only_confirmed_changes(dance):
    items = LATER["item"].to_numpy()[:60].astype(np.int32)
    whole = dance.detect(log_of(items))["change"].to_numpy()
    assert whole.any()
    for end in range(len(items)):
        change = dance.curves(np.array([0, end]), items[:end]).change
        confirmed = np.arange(end) < end - dance.look_ahead
        assert change.tolist() == (whole[:end] & confirmed).tolist()


def test_a_large_log_is_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr(learning, "_EVENTS", 3000)
    monkeypatch.setattr(learning, "_CELLS", 300_000)
    dance = Dance().fit(Interactions.from_frame(listening(CATALOG, users=30, seed=3)), CATALOG)
    assert len(dance.state()[1]["keys"]) < 3600
    assert precision(dance, LATER)[0] > 0.75


def plain_features(apart, candidate, last, history):
    before, after = range(max(candidate - history, 0), candidate), range(candidate, last + 1)
    across = [apart(a, b) for a in after for b in before]
    step = apart(candidate, candidate - 1)
    previous = apart(candidate - 1, candidate - 2) if candidate > 1 else np.nan
    following = apart(candidate + 1, candidate) if last > candidate else np.nan
    with warnings.catch_warnings(action="ignore"):  # means of nothing
        return [
            np.nanmean(across),
            np.nanmean([apart(a, b) for a in before for b in before if b < a]),
            np.nanmean([apart(a, b) for a in after for b in after if b < a]),
            np.nanmean([apart(a, b) for a in after for b in before[-2:]]),
            np.nanmin(across),
            *(step, previous, following, step * (1 - previous), step * (1 - following)),
        ]


@pytest.mark.parametrize(("history", "look_ahead"), [(1, 0), (1, 3), (6, 1), (4, 4)])
def test_the_features_match_their_plain_form(history, look_ahead):
    settings = {"history_size": history, "look_ahead": look_ahead, "usage": False}
    dance = Dance(**settings).fit(Interactions.from_frame(PLAYS), CATALOG)
    detector, items = dance._ready.detector, np.arange(20, 40, dtype=np.int32)
    # Its neighbours in the batch must leave no trace.
    features, contrast = detector.features(np.array([0, 20, 40, 60]), np.tile(items, 3))
    features = features[: FEATURES * (len(contrast) + 1), 20:].reshape(FEATURES, -1, 40)
    for column, name in enumerate(dance.weights):

        def apart(a, b, name=name):
            return 1 - plain_attribute_similarity(CATALOG, name, items[a], items[b]) ** 0.5

        for at in range(1, len(items)):
            last = min(at + detector.rule.sight, len(items) - 1)
            expected = plain_features(apart, at, last, history)
            np.testing.assert_allclose(features[:, column, at], expected, atol=1e-5)
            across, *sides = plain_features(apart, at, last, min(history, 4))[:3]
            within = np.nan if np.isnan(sides).all() else np.nanmean(sides)
            np.testing.assert_allclose(contrast[column, 20 + at], across - within, atol=1e-5)


def test_the_recency_of_an_item_matches_its_plain_form(dance):
    detector = dance._ready.detector
    items = np.random.default_rng(0).choice(np.int32([1, 1, 1, 1, 2, 2, 3, 4]), 600)
    features = detector.features(np.array([0, 300, 600]), items)[0][-len(detector.learned.series) :]
    own = features[(detector.learned.distance == 0) & (detector.learned.series >= LAGS + 2)][:3]
    for at in range(300, 600):
        same = (items[max(at - RECENT, 300) : at] == items[at]).tolist()[::-1]
        lately = 8 / (8 + same.index(True)) if any(same) else 0
        counts = np.array([sum(same), [*same, False].index(False)])
        np.testing.assert_allclose(own[:, at], [lately, *np.sqrt(counts / RECENT)], rtol=1e-5)


def test_usage_similarity_is_the_cosine_that_similarity_gives(dance):
    items = np.random.default_rng(0).integers(300, size=50)
    curve = dance.detect(log_of(items), explain=True)["diversity: usage similarity"]
    similarity = Similarity.of(vectors=dance._ready.detector.vectors)
    expected = plain_diversity(similarity.pairs, items, dance.history_size)
    np.testing.assert_allclose(curve[1:], expected[1:], atol=1e-5)


def test_a_step_backwards_is_a_surprise():
    """Sessions walk up a ring and the next starts a little lower, so only direction tells."""
    random, rows, at = np.random.default_rng(0), [], 0
    for session in range(900):
        for _ in range(random.integers(4, 12)):
            at += random.integers(1, 4)
            rows.append((session // 450, int(at % 60), session))
        at -= random.integers(4, 7)
    first, second = pl.DataFrame(rows, ["user", "item", "session"], orient="row").partition_by(
        "user"
    )
    dance = Dance().fit(Interactions.from_frame(first))
    detector = dance._ready.detector
    series, distance = detector.learned.series, detector.learned.distance

    def expected(step):
        items = np.arange(60, dtype=np.int32) * step % 60
        taps = detector.features(np.array([0, 60]), items)[0][-len(series) :]
        return taps[(series == FOLLOWS) & (distance == 0)][0, 1:]

    assert expected(2).min() > 0 > expected(-2).max()
    assert precision(dance, second)[0] > 0.9


def test_a_detector_of_format_3_finds_what_it_found():
    model = offbeat.load(Path(__file__).parents[1] / "stored" / "models-3" / "blend.offbeat")
    events = model.contexts(1).events
    assert events.filter("change")["position"].to_list() == [7, 13, 19, 23, 25]
    assert events["score"].sum() == pytest.approx(2.9939, abs=1e-3)
