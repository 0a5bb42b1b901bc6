"""The `next-item` protocol: the blend, and the plain model under several weightings."""

from copy import copy
from dataclasses import replace
from itertools import product

from offbeat.dance.dance import Dance
from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.interactions import Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners
from offbeat.errors import InputError
from offbeat.evaluation.result import Evaluation
from offbeat.evaluation.scoreboard import Scoreboard, check_evaluation_n
from offbeat.evaluation.train_test import TEST_SHARE, Splitting
from offbeat.fit.holdout import HoldOut
from offbeat.fit.validation import latest_share, next_item_cases, validation_for
from offbeat.kernels.types import Codes
from offbeat.metrics.intra_list import intra_list_diversity
from offbeat.models.blend import Blend
from offbeat.models.learned_context import LearnedContext
from offbeat.models.weighting import Weighting
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.recommender import Recommender
from offbeat.stored.fitted import Fitted

_MOST_EVENTS = 20_000
_DIVERSITY_AT_A_CHANGE = 0.5
_DECAYS, _REPEAT_WEIGHTS = (0.98, 0.93, 0.8, 0.6, 0.3), (2, 0.5, 0.1, 0)


def evaluate_next_item(
    events: Interactions,
    items: Catalog | None,
    *,
    n: int = 10,
    repeats: bool = True,
    test_share: float = TEST_SHARE,
) -> Evaluation:
    """The last `test_share` of each user's events is held out, and asked for one at a time."""
    blend = Recommender(Blend(), None, n=n, repeats=repeats, next_item=True)
    check_evaluation_n(blend.goal.n)
    events, catalog = with_catalog(events, items)
    held_out = latest_share(events, Splitting(test_share=test_share).test_share)
    training = events.take(~held_out)
    before, after = next_item_cases(events, held_out, _MOST_EVENTS)
    holdout = HoldOut(before, after, Scale.of(training.rating), repeats)
    if not len(holdout):
        raise InputError("no user has enough events to hold the last ones out")
    if catalog and items is None:  # what only test rows say of an item must not make it a new one
        catalog = catalog.aligned(training.compact().items).aligned(events.items)
    training = replace(training, catalog=catalog)
    histories = Histories.of(before, before.user, len(before.users)).take(holdout.users)

    plain = Recommender(LearnedContext(), None, n=n, repeats=repeats, next_item=True)
    fitted = replace(plain.fit(training).fitted, dance=Dance().fit(training))
    weightings = _weightings(_best_weighting(plain, training))
    contenders = {"Offbeat": blend.fit(training).fitted}
    contenders |= {name: replace(fitted, weighting=each) for name, each in weightings.items()}
    similarity = Pipeline(fitted).reranking.similarity(
        "attributes" if fitted.has_attributes else "usage"
    )
    # Each case's user, for the bootstrap: the same cases, from a log whose items are its users.
    whose = next_item_cases(replace(events, item=owners(events)[0]), held_out, _MOST_EVENTS)[1].item
    board = Scoreboard(("coverage", "hit_rate"), whose)
    for name, contender in contenders.items():
        lists = _lists(contender, histories)
        board.add(
            name, holdout, lists, intra_list_diversity=intra_list_diversity(lists, similarity.pairs)
        )
    method = (
        f"The last {test_share:.0%} of each user's events are held out. Each of "
        f"{len(holdout):,} of them is to be found in a list of {n}, made from the events just "
        "before it.",
        "No model saw the held-out events, and none has boosts. Offbeat is the default model. The "
        "other rows are learned-context, with the decay that does best on the training events.",
        "A change of context counts only once it is confirmed.",
        *(f"{name}: {_settings(weighting)}." for name, weighting in weightings.items()),
    )
    return Evaluation(protocol="next-item", method=method, **board.results())


def _lists(fitted: Fitted, histories: Histories) -> Codes:
    pipeline = Pipeline(fitted)
    return pipeline.lists(pipeline.batch(histories), Query()).item


def _best_weighting(plain: Recommender, training: Interactions) -> Weighting:
    """The plain model learns no weighting, so a fair opponent needs one chosen for it."""
    if not (validation := validation_for(training, plain.fitted.scale, plain.goal)):
        return Weighting(decay=0.8)
    (fold,) = validation.folds
    fitted = copy(plain).fit(fold.training.events).fitted
    grid = product(_DECAYS, _REPEAT_WEIGHTS[: None if plain.goal.repeats else 1])
    return max(
        (Weighting(decay=decay, repeat_weight=weight) for decay, weight in grid),
        key=lambda each: fold.holdout.ndcg(_lists(replace(fitted, weighting=each), fold.histories)),
    )


def _weightings(best: Weighting) -> dict[str, Weighting]:
    following = best.replace(change_decay=0.3)
    return {
        "plain decay": best,
        "following contexts": following,
        "diverse at changes": following.replace(change_diversity=_DIVERSITY_AT_A_CHANGE),
        "whole history": best.replace(decay=1),
    }


def _settings(weighting: Weighting) -> str:
    usual = Weighting().to_dict()
    changed = (
        f"{name} {value:g}" for name, value in weighting.to_dict().items() if value != usual[name]
    )
    return ", ".join(changed) or "no decay"
