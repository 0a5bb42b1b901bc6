"""Model files of every released format keep opening, and keep giving the same answers.

They were fitted on the generated music service. Add files for a new format; never rewrite these.
"""

import json
from pathlib import Path

import polars as pl
import pytest

import offbeat
from offbeat.models import MODELS
from offbeat.stored.migrations import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")


def answers(recommender):
    pairs = pl.DataFrame({"user": [1, 2, 3], "item": ["t1", "t2", "t3"]})
    lists = [
        recommender.recommend(1, n=5),
        recommender.recommend(2, n=5, adventure=1, where="tempo > 100"),
        recommender.recommend(history=["t1", "t2"], n=5, repeats=True),
        recommender.recommend("nobody", n=5),
        recommender.similar("t1", 5),
    ]
    if recommender.fitted.types.logged > 1:
        events = [offbeat.Event("t1", type="skip"), offbeat.Event("t2", type="wish")]
        lists.append(recommender.recommend(3, [*events, offbeat.Event("t3", quantity=-1)], n=5))
    if recommender.fitted.content:
        lists += [recommender.together(["t1", "t2"], 5, user=1), recommender.similar("new", 5)]
        lists.append(recommender.recommend(1, allow=["new"]))
    numbers = [score for found in lists for score in found.scores]
    return [found.items for found in lists], numbers + recommender.predict(pairs)[
        "prediction"
    ].to_list()


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.offbeat")), ids=lambda path: path.stem)
def test_a_stored_model_answers_as_it_did(path):
    items, numbers = json.loads(path.with_suffix(".json").read_text())
    assert answers(offbeat.load(path)) == (items, pytest.approx(numbers, rel=1e-3))


def test_the_current_format_is_stored():
    folder = STORED / f"models-{FORMAT_VERSION}"
    assert {path.stem for path in folder.glob("*.offbeat")} == set(MODELS)
    whole = offbeat.load(folder / "blend.offbeat").fitted
    parts = whole.tuning, whole.boosts, whole.dance, whole.content, whole.baskets
    assert all(part is not None for part in parts)
    assert all([whole.signal_losses, whole.content_neighbours, whole.content.vectors, whole.trust])
    assert "new_items.weights" in whole.scorer.arrays()
    assert all(map(len, whole.histories))
