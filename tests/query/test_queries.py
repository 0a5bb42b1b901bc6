from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from small_logs import log, two_groups

import offbeat
from offbeat import Event, LearnedContext, Recommender, Weighting
from offbeat.errors import InputError, LimitError, OffbeatError
from offbeat.query.weights import context_starts


@pytest.fixture(scope="module")
def groups():
    return Recommender(accuracy_budget=None).fit(two_groups())


def test_a_user_is_the_same_as_a_number_and_as_text(default):
    assert (
        default.recommend(1).items == default.recommend("1").items == default.recommend(1.0).items
    )
    assert default.recommend_all()["user"].dtype.is_integer()


def test_every_form_of_history(groups):
    table = {"item": ["a1", "b2"], "rating": [5, 1]}
    forms = [
        {"a1": 5, "b2": 1},
        [("a1", 5), ("b2", 1)],
        [Event("b2", 5, datetime(2020, 1, 1)), "a1", Event("b2", 1)],
        pl.DataFrame(table),
        pd.DataFrame(table),
        pl.DataFrame(table).to_dicts(),
        [("a1", 5, np.nan), ("b2", 1, pd.NaT)],
    ]
    lists = [groups.recommend(history=form).items for form in forms]
    assert all(items == lists[0] for items in lists)


def test_a_disliked_item_pulls_in_nothing_and_never_returns(groups):
    assert set(groups.recommend(history={"a1": 1}).sources) == {"fallback"}
    assert groups.recommend(history={"a1": 5}).items[0].startswith("a")
    items = groups.recommend(history={"a1": 1, "a2": 5}, repeats=True, n=100).items
    assert "a1" not in items
    assert "a2" in items


def test_a_repeat_is_marked_and_not_explained_by_itself(groups):
    result = groups.recommend(history=["a1", "a2", "a2"], repeats=True, explain=True)
    assert (result.items[0], result.sources[0]) == ("a2", "repeat")
    assert "bought before" in result.reasons[0].text
    assert result.reasons[0].because == [("repeat", None, result.scores[0])]


@pytest.mark.parametrize(
    ("query", "error", "cause"),
    [
        ({}, InputError, "give a user or a history"),
        ({"history": "a1"}, InputError, "list of item ids"),
        ({"history": {"a1": "good"}}, InputError, "'good'"),
        ({"history": {"a1": float("inf")}}, InputError, "inf"),
        ({"history": [("a1", 5, "noon")]}, InputError, "'noon'"),
        ({"history": ["a1"] * 1_000_001}, LimitError, "limit"),
        ({"user": "a-1", "n": 0}, InputError, "at least 1"),
        ({"user": "a-1", "n": 10**9}, LimitError, "limit"),
        ({"user": "a-1", "adventure": 2}, InputError, "0 to 1"),
        ({"user": "a-1", "repeats": "no"}, InputError, "True or False"),
        ({"user": "a-1", "explain": "no"}, InputError, "True or False"),
        ({"user": "a-1", "adventrue": 1}, OffbeatError, "no option 'adventrue'"),
        ({"user": "a-1", "deny": {"a1": 5}}, InputError, "list of ids"),
        ({"user": "a-1", "deny": pd.Series([["a1"]])}, InputError, "it holds"),
        ({"history": ["a1"], "deny": {"a-1": ["a2"]}}, InputError, "names no user"),
        ({"user": "a-1", "deny": "a1"}, InputError, "list of ids"),
        ({"user": "a-1", "where": "price < 5"}, InputError, "items file"),
        ({"user": "a-1", "rerank": "mmr"}, OffbeatError, "re-ranker"),
    ],
)
def test_a_bad_query_names_its_cause(groups, query, error, cause):
    with pytest.raises(error, match=cause):
        groups.recommend(**query)


def test_asking_before_fitting():
    with pytest.raises(OffbeatError, match="not fitted"):
        Recommender().recommend("u")


def test_where_fills_the_list_with_items_that_pass(default, music):
    passing = music.tracks.filter(pl.col("tempo") > 170, pl.col("stock") > 0)["item"].to_list()
    lists = default.recommend_all(where="tempo > 170 and stock > 0", repeats=True, n=5)
    assert lists.height == 700 * 5
    assert set(lists["item"]) <= set(passing)


def test_fresh_stock_needs_no_refit(default):
    first, second = default.recommend(1).items[:2]
    fresh = default.with_items(pl.DataFrame({"item": [first, second], "Stock": [0, 3]}))
    assert fresh.recommend(1, where="stock > 0").items == [second]
    assert fresh.catalog.titles.equals(default.catalog.titles)
    assert len(default.recommend(1, where="stock > 0")) == 10


def test_an_item_without_events_borrows_from_its_likes():
    names = [f"{group}{item}" for group in "ab" for item in range(13)]
    items = pl.DataFrame({"item": names, "genre": [name[0] for name in names]})
    recommender = Recommender(accuracy_budget=None).fit(two_groups(), items)
    assert {item[0] for item in recommender.similar("a12", 5)} == {"a"}
    sources = dict(recommender.recommend("a-1", n=8).to_polars().select("item", "source").rows())
    assert sources["a12"] == "new"
    assert recommender.recommend(history=["b12"]).sources[0] == "model"


def test_items_that_share_no_id_with_the_log():
    with pytest.raises(InputError, match="share no id"):
        Recommender().fit(two_groups(), pl.DataFrame({"item": ["x"], "price": [1]}))


def test_the_fallback_follows_what_sells_now():
    day = 86_400_000_000
    old = [(user, "old", None, 0) for user in range(30)]
    recent = [(user, "recent", None, 100 * day) for user in range(5)]
    assert Recommender().fit(log(old + recent)).recommend("nobody").items == ["recent", "old"]


def test_decay_favours_the_latest_events_and_treats_equal_times_alike():
    recommender = Recommender(accuracy_budget=None, weighting=Weighting(decay=0.3)).fit(
        two_groups()
    )
    assert recommender.recommend(history=["a1", "a2", "a3", "b1"]).items[0].startswith("b")
    at_once = [Event(item, None, 5) for item in ("a1", "a2", "a3", "b1")]
    assert (
        recommender.recommend(history=at_once).scores
        == recommender.recommend(history=at_once[::-1]).scores
    )


def test_following_contexts_forgets_the_last_one_and_names_this_one(music, tmp_path):
    weighting = Weighting(change_decay=0.01)
    model = LearnedContext(contexts=("profiles", "detected"))
    Recommender(model, None, weighting=weighting).fit(music.plays, music.tracks).save(
        tmp_path / "m"
    )
    recommender = offbeat.load(tmp_path / "m")
    tracks = music.tracks.join(music.plays["item"].value_counts(), on="item").sort("count", "item")
    jazz, metal = (
        tracks.filter(pl.col("genres").list.contains(g))["item"].to_list()
        for g in ("jazz", "metal")
    )
    artist = tracks.filter(pl.col("item").is_in(metal)).group_by("artist").agg("item")
    latest = max(sorted(artist["item"].to_list()), key=len)[:5]
    result = recommender.recommend(history=jazz[-15:] + latest, n=5, explain=True)
    assert set(result.items) <= set(metal)
    assert tracks.filter(item=latest[0])["artist"].item() in result.context
    assert result.context in result.reasons[0].text
    assert recommender.contexts(history=jazz[-15:] + latest).start == 15


def test_diversity_rises_at_a_change_and_falls_again(music):
    def changed(weighting):
        recommender = Recommender(accuracy_budget=None, weighting=weighting).fit(
            music.plays, music.tracks
        )
        return recommender, recommender.recommend_all()["item"].to_numpy().reshape(-1, 10)

    (_, plain), (recommender, varied) = (
        changed(Weighting()),
        changed(Weighting(change_diversity=0.9)),
    )
    histories = recommender.fitted.histories.in_time_order()
    since = histories.offsets[1:] - context_starts(recommender.fitted, histories)
    replaced = np.array([len(set(a) - set(b)) for a, b in zip(plain, varied, strict=True)])
    assert replaced[since <= 3].mean() > 2 * replaced[since >= 9].mean()


@pytest.mark.parametrize(
    "rerank", [offbeat.Cover(), offbeat.Boosts(strength=4), offbeat.ReversePopularity()]
)
def test_rerankers_show_more_items_from_our_lists_and_from_others(default, music, rerank):
    plain = default.recommend_all(5, adventure=0)
    ours = default.recommend_all(5, adventure=0, rerank=rerank)
    theirs = offbeat.rerank(default.recommend_all(50, adventure=0), rerank, 5, events=music.plays)
    for lists in ours, theirs:
        assert lists.height == plain.height
        assert not lists.select("user", "item").is_duplicated().any()
        assert lists["item"].n_unique() > 1.1 * plain["item"].n_unique()


def test_threads_can_share_a_recommender(default):
    expected = [default.recommend(user).items for user in range(1, 200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda user: default.recommend(user).items, range(1, 200))) == expected


def test_a_batch_is_explained_as_each_user_is(default):
    everyone = default.recommend_all(40, explain=True, repeats=True)  # more than one block
    users = [1, 350, 700]
    some = default.recommend_all(40, users=users, explain=True, repeats=True)
    assert some.equals(everyone.filter(pl.col("user").is_in(users)))
    alone = [default.recommend(user, n=40, explain=True, repeats=True) for user in users]
    assert some.drop("user").equals(pl.concat(each.to_polars() for each in alone))


def test_each_user_of_a_batch_is_told_their_own_context(music):
    following = Recommender(accuracy_budget=None, weighting=Weighting(change_decay=0.3))
    following.fit(music.plays, music.tracks)
    reasons = following.recommend_all(1, users=[1, "nobody", 2], explain=True)["reason"]
    assert "current context" not in reasons[1]
    for user, reason in zip([1, 2], reasons[::2], strict=True):
        assert reason.endswith(f"(current context: {following.contexts(user).description})")


def test_the_lowest_rating_of_a_log_of_likes_is_no_dislike():
    likes = Recommender(accuracy_budget=None).fit(two_groups().filter(pl.col("rating") >= 4))
    assert likes.fitted.scale == (1, 5)
    assert likes.recommend(history={"a1": 4}).items == likes.recommend(history={"a1": 5}).items


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"deny": pd.DataFrame({"item": ["a1"]})}, "one column"),
        ({"deny": pl.DataFrame({"item": ["a1"]})}, "one column"),
        ({"deny": np.array([True, False])}, "true and false"),
        ({"user": ["a-1", "b-2"]}, "recommend_all"),
        ({"history": [{"sku": "a1"}]}, "no key 'item'"),
    ],
)
def test_what_only_looks_like_ids_is_refused(groups, query, cause):
    with pytest.raises(InputError, match=cause):
        groups.recommend(**{"user": "a-1"} | query)


def test_a_weighting_must_be_one():
    with pytest.raises(OffbeatError, match="Weighting"):
        Recommender(weighting={"decay": 0.9})


def test_a_best_seller_for_a_stranger_has_shares_that_add_up():
    popular = Recommender(offbeat.Popular()).fit(two_groups())
    result = popular.recommend("stranger", n=1, explain=True)
    assert [part.share for part in result.reasons[0].because] == result.scores


def test_users_follow_the_one_id_rule(default):
    mixed = default.recommend_all(users=[1, 2.0, "3"])
    assert mixed.drop("user").equals(default.recommend_all(users=[1, 2, 3]).drop("user"))
    assert mixed["user"].unique(maintain_order=True).to_list() == ["1", "2", "3"]


def test_a_best_seller_that_the_user_has_is_a_repeat():
    result = Recommender(offbeat.Popular()).fit(two_groups()).recommend("a-1", n=30, repeats=True)
    own = set(two_groups().filter(user="a-1")["item"])
    assert result.sources == ["repeat" if item in own else "model" for item in result.items]


def test_a_threshold_is_in_the_models_scores(default):
    for user in range(1, 40):
        least = default.recommend(user, n=15, adventure=0).scores[-1]
        rerank = offbeat.ReversePopularity(threshold=least)
        assert min(default.recommend(user, adventure=1, rerank=rerank).scores) >= 0.999 * least


def test_cover_gives_up_no_more_of_the_models_score_than_it_may(default):
    usual = default.recommend_all(1, adventure=1)
    most = usual["score"].median() / 4
    # A blend asked for more candidates than its own would start from other lists.
    cover = offbeat.Cover(max_loss=most, candidates=default.fitted.model.candidates)
    covered = default.recommend_all(1, adventure=1, rerank=cover)
    assert covered["item"].n_unique() > usual["item"].n_unique()
    assert (usual["score"] - covered["score"]).max() <= most


@pytest.mark.parametrize(
    "rerank", [offbeat.ReversePopularity(), offbeat.Cover(), offbeat.MMR(diversity=1, on="usage")]
)
def test_the_fill_comes_after_the_reranking(rerank):
    rows = [(user, item) for user in range(11) for item in ("ab" if user < 8 else "cd")]
    recommender = Recommender(accuracy_budget=None).fit(log([*rows, (11, "e")]))
    result = recommender.recommend(history=["a"], n=2, rerank=rerank)
    assert (result.items, result.sources) == (["b", "c"], ["model", "fallback"])
