"""Spending the accuracy budget: measure each strength of boost, and choose one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offbeat.diversity.boosts import STRENGTHS, boosts_at, pick, solve_boosts
from offbeat.fit.holdout import HoldOut
from offbeat.kernels.types import Codes, Doubles, Floats
from offbeat.metrics import exposure
from offbeat.metrics.accuracy import ndcg
from offbeat.stored.tuning import Point, Tuning

_ADVENTURES = np.linspace(0, 1, len(STRENGTHS))


class Trial(NamedTuple):
    """One fold's lists before boosts: lists × candidates, best first."""

    holdout: HoldOut
    item: Codes
    #: On the scale where boosts add; -inf where the model has no score.
    log_score: Floats
    chance: Floats
    #: Makes the lists under a boost for each item.
    lists: Callable[[Floats], Codes]


class _Outcome(NamedTuple):
    """One fold's lists at one adventure."""

    #: Each list's nDCG, and what its chances led one to expect.
    accuracy: Doubles
    expected: Doubles
    coverage: int
    aggregate_diversity: int


def spend(
    trials: list[Trial],
    users: list[float],
    method: str,
    budget: float,
    n: int,
    items: int,
    slope: float,
) -> Tuning:
    """The strongest boosts that the budget pays for.

    A list of each trial stands for so many `users`. `slope` is the rise of log chance with log
    score.
    """
    measures = [
        _measure(trial, n, items, slope, weight)
        for trial, weight in zip(trials, users, strict=True)
    ]
    outcomes = [[measure(adventure) for measure in measures] for adventure in _ADVENTURES]
    points = list(map(_point, _ADVENTURES, outcomes, strict=False))
    feared = np.maximum.accumulate(_feared_loss(outcomes)) + 1e-9 * _ADVENTURES
    points = [
        point._replace(budget=max(float(loss), 1 - (point.ndcg + 1e-12) / (points[0].ndcg + 1e-12)))
        for point, loss in zip(points, feared, strict=True)
    ]
    tuning = Tuning(method, sum(len(trial.item) for trial in trials), points, points[0])
    if not (budget and points[0].ndcg):
        return tuning
    adventure = np.floor(1000 * np.interp(budget, feared, _ADVENTURES)) / 1000
    while True:  # the measured loss must be within the budget too
        chosen = _point(adventure, [measure(adventure) for measure in measures])
        if chosen.ndcg >= (1 - budget) * points[0].ndcg:
            return tuning._replace(chosen=chosen._replace(budget=budget))
        adventure = max(round(adventure - 0.02, 3), 0)


def _measure(
    trial: Trial, n: int, items: int, slope: float, users: float
) -> Callable[[float], _Outcome]:
    holdout, item, log_score, chance, make_lists = trial
    boosts = solve_boosts(item, log_score, chance, slope, n, items, users)

    def at(adventure: float) -> _Outcome:
        boost = boosts_at(boosts, adventure)
        lists, place = make_lists(boost), pick(item, log_score, boost, min(n, items))
        hits = holdout.hits(lists)
        gain = np.take_along_axis(chance, place, 1) * (place >= 0) @ hits.discounts
        counts = (
            exposure.coverage(exposure.exposure(lists, items)),
            exposure.aggregate_diversity(hits),
        )
        return _Outcome(ndcg(hits), gain / hits.ideal, *counts)

    return at


def _point(adventure: float, outcomes: list[_Outcome]) -> Point:
    """The accuracy is over all folds' lists, and the counts are the latest fold's."""
    accuracy = np.concatenate([outcome.accuracy for outcome in outcomes]).mean()
    strength = np.interp(adventure, _ADVENTURES, STRENGTHS)
    return Point(float(adventure), float(strength), float(accuracy), *outcomes[0][2:])


def _feared_loss(outcomes: list[list[_Outcome]]) -> Doubles:
    """The loss to reckon with at each adventure.

    A small loss drowns in noise, while the loss that the chances predict is smooth but often too
    low. So the predicted loss is scaled by how far the measured one exceeds it over all strengths,
    plus one standard error of that ratio: from the number of lists, and from how the folds differ.
    """
    folds = list(zip(*outcomes, strict=True))
    measured = [_losses([each.accuracy for each in fold]) for fold in folds]
    predicted = [_losses([each.expected for each in fold]) for fold in folds]
    shape: Doubles = np.hstack(predicted).mean(axis=1)
    ratios = [losses.sum(axis=0) / max(shape.sum(), 1e-9) for losses in measured]
    each = np.concatenate(ratios)
    between = np.var([fold.mean() for fold in ratios], ddof=1) if len(ratios) > 1 else 0
    error = np.sqrt(each.var() / len(each) + between / len(ratios))
    return shape * max(each.mean() + error, 1)


def _losses(accuracy: list[Doubles]) -> Doubles:
    """Adventures × lists: each list's loss, as a share of the mean accuracy without boosts."""
    return (accuracy[0] - np.array(accuracy)) / max(float(accuracy[0].mean()), 1e-9)
