"""The stages together, against a plain twin that sorts the whole catalogue for each user."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_logs import dense, from_table, rating_tables

import offbeat
from offbeat import Recommender, Weighting
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import PerUser, Query
from offbeat.stored.tuning import Point, Tuning

MODELS = [offbeat.LearnedContext(ridge=1), offbeat.UsageContext(), offbeat.UserKNN()]


def plain_list(fitted, profile, boost, permitted, repeats, n):
    scorer, items = fitted.scorer, len(fitted.items)
    weight, use = np.zeros((2, items))
    weight[profile.item], use[profile.item] = profile.weight, profile.total_weight
    if scorer.hops:
        score = np.linalg.multi_dot([weight, *map(dense, scorer.hops)])
        score[score <= 0] = np.nan
    else:
        score = scorer.scores(profile)[0].astype(float)
    if repeats:
        best = np.nanmax(score, initial=0) or 1
        gain = 0.7 * best * use / max(use.max(), 1e-30)
        score[profile.item] = np.nan_to_num(score[profile.item]) + gain[profile.item]
    permitted[profile.item] &= repeats & (profile.weight > 0)
    boosted = score * np.exp(boost) if scorer.hops else score + boost
    scored = np.flatnonzero(permitted & ~np.isnan(score))
    chosen = scored[np.argsort(-boosted[scored])][:n]
    fill = [at for at in np.argsort(-fitted.fallback, kind="stable") if permitted[at]]
    return chosen, np.sort(score[chosen])[::-1], [at for at in fill if at not in chosen]


@given(
    rating_tables(), st.sampled_from(MODELS), st.booleans(), st.integers(1, 12), st.integers(0, 7)
)
def test_boosts_filters_and_repeats_together(ratings, model, repeats, n, mode):
    weighting, random = Weighting(repeat_weight=0.7), np.random.default_rng(n)
    fitted = Recommender(model, None, weighting=weighting).fit(from_table(ratings)).fitted
    boost, point = random.random(ratings.shape[1], np.float32), Point(1, 1, 0, 0, 0)
    tuning = Tuning("", 0, [point], point)
    pipeline = Pipeline(replace(fitted, boosts=np.stack([0 * boost, boost]), tuning=tuning))
    allowed, denied = random.random((2, *ratings.shape)) < np.array([0.7, 0.2])[:, None, None]
    allowed[:], denied[:] = allowed if mode & 1 else allowed[0], denied if mode & 2 else denied[0]

    def given(flags, per_user):
        table = {user: np.flatnonzero(row).tolist() for user, row in enumerate(flags)}
        return table if per_user else table[0]

    allow = given(allowed, mode & 1) if mode & 5 else None
    query = Query(n=n, repeats=repeats, allow=allow, deny=given(denied, mode & 2))
    batch = pipeline.batch(fitted.histories, range(len(ratings)))
    lists = pipeline.lists(batch, query)
    for user, (item, score, source) in enumerate(zip(*lists, strict=True)):
        permitted = (allowed[user] | (allow is None)) & ~denied[user]
        profile = batch.profiles.block(user, user + 1)
        chosen, scores, fill = plain_list(fitted, profile, boost, permitted, repeats, n)
        size = len(chosen)
        assert set(item[:size]) == set(chosen)
        np.testing.assert_allclose(score[:size], scores, rtol=1e-4)
        assert item[size:].tolist() == (fill + [-1] * n)[: len(item) - size]
        own = np.isin(item[:size], profile.item)
        assert source.tolist() == [*(2 * own), *[1] * (len(item) - size)]


@pytest.mark.parametrize("model", [None, offbeat.Popular(), offbeat.SVD()])
def test_a_table_applies_to_each_user_alone(music, default, model):
    recommender = Recommender(model, None).fit(music.plays) if model else default
    usual = recommender.recommend_all(4, users=[1, 2, 3])
    rows = usual.filter(pl.col("user") != 3, pl.col("rank") <= 2).select("user", "item")
    forms = [
        rows,
        pd.DataFrame(rows.rows(), columns=["Customer ID", "sku"]).astype(str),
        rows.rows(),
        {str(user): items for user, items in rows.group_by("user").agg("item").rows()},
    ]
    kept = usual.filter((pl.col("user") == 3) == (pl.col("rank") <= 2))
    for table in forms:
        rest = recommender.recommend_all(4, users=[1, 2, 3], deny=table)
        assert rest.join(rows, ["user", "item"]).is_empty()
        assert kept.join(rest, ["user", "item"], "anti").is_empty()
        only = recommender.recommend_all(4, users=[1, 2, 3], allow=table)
        assert only.select("user", "item").equals(rows)
        assert recommender.recommend(2, allow=table).items == rows.filter(user=2)["item"].to_list()
    assert recommender.recommend_all(4, users=[1, 2, 3], deny=rows.clear()).equals(usual)


def test_a_table_keeps_to_its_users_when_lists_are_made_in_blocks(default, monkeypatch):
    monkeypatch.setattr("offbeat.query.pipeline._CANDIDATES_AT_ONCE", 10_000)
    last_week = default.recommend_all(60)
    for rerank in None, offbeat.MMR():
        lists = default.recommend_all(deny=PerUser(last_week, ["t1"]), rerank=rerank, explain=True)
        assert lists.height == 7000
        assert lists.join(last_week, ["user", "item"]).is_empty()
        assert "t1" not in lists["item"]
