import numpy as np
import polars as pl
import pytest

import offbeat
from offbeat.data.splits import k_fold
from offbeat.errors import InputError
from offbeat.evaluation.protocols import paper
from offbeat.evaluation.protocols.rated import RatedFolds

OPTIONS = {"folds": 2, "min_relevant": 8}


@pytest.fixture(scope="module")
def ratings(sample):
    return (
        sample.plays.drop_nulls("rating")
        .unique(["user", "item"], keep="first")
        .select("user", "item", "rating")
    )


@pytest.fixture(scope="module")
def reproduction(ratings):
    return offbeat.evaluate(ratings, protocol="paper", **OPTIONS)


def by_the_book(ratings, held_out, n=5):
    """Section 4 of the paper, on frames."""
    high = pl.col("rating") >= 4
    enough = (pl.col("out") & high).sum().over("user") >= 8
    tested = held_out & ratings.with_columns(out=held_out).select(enough).to_series()
    training, test = ratings.filter(~tested), ratings.filter(tested)
    fitted = offbeat.Recommender(offbeat.UsageContext(), None).fit(training)
    test = test.with_columns(fitted.predict(test)["prediction"])
    ranked = (
        test.sort(-pl.col("prediction"), "item")
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
        .join(training.group_by("item").len(), on="item", how="left")
    )
    hits = ranked.filter(high, pl.col("rank") <= n)
    novelty = 1 - hits["len"].fill_null(0) / training["item"].unique_counts().max()
    users = test["user"].n_unique()
    return {
        "users": users,
        "aggregate_diversity": hits["item"].n_unique(),
        "precision": hits.height / users / n,
        "epc": np.average(novelty, weights=1 / np.log2(hits["rank"].to_numpy() + 1)),
        "rmse": ((test["prediction"] - test["rating"]) ** 2).mean() ** 0.5,
    }


def test_the_protocol_is_the_papers(ratings):
    events = offbeat.read(ratings)
    folds = pl.DataFrame(
        [by_the_book(events.to_polars(), pl.Series(test)) for test in k_fold(events, 2)]
    )
    assert folds["users"].max() < len(events.users)
    found = offbeat.evaluate(events, protocol="rated", models="offbeat", n=5, **OPTIONS)
    for metric in folds.columns[1:]:
        expected = np.average(folds[metric], weights=folds["users"])
        slack = 0.5 if metric == "aggregate_diversity" else 1e-5
        assert found["usage-context"][metric] == pytest.approx(expected, abs=slack)


def test_the_usual_opponents_are_the_papers(ratings):
    result = offbeat.evaluate(
        ratings, protocol="rated", models=["offbeat", "baselines", "popular"], **OPTIONS
    )
    assert result.metrics["model"].to_list()[1:5] == ["item-knn", "user-knn", "biased-mf", "svd"]
    assert result.metrics["rmse"].is_null().to_list() == [False] * 5 + [True]


def test_logs_that_do_not_suit_it_are_refused(ratings):
    with pytest.raises(InputError, match="needs ratings"):
        offbeat.evaluate(ratings.drop("rating"), protocol="rated")
    with pytest.raises(InputError, match="lower min_relevant"):
        offbeat.evaluate(ratings, protocol="rated", min_relevant=1_000)


def test_one_count_gives_what_separate_fits_give(ratings):
    fold = next(RatedFolds(**OPTIONS).of(offbeat.read(ratings)))
    grid = dict(paper.grid_predictions(fold))
    for measure, size in [("chi2", 10), ("log-likelihood", 25), ("poisson", 100)]:
        model = offbeat.UsageContext(measure=measure, vector_size=size)
        alone = fold.predict(offbeat.Recommender(model, None).fit(fold.training).fitted)
        np.testing.assert_array_equal(grid[measure, size], alone)


def test_the_reproduction_covers_the_grid_and_draws_four_figures(reproduction):
    assert reproduction.metrics.height == (3 * 8 + 4) * 4
    assert reproduction.reranked["model"].equals(reproduction.brief()["model"])
    assert reproduction.to_html().count('class="chart"') == 4


def test_the_common_precision_lies_between_two_thresholds():
    sweep = {"threshold": [3.0, 4, 5], "precision": [0.8, 0.9, 0.88]}
    frame = pl.DataFrame({"model": "m", **sweep, "aggregate_diversity": [300, 200, 100]})
    assert paper._at_common_precision(frame).row(0) == pytest.approx(("m", 3.5, 0.85, 250))
    beyond = frame.with_columns(pl.col("precision") - 0.1)
    assert paper._at_common_precision(beyond).row(0) == pytest.approx(("m", 4, 0.8, 200))


@pytest.mark.parametrize(
    ("log", "bias_weight", "expected"),
    [
        ("ml-1m/ratings.dat.gz", 0, (1_573, 0.867, 0.687)),
        ("ml-1m/ratings.dat.gz", 0.5, (1_357, 0.882, 0.651)),
        ("anime/ratings.tsv.gz", 0, (1_530, 0.892, 0.796)),
    ],
)
def test_uc_bcf_gives_the_documented_figures(real_data, log, bias_weight, expected):
    model = offbeat.UsageContext(bias_weight=bias_weight)
    found = offbeat.evaluate(real_data / log, protocol="rated", models={"it": model})["it"]
    assert found["aggregate_diversity"] == pytest.approx(expected[0], rel=0.02)
    assert (found["precision"], found["epc"]) == pytest.approx(expected[1:], abs=0.004)
