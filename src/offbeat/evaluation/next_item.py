"""The `next-item` protocol: one model, and several ways to weigh the history before each event."""

from dataclasses import replace

from offbeat.dance.dance import Dance
from offbeat.data.catalog import Catalog
from offbeat.data.interactions import Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners
from offbeat.errors import InputError
from offbeat.evaluation.result import Evaluation
from offbeat.evaluation.scoreboard import Scoreboard, check_evaluation_n
from offbeat.evaluation.train_test import TEST_SHARE, Splitting
from offbeat.fit.tuning import Tuner
from offbeat.fit.validation import (
    latest_share,
    next_item_cases,
    next_item_validation,
    validation_for,
)
from offbeat.metrics.intra_list import intra_list_diversity
from offbeat.models.weighting import Weighting
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.recommender import Recommender

_MOST_EVENTS = 20_000
_DIVERSITY_AT_A_CHANGE = 0.5


def evaluate_next_item(
    events: Interactions,
    items: Catalog | None,
    *,
    n: int = 10,
    repeats: bool = True,
    test_share: float = TEST_SHARE,
) -> Evaluation:
    """The last `test_share` of each user's events is held out, and asked for one at a time."""
    recommender = Recommender(accuracy_budget=0, n=n, repeats=repeats, next_item=True)
    check_evaluation_n(recommender.goal.n)
    events, catalog = with_catalog(events, items)
    held_out = latest_share(events, Splitting(test_share=test_share).test_share)
    scale = Scale.of(events.take(~held_out).rating)
    test = next_item_validation(events, held_out, scale, repeats, _MOST_EVENTS)
    if not len(test.holdout):
        raise InputError("no user has enough events to hold the last ones out")
    if catalog and items is None:  # what only test rows say of an item must not make it a new one
        catalog = catalog.aligned(test.training.events.compact().items).aligned(events.items)
    training = replace(test.training.events, catalog=catalog)
    recommender.fit(training)
    fitted = replace(recommender.fitted, dance=recommender.fitted.dance or Dance().fit(training))
    similarity = Pipeline(fitted).reranking.similarity(
        "attributes" if fitted.has_attributes else "usage"
    )

    # Each case's user, for the bootstrap: the same cases, from a log whose items are its users.
    whose = next_item_cases(replace(events, item=owners(events)[0]), held_out, _MOST_EVENTS)[1].item
    board = Scoreboard(("coverage", "hit_rate"), whose)
    weightings = _weightings(recommender, training)
    for name, weighting in weightings.items():
        pipeline = Pipeline(replace(fitted, weighting=weighting))
        batch = pipeline.batch(test.histories)._replace(rows=test.holdout.users)
        lists = pipeline.lists(batch, Query()).item
        variety = intra_list_diversity(lists, similarity.pairs)
        board.add(name, test.holdout, lists, intra_list_diversity=variety)
    method = (
        f"The last {test_share:.0%} of each user's events are held out. Each of "
        f"{len(test.holdout):,} of them is to be found in a list of {n}, made from the events just "
        "before it.",
        "Every row uses the same model, fitted without the held-out events, and no boosts. "
        "A change of context counts only once it is confirmed.",
        "The weightings were tuned for nDCG on the training events. Offbeat's is the one that a "
        "fit for the next item chooses.",
        *(f"{name}: {_settings(weighting)}." for name, weighting in weightings.items()),
    )
    return Evaluation(protocol="next-item", method=method, **board.results())


def _weightings(recommender: Recommender, training: Interactions) -> dict[str, Weighting]:
    fitted, goal = recommender.fitted, recommender.goal
    default = fitted.weighting
    decay = default.replace(change_decay=1)
    following = default.replace(change_decay=0.3)
    if validation := validation_for(training, fitted.scale, goal):
        dance = Dance().fit(validation.training.events)
        validation = validation._replace(
            training=validation.training.with_detected(dance.context_ids)
        )
        tuner = Tuner(
            replace(fitted, dance=dance, boosts=None, content_neighbours=None), validation
        )
        decay, following = (tuner.tune(each.replace(decay=None))[1] for each in (decay, following))
    return {
        "Offbeat": default,
        "plain decay": decay,
        "following contexts": following,
        "diverse at changes": following.replace(change_diversity=_DIVERSITY_AT_A_CHANGE),
        "whole history": default.replace(decay=1, change_decay=1),
    }


def _settings(weighting: Weighting) -> str:
    values = weighting.to_dict().items()
    return (
        ", ".join(f"{name} {value:g}" for name, value in values if value is not None) or "no decay"
    )
