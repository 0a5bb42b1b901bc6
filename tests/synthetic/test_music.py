import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbeat.data.interactions import MINUTE, Interactions
from offbeat.data.sessions import sessions_from_gaps
from offbeat.errors import OutputError, SettingsError
from offbeat.synthetic import music as generator
from offbeat.synthetic.music import generate, write_parts


@pytest.fixture(scope="module")
def sample():
    return generate()


@given(st.integers(1, 40), st.integers(100, 400), st.integers(0, 900), st.sampled_from([0, 0.3, 1]))
def test_any_size_is_met_exactly(users, items, extra, repeats):
    made = generate(users, items, users + extra, seed=extra, repeats=repeats)
    assert len(made.plays) == len(made.truth) == users + extra
    assert made.plays["user"].n_unique() == users
    assert made.tracks["item"].n_unique() == len(made.tracks) == items
    assert set(made.plays["item"]) < set(made.tracks["item"])


def test_the_seed_decides_everything(sample):
    again = generate()
    assert again.plays.equals(sample.plays)
    assert again.tracks.equals(sample.tracks)
    assert again.orders.equals(sample.orders)
    assert not generate(seed=1).plays.equals(sample.plays)


def test_popularity_and_activity_have_long_tails(sample):
    plays = sample.plays["item"].value_counts(sort=True)["count"]
    assert plays.head(len(plays) // 5).sum() > 0.65 * plays.sum()
    activity = sample.plays["user"].value_counts()["count"]
    assert activity.max() > 10 * activity.median()


def test_neighbours_find_held_out_plays_better_than_popularity(sample):
    events = Interactions.from_frame(sample.plays)
    used = np.zeros((len(events.users), len(events.items)), np.float32)
    used[events.user, events.item] = 1
    known = used * (np.random.default_rng(0).random(used.shape) < 0.8)

    def hits(scores):
        best = np.argpartition(np.where(known, np.inf, -scores), 10)[:, :10]
        return np.take_along_axis(used, best, 1).sum()

    unit = known / np.sqrt(known.sum(0) + 1)
    assert hits(known @ unit.T @ unit) > 2 * hits(known.sum(0))


def test_sessions_are_the_long_pauses(sample):
    events = Interactions.from_frame(sample.plays)
    assert np.array_equal(sessions_from_gaps(events, 15 * MINUTE), events.session)


def test_changes_show_in_the_attributes(sample):
    plays = sample.plays.hstack(sample.truth).join(sample.tracks, "item", maintain_order="left")
    genre = pl.col("genres").list.first()
    moved = plays.select((genre != genre.shift()).over("user").fill_null(False)).to_series()
    assert moved.filter(plays["change"]).mean() > 0.95
    assert moved.filter(~plays["change"]).mean() < 0.05
    assert plays.select((pl.col("change").cum_sum().over("user") == pl.col("context")).all()).item()


def test_a_ratings_log_hardly_repeats_a_pair():
    plays = generate(500, 5_000, 70_000, repeats=0).plays
    assert plays.n_unique(["user", "item"]) > 0.999 * len(plays)


def test_parts_hold_the_same_log_in_whole_users(tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "_BLOCK_EVENTS", 1_000)
    tracks = write_parts(tmp_path / "log", 100, 200, 5_000)
    parts = [pl.read_parquet(path) for path in sorted((tmp_path / "log").iterdir())]
    whole = generate(100, 200, 5_000)
    assert len(parts) == 5
    assert sum(part["user"].n_unique() for part in parts) == 100
    assert pl.concat(parts).equals(whole.plays)
    assert tracks.equals(whole.tracks)
    with pytest.raises(OutputError, match="exists"):
        write_parts(tmp_path / "log", 100, 200, 5_000)


def test_an_impossible_size_is_refused():
    with pytest.raises(SettingsError, match="an event for each user"):
        generate(users=10, events=5)


def test_orders_have_guests_returns_postage_and_repeats(sample):
    orders = sample.orders
    assert 0.15 < orders["customer"].is_null().mean() < 0.25
    assert "POST" in orders["product_code"]
    returns = orders.filter(pl.col("quantity") < 0)
    assert len(returns) > 100
    assert returns["invoice"].str.starts_with("C").all()
    bought = orders.filter(pl.col("quantity") > 0, pl.col("product_code") != "POST").drop_nulls()
    assert 0.2 < 1 - bought.n_unique(["customer", "product_code"]) / len(bought) < 0.6
