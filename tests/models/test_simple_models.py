"""EASE, what follows, and buy it again, each against its plain definition."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from offbeat import BuyAgain, Ease, Follows, Popular, Recommender, Weighting
from offbeat.errors import InputError, LimitError
from offbeat.models.inverse import invert


def on_days(rows):
    start = datetime(2024, 1, 1)
    timed = [(user, item, start + timedelta(days=day)) for user, item, day in rows]
    return pl.DataFrame(timed, ["user", "item", "time"], orient="row")


def plain_ease(matrix, ridge):
    inverse = np.linalg.inv(matrix.T @ matrix + ridge * np.eye(matrix.shape[1]))
    return np.eye(len(inverse)) - inverse / inverse.diagonal()


def test_the_inverse_over_several_blocks():
    factor = np.random.default_rng(0).random((700, 600))
    matrix = factor.T @ factor + 5 * np.eye(600)
    inverse = np.tril(matrix).astype(np.float32)
    invert(inverse)
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-4)


@pytest.mark.parametrize("shape", [(60, 25), (25, 60)], ids=["more users", "more items"])
@pytest.mark.parametrize("half_life", [None, 20])
def test_ease_scores_as_in_the_paper(shape, half_life):
    random = np.random.default_rng(0)
    used, day = random.random(shape) < 0.4, random.integers(0, 50, shape)
    events = on_days((int(u), int(i), int(day[u, i])) for u, i in np.argwhere(used))
    model = Ease(ridge=3, training_half_life_days=half_life)
    fitted = Recommender(model, None, repeats=True, weighting=Weighting(repeat_weight=0))
    lists = fitted.fit(events).recommend_all(shape[1])
    weights = plain_ease(used * 0.5 ** ((49 - day) / (half_life or np.inf)), 3)
    expected = (used @ weights)[lists["user"], lists["item"]]
    assert len(lists) == used.size
    np.testing.assert_allclose(lists["score"], expected, atol=1e-4)
    assert fitted.similar(3, 2).items == np.argsort(-weights[3])[:2].tolist()


def test_ease_refuses_a_matrix_that_does_not_fit_and_a_half_life_without_times():
    events = {"user": range(5000), "item": range(5000)}
    with pytest.raises(LimitError, match=r"ease needs about 0\.10 GB .* may take 0\.05 GB"):
        Recommender(Ease(memory_gb=0.05), None).fit(events)
    with pytest.raises(InputError, match="needs a time column"):
        Recommender(Ease(training_half_life_days=7), None).fit(events)


def test_follows_looks_forward_from_the_latest_items():
    paths = ["abc"] * 5 + ["xyz"] * 5
    events = pl.DataFrame(
        [(user, item) for user, path in enumerate(paths) for item in path],
        ["user", "item"],
        orient="row",
    )
    fitted = Recommender(Follows(), None, next_item=True).fit(events)
    assert fitted.recommend(history=["b"], n=2).sources == ["model", "fallback"]
    assert fitted.recommend(history=["b", "y"], n=2).items == ["z", "c"]
    assert fitted.recommend(history=["y", "b"], n=2).items == ["c", "z"]


def test_follows_keeps_to_its_window_and_learns_whether_an_item_returns():
    events = {"user": [1] * 4, "item": ["a", "b", "a", "c"]}
    for window, followers in (1, {"a"}), (2, {"a", "c"}):
        found = Recommender(Follows(window=window), None).fit(events).recommend(history=["b"])
        assert {
            item for item, score in zip(found.items, found.scores, strict=True) if score
        } == followers
    again = Recommender(Follows(), None, repeats=True).fit(events)
    assert again.recommend(history=["a"]).sources == ["model", "model", "repeat"]
    assert "repeat" not in again.recommend(history=["b"]).sources


def test_a_given_weighting_goes_before_the_models_own():
    given = Recommender(Follows(decay=0.5, repeat_weight=1), None, weighting=Weighting(decay=0.9))
    used = given.fit({"user": [1, 1], "item": ["a", "b"]}).fitted.weighting
    assert (used.decay, used.repeat_weight) == (0.9, 1)


@pytest.mark.parametrize(("half_life", "first"), [(10, "tea"), (100, "jam"), (None, "jam")])
def test_buy_again_weighs_each_purchase_by_its_age(half_life, first):
    rows = [("ada", "tea", 30), *[("ada", "jam", 0)] * 3, ("bob", "egg", 30)]
    by_use_alone = BuyAgain(half_life_days=half_life, repeat_weight=1e7)
    fitted = Recommender(by_use_alone, None, repeats=True).fit(on_days(rows))
    found = fitted.recommend("ada")
    assert (found.items[0], found.sources) == (first, ["repeat", "repeat", "fallback"])
    score = dict(zip(found.items, found.scores, strict=True))
    assert score["jam"] / score["tea"] == pytest.approx(3 * 0.5 ** (30 / (half_life or np.inf)))


def test_buy_again_puts_the_better_seller_of_a_basket_first():
    rows = [("ada", item, 0) for item in ("egg", "jam", "tea")]
    rows += [("bob", "tea", 0), ("bob", "jam", 0), ("cy", "tea", 0)]
    fitted = Recommender(BuyAgain(), None, repeats=True).fit(on_days(rows))
    assert fitted.recommend("ada").items == ["tea", "jam", "egg"]


@pytest.mark.parametrize(("half_life", "first"), [(10, "tea"), (100, "jam")])
def test_best_sellers_can_fade_with_age(half_life, first):
    rows = [("ada", "tea", 30), *[(user, "jam", 0) for user in ("bob", "cy", "dee")]]
    fitted = Recommender(Popular(training_half_life_days=half_life), None).fit(on_days(rows))
    assert fitted.recommend("nobody").items[0] == first
