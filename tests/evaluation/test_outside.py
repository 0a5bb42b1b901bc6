import polars as pl
import pytest

import offbeat
from offbeat.errors import InputError, SettingsError


class Wrapped:
    """Offbeat's own item-kNN, as another tool."""

    def fit(self, events):
        assert not hasattr(self, "model"), "each fit needs a fresh copy"
        self.model = offbeat.Recommender(offbeat.ItemKNN(), None).fit(events)

    def recommend(self, histories, n):
        return [self.model.recommend(history=history, n=n).items for history in histories]


class Bestsellers:
    """It does not leave out what a user has."""

    def fit(self, events):
        counts = events.unique(["user", "item"]).group_by("item").len()
        self.best = counts.sort("len", "item", descending=[True, False])["item"].to_list()

    def recommend(self, histories, n):
        return [self.best[:n] for _ in histories]


class Giving:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, events):
        pass

    def recommend(self, histories, n):
        return self.answer(histories)


@pytest.fixture(scope="module")
def plays(sample):
    few = sample.plays.filter(pl.col("user") < 60).drop("rating")
    return few.with_columns(pl.col("item").rank("dense"))


@pytest.mark.parametrize(
    "options",
    [{}, {"folds": 2}, {"refit_every": "6w"}, {"protocol": "next-item", "repeats": False}],
    ids=str,
)
def test_an_object_scores_as_the_model_that_it_wraps(plays, options):
    result = offbeat.evaluate(plays, models=[offbeat.ItemKNN(), Wrapped()], **options)
    assert result["Wrapped"] == result["item-knn"] | {"fallback_share": None}
    assert result.descriptions["Wrapped"] == Wrapped.__doc__


def test_an_object_need_not_leave_out_what_a_user_has(plays):
    result = offbeat.evaluate(plays, models=[Bestsellers(), "popular"], split="random")
    assert result["Bestsellers"]["ndcg"] == pytest.approx(result["popular"]["ndcg"], rel=0.02)


def test_histories_come_oldest_first(plays):
    again = {"last": Giving(lambda histories: [each[-1:] for each in histories])}
    twice = pl.concat([plays, plays.with_columns(pl.col("time") + pl.duration(microseconds=1))])
    options = {"models": again, "split": "leave-last-out", "repeats": True}
    assert offbeat.evaluate(twice.sort("item"), **options)["last"]["hit_rate"] == 1


def test_only_what_the_hold_out_hides_is_taken_from_a_list():
    rows = [("ann", "tea", "purchase", 1), ("ann", "jam", "view", 2), ("ann", "jam", "purchase", 9)]
    frame = pl.DataFrame(rows, ["user", "item", "type", "time"], orient="row")
    lists = pl.DataFrame({"user": "ann", "item": ["tea", "jam"]})
    events = offbeat.Interactions.from_frame(frame)
    assert offbeat.evaluate(events, models=[], lists=lists, n=1)["your lists"]["hit_rate"] == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda histories: None, "a list of ids for each history"),
        (lambda histories: [[1]], "a list of ids for each history"),
        (lambda histories: [1 for _ in histories], "a list of ids for each history"),
        (lambda histories: [["other"] for _ in histories], "no item of the log"),
    ],
)
def test_a_wrong_answer_is_an_error(plays, answer, message):
    with pytest.raises(InputError, match=message):
        offbeat.evaluate(plays, models=Giving(answer))


def test_an_object_predicts_no_ratings(sample):
    with pytest.raises(SettingsError, match="predicts no ratings"):
        offbeat.evaluate(sample.plays, None, "rated", models=Wrapped())
