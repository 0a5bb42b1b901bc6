from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import offbeat
from offbeat.evaluation.search import Search

START = datetime(2025, 1, 1, tzinfo=UTC)
# Each week has one story. One reader finds it on day 3, and the others in the week after.
NEWS = pl.DataFrame(
    [
        (user, week, START + timedelta(7 * week + (3 if user == 0 else 8)))
        for week in range(6)
        for user in range(20)
    ],
    ["user", "item", "time"],
    orient="row",
)


@pytest.mark.parametrize("period", ["7d", "1w", "168 hours", timedelta(7)])
def test_a_refit_knows_the_steps_before_it_and_no_more(period):
    options = {"models": "popular", "test_from": "2025-01-22", "n": 1}
    result = offbeat.evaluate(NEWS, refit_every=period, **options)
    steps = result.steps
    assert steps["start"].to_list() == [START + timedelta(days) for days in (21, 28, 35, 42)]
    assert steps["users"].to_list() == [20, 20, 20, 19]
    # Only the first reader's story is never known in time.
    assert steps["hit_rate"].to_list() == [19 / 20, 19 / 20, 19 / 20, 1]
    assert result["popular"]["hit_rate"] == pytest.approx(76 / 79)
    assert offbeat.evaluate(NEWS, **options)["popular"]["recall"] < 0.3


def test_a_step_scores_as_a_split_of_its_own(sample):
    plays = sample.plays.with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    models = {"knn": offbeat.ItemKNN()}
    step = offbeat.evaluate(plays, models=models, refit_every="3w").steps.row(1, named=True)
    until_then = plays.filter(pl.col("time") < step["end"])
    alone = offbeat.evaluate(until_then, models=models, test_from=step["start"])["knn"]
    assert (step["ndcg"], step["coverage"]) == (pytest.approx(alone["ndcg"]), alone["coverage"])


def test_opponents_are_tuned_again_as_the_log_grows(sample, monkeypatch):
    sizes, best = [], Search.best
    monkeypatch.setattr(
        Search, "best", lambda self, *given: sizes.append(len(self._training)) or best(self, *given)
    )
    result = offbeat.evaluate(sample.plays, models=["popular", "follows"], refit_every="7d")
    assert 1 < len(sizes) < result.steps["start"].n_unique() / 2
