import logging

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import offbeat
from offbeat import Blend, Recommender, Vectors
from offbeat.cli import main
from offbeat.errors import InputError, SettingsError

RANDOM = np.random.default_rng(0)
ITEMS, USERS, GROUPS = 400, 500, 20
#: Each user takes 3 items of their own group and 5 at random.
EVENTS = pl.DataFrame(
    [
        (user, int(item))
        for user in range(USERS)
        for item in [
            *RANDOM.choice(np.arange(user % GROUPS, ITEMS, GROUPS), 3, replace=False),
            *RANDOM.choice(ITEMS, 5, replace=False),
        ]
    ],
    ["user", "item"],
    orient="row",
)
GROUP_OF_EACH = range(ITEMS), np.eye(GROUPS)[np.arange(ITEMS) % GROUPS]
NOISE = range(ITEMS), RANDOM.normal(size=(ITEMS, GROUPS))


def memorised(events):
    """Each item's users, which give away every event that they are made from."""
    holders = np.zeros((ITEMS, USERS))
    holders[events["item"], events["user"]] = 1
    return range(ITEMS), holders


def test_scores_are_a_ridge_regression_at_any_scale():
    vectors = NOISE[1]
    gram = vectors.T @ vectors
    user = np.linalg.solve(gram + 0.2 * gram.trace() / GROUPS * np.eye(GROUPS), vectors[:2].sum(0))
    for scale in 1, 1e-20, 1e20:
        fitted = Recommender(Vectors((range(ITEMS), scale * vectors)), None).fit(EVENTS)
        found = fitted.recommend(history=[0, 1])
        assert found.items == (2 + np.argsort(-vectors[2:] @ user)[:10]).tolist()
        np.testing.assert_allclose(found.scores, vectors[found.items] @ user, rtol=1e-4)


def test_an_item_needs_a_vector_and_no_events(caplog):
    table = {0: [1, 0], 1: [0, 1], "new": [1, 0.1], "gone": [1, 0]}
    with caplog.at_level(logging.INFO, "offbeat"):
        fitted = Recommender(Vectors(table), None).fit(
            EVENTS, {"item": ["0", "new"], "stock": [1, 2]}
        )
    assert "398 of 401 items have no vector" in caplog.text
    assert "neither log nor items file: gone" in caplog.text
    found = fitted.recommend(history=[0], n=3)
    assert (found.items[0], found.sources) == ("new", ["new", "model", "fallback"])
    assert fitted.recommend(history=[7], n=1).sources == ["fallback"]


@pytest.mark.parametrize("table", [{"x": [1.0]}, lambda events: {"x": [1.0]}])
def test_vectors_of_other_items_are_refused(table):
    for model in Vectors(table), Blend(signals=[Vectors(table)]):
        with pytest.raises(InputError, match="the log and the vectors share no id"):
            Recommender(model).fit(EVENTS)


@pytest.mark.parametrize("use", [lambda vectors: vectors, lambda vectors: Blend(signals=[vectors])])
def test_validation_is_not_shown_its_answers(use):
    def validated(*table, **settings):
        fitted = Recommender(use(Vectors(*table, **settings))).fit(EVENTS)
        return fitted.tuning.points[0].ndcg if fitted.tuning else 0

    leaked = validated(memorised(EVENTS), independent=True)
    assert leaked > 3 * validated(memorised(EVENTS))
    assert leaked > 3 * validated(memorised)


def test_the_blend_learns_which_vectors_matter_and_keeps_them(tmp_path):
    signals = [
        Vectors(NOISE, independent=True, label="noise"),
        Vectors(GROUP_OF_EACH, independent=True, label="a.group"),
    ]
    fitted = Recommender(Blend(signals=signals)).fit(EVENTS)
    losses = dict(fitted.fitted.importance.rows())
    assert losses["a.group"] > 0.2 > 2 * losses["noise"]
    lists = fitted.recommend_all(5, explain=True)
    assert (lists["user"] % GROUPS == lists["item"] % GROUPS).mean() > 0.9
    fitted.save(tmp_path / "model")
    loaded = offbeat.load(tmp_path / "model")
    assert_frame_equal(loaded.recommend_all(5, explain=True), lists)
    with pytest.raises(SettingsError, match="needs a table, which a model file does not keep"):
        loaded.fit(EVENTS)


def test_signals_are_vectors_with_labels_of_their_own():
    with pytest.raises(SettingsError, match="its own label"):
        Blend(signals=[Vectors(NOISE), Vectors(NOISE)])
    with pytest.raises(SettingsError, match="signals"):
        Blend(signals=[offbeat.Popular()])


def test_the_command_line_takes_a_file_both_ways(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EVENTS.write_csv("log.csv")
    pl.DataFrame(dict(zip(["item", "v"], GROUP_OF_EACH, strict=True))).write_parquet("v.parquet")

    def fit(options):
        with pytest.raises(SystemExit) as stop:
            main(f"fit log.csv -o model.offbeat {options}".split())
        return stop.value.code or offbeat.load("model.offbeat").fitted

    assert fit("--independent-vectors v.parquet").importance["signals"][0] == "v.parquet"
    model = fit("--model vectors --vectors v.parquet --set ridge=1").model
    assert (model.name, model.ridge, model.independent) == ("vectors", 1, False)
    assert fit("--model ease --vectors v.parquet") == fit("--model vectors") == 2


def test_a_stand_in_takes_a_log_with_words_of_its_own():
    plays = EVENTS.with_columns(event=pl.lit("spin"))
    log = offbeat.read(plays, meanings={"spin": "target"})
    table = log.items.values, np.random.default_rng(0).random((len(log.items), 4))
    assert offbeat.Recommender(offbeat.Vectors(table)).fit(log).tuning is not None
