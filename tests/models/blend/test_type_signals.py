"""The blend's signals of event types against their formulas in plain NumPy."""

import numpy as np
import polars as pl
import pytest
from small_logs import dense

from offbeat import Event, Interactions, Recommender
from offbeat.models.base import NO_SETS, Candidates
from offbeat.models.blend import signals
from offbeat.models.blend.types import count_by_type
from offbeat.models.training import Training
from offbeat.query.history import encode_history
from offbeat.synthetic.music import generate

WORDS = ["play", "view", "skip"]


@pytest.fixture(scope="module")
def plays():
    plays = generate(users=400, items=300, events=15_000).plays.drop("rating")
    words = np.random.default_rng(0).choice(WORDS, len(plays), p=[0.6, 0.3, 0.1])
    return plays.with_columns(type=pl.Series(words))


def test_signals_by_type(plays):
    fitted = Recommender().fit(Interactions.from_frame(plays)).fitted
    random, statistics, size = np.random.default_rng(1), fitted.scorer.statistics, 40
    item, kind = random.integers(25, size=size), random.integers(3, size=size)
    history = [
        Event(fitted.items.values[i], type=WORDS[k]) for i, k in zip(item, kind, strict=True)
    ]
    events = encode_history(history, fitted, -1)[0]
    profiles, boost = events.profiles(fitted.scale, fitted.types), np.ones(len(fitted.items), "f")
    unfiltered = Candidates(None, NO_SETS, NO_SETS, False)
    evidence = fitted.scorer.evidence(events, profiles, unfiltered, boost, 200)
    shown, later = evidence.shortlists.item[0], np.arange(size)[::-1]
    assert set(shown) & set(item) == set(item) - set(item[kind == 0])

    latest = np.zeros((3, len(fitted.items)))
    np.maximum.at(latest, (kind, item), 0.99**later)
    links = latest / np.sqrt(latest.sum(axis=1, keepdims=True)) @ dense(statistics.links)
    assert signals.links_by_type(evidence)[0] == pytest.approx(np.log1p(links[:, shown]), abs=1e-4)

    uses = [
        np.bincount(item, (kind == each) * decay**later, len(fitted.items))[shown]
        for each in (1, 2)
        for decay in (1, 0.99, 0.9)
    ]
    assert signals.own_use_by_type(evidence)[0] == pytest.approx(np.log1p(uses), abs=1e-4)

    own = plays.filter(item=fitted.items.values[shown[0]])["type"]
    usual = np.array([(plays["type"] == word).mean() for word in WORDS])
    share = (np.array([(own == word).sum() for word in WORDS]) + 5 * usual) / (len(own) + 5)
    assert signals.type_shares(evidence)[0, :, 0] == pytest.approx(np.log(share / usual), abs=1e-3)


def test_rare_types_go_with_the_commonest_of_their_meaning():
    words = "view click cart wishlist follow share checkout buy hide".split()
    column = [word for at, word in enumerate(words) for _ in range(20 - at)]
    frame = pl.DataFrame({"type": column}).with_columns(user=1, item=1)
    counts = count_by_type(Training(Interactions.from_frame(frame)))[2]
    assert counts.tolist() == [[20 + 16 + 15 + 14, 13, 12, 19, 18, 17]]
