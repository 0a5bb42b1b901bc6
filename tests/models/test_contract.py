"""What every model in the package owes its users."""

import pickle
import pkgutil
from importlib import import_module

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from small_logs import log, two_groups

import offbeat
from offbeat import BuyAgain, Follows, Popular, Recommender, Vectors
from offbeat.errors import SettingsError
from offbeat.models import MODELS
from offbeat.models.base import Model

EVENTS = two_groups(users=300)  # enough for the blend to learn from


def some_settings(kind):
    if kind is not Vectors:
        return kind()
    items, noise = sorted({*EVENTS["item"], *"abc"}), np.random.default_rng(0).normal
    return Vectors({item: noise([item[0] == "a", item[0] == "b", 0], 0.1) for item in items})


@pytest.fixture(scope="module", params=MODELS.values(), ids=MODELS)
def model(request):
    return some_settings(request.param)


@pytest.fixture(scope="module")
def fitted(model):
    fitted = Recommender(model, None).fit(EVENTS)
    assert fitted.fitted.model.name == model.name
    return fitted


def test_no_model_escapes_this_suite():
    modules = pkgutil.iter_modules(offbeat.models.__path__, "offbeat.models.")
    members = (member for module in modules for member in vars(import_module(module.name)).values())
    found = {
        m for m in members if isinstance(m, type) and issubclass(m, Model) and hasattr(m, "name")
    }
    assert found == set(MODELS.values())
    assert all(getattr(offbeat, model.__name__) is model for model in found)


def test_settings_are_frozen_checked_and_plain(model):
    with pytest.raises(AttributeError):
        model.scale = (1, 2)
    with pytest.raises(SettingsError, match="no setting 'sclae'"):
        model.replace(sclae=1)
    with pytest.raises(SettingsError, match="scale"):
        model.replace(scale=(5, 1))
    assert type(model).from_dict(model.to_dict()).to_dict() == model.to_dict()


def test_lists_are_full_distinct_unseen_and_finite(fitted):
    lists = fitted.recommend_all(5)
    assert lists.columns == ["user", "item", "rank", "score", "source"]
    assert lists["rank"].to_list() == [1, 2, 3, 4, 5] * 300
    assert lists.join(EVENTS, on=["user", "item"]).is_empty()
    assert not lists.select("user", "item").is_duplicated().any()
    assert lists["score"].is_finite().all()


def test_each_group_gets_its_own_items(fitted):
    lists = fitted.recommend_all(3)
    own = (lists["user"].str.head(1) == lists["item"].str.head(1)).mean()
    assert (own > 0.95) != isinstance(fitted.model, Popular | BuyAgain)


def test_one_user_a_batch_and_the_same_history_agree(fitted):
    lists = fitted.recommend_all(5)
    for user in "a-1", "b-58":
        history = dict(EVENTS.filter(user=user).select("item", "rating").rows())
        expected = lists.filter(user=user).drop("user")
        assert_frame_equal(fitted.recommend(user, n=5).to_polars(), expected)
        assert_frame_equal(fitted.recommend(history=history, n=5).to_polars(), expected)


def test_row_order_and_threads_change_nothing(model, fitted):
    # Without times, the order of one user's rows is all that `Follows` learns from.
    mixed = EVENTS.sample(fraction=1, shuffle=True, seed=1)
    if isinstance(model, Follows):
        mixed = EVENTS.sort("user", descending=True, maintain_order=True)
    offbeat.set_threads(1)
    try:
        again = Recommender(model, None).fit(mixed)
        assert_frame_equal(again.recommend_all(), fitted.recommend_all(), check_exact=True)
    finally:
        offbeat.set_threads(None)


def test_saved_and_loaded(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    for loaded in offbeat.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        assert loaded.model.to_dict() == fitted.model.to_dict()
        assert_frame_equal(loaded.recommend_all(), fitted.recommend_all(), check_exact=True)
        assert_frame_equal(loaded.predict(EVENTS), fitted.predict(EVENTS), check_exact=True)
        assert loaded.similar("a1").items == fitted.similar("a1").items


@pytest.mark.parametrize("query", [{"user": "nobody"}, {"history": []}, {"history": ["nothing"]}])
def test_with_nothing_to_go_on_the_fallback_is_marked(fitted, query):
    result = fitted.recommend(**query, n=3)
    assert result.items[0] == "blockbuster"
    assert result.sources == ["fallback"] * 3
    assert result.unknown_user == ("user" in query)
    assert list(result.unknown_items) == query.get("history", [])


def test_a_short_list_is_not_padded(model):
    events = log([("u", "a", 5), ("u", "b", 3), ("v", "a", 4), ("v", "c", 5)])
    assert Recommender(model).fit(events).recommend("u").items == ["c"]


def test_a_single_event_and_a_log_without_ratings(model):
    assert Recommender(model).fit(log([("u", "a")])).recommend_all().is_empty()
    lists = (
        Recommender(model, None)
        .fit(EVENTS.filter(pl.col("rating") > 3).drop("rating"))
        .recommend_all(3)
    )
    assert lists.height == 900
    assert lists["score"].is_finite().all()


def test_filters_apply_before_the_cut_and_deny_beats_allow(fitted):
    worst = fitted.recommend("a-1", n=100).items[-2:]
    assert fitted.recommend("a-1", allow=worst, deny=worst[:1]).items == worst[1:]


def test_a_new_event_is_excluded_as_seen(fitted):
    first = fitted.recommend("a-1").items[0]
    for rerank in None, offbeat.MMR(on="usage"):
        items = fitted.recommend("a-1", [first], n=100, rerank=rerank).items
        assert first not in items
        assert len(items) == 25 - 10 - 1


def test_predictions_stay_on_the_scale_and_name_their_source(fitted):
    pairs = pl.DataFrame(
        {"user": ["a-1", "a-1", "a-1", "nobody"], "item": ["a0", "b0", "nothing", "a0"]}
    )
    predicted = fitted.predict(pairs)
    assert predicted["prediction"].is_between(1, 5).all()
    assert predicted["source"].to_list()[2:] == ["user_mean", "global_mean"]
    means = [EVENTS.filter(user="a-1")["rating"].mean(), EVENTS["rating"].mean()]
    np.testing.assert_allclose(predicted["prediction"][2:], means, rtol=1e-5)


def test_similar_leaves_out_the_item_itself(fitted):
    similar = fitted.similar("a1", 30)
    assert sorted([*similar.items, "a1"]) == sorted(EVENTS["item"].unique())


def test_explained_shares_add_up_to_the_score(fitted):
    result = fitted.recommend("a-1", n=5, explain=True)
    history = EVENTS.filter(user="a-1")["item"].to_list()
    for score, reason in zip(result.scores, result.reasons, strict=True):
        assert sum(part.share for part in reason.because) == pytest.approx(score, abs=1e-4)
        assert all(part.item in history for part in reason.because if part.cause == "history")


def test_a_product_added_later_is_as_one_that_the_fit_had(model):
    names = sorted({*EVENTS["item"]})
    items = pl.DataFrame({"item": [*names, "z"], "genre": [*(name[0] for name in names), "a"]})
    early = Recommender(model, None).fit(EVENTS, items)
    late = Recommender(model, None).fit(EVENTS, items.head(-1)).with_items(items.tail(1))
    assert set(late.recommend("a-1", ["z"], n=4).items) <= {*early.recommend("a-1", ["z"], n=6)}
    assert late.recommend("a-1", allow=["z"]).sources == early.recommend("a-1", allow=["z"]).sources
    assert {item[0] for item in late.similar("z", 3)} == {"a"}
    assert {item[0] for item in late.together(["z"], 3, deny=["blockbuster"])} == {"a"}
    assert {user[0] for user in late.audience("z", 20)["user"]} == {"a"}
    pair = {"user": ["a-1"], "item": ["z"]}
    assert_frame_equal(late.predict(pair), early.predict(pair), abs_tol=0.05)
