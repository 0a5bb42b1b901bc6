import numpy as np
import pytest

import offbeat
from offbeat import Recommender
from offbeat.data.scale import Scale
from offbeat.fit.validation import validation_for
from offbeat.synthetic.music import generate


@pytest.mark.parametrize(
    ("columns", "next_item", "method"),
    [
        (["time"], False, "the latest events"),
        ([], False, "a random part of the log"),
        (["time"], True, "each next item"),
    ],
)
def test_a_folds_links_never_see_its_answers(columns, next_item, method):
    plays = generate(users=400, items=300, events=8_000).plays.unique(["user", "item"])
    events = offbeat.read(plays.select("user", "item", *columns))
    validation = validation_for(events, Scale(0, 0), Recommender(next_item=next_item).goal)
    assert validation.method == method
    for fold in validation.folds:
        assert len(fold.training.events) + len(fold.holdout.truth.item) <= len(events)


def test_the_next_item_is_also_validated_on_short_histories():
    events = offbeat.read(generate(users=3, items=300, events=3_000).plays)
    (fold,) = validation_for(events, Scale(1, 5), Recommender(next_item=True).goal).folds
    assert np.quantile(np.diff(fold.histories.offsets), (0, 0.5)).tolist() == [1, 200]
