"""Spending the accuracy budget: measure each strength of boost, and choose one."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from offbeat.data.histories import Histories
from offbeat.data.sampling import Sample
from offbeat.diversity.boosts import STRENGTHS, Calibration, candidate_depth, solve_boosts
from offbeat.fit.holdout import HoldOut
from offbeat.fit.tuning import standard_error
from offbeat.fit.validation import Validation, next_item_cases
from offbeat.kernels.types import Codes, Doubles, Floats
from offbeat.metrics import exposure
from offbeat.metrics.accuracy import ndcg
from offbeat.query.lists import FALLBACK, Batch
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.stored.fitted import Fitted
from offbeat.stored.tuning import Point, Tuning

_ADVENTURES = np.linspace(0, 1, len(STRENGTHS))
_MARGIN = 0.01
_DRIFT = 1.5
_REFINEMENTS = 3


def spend(
    fitted: Fitted, validation: Validation, weight: float
) -> tuple[Tuning, Calibration | None]:
    """Measure each strength on held-out events, and pick the widest exposure in budget."""
    holdout, pipeline, n = validation.holdout, Pipeline(fitted), fitted.goal.n
    batch = pipeline.batch(validation.histories)
    candidates = _candidates(pipeline, batch)
    trials = _Trials(pipeline, batch._replace(rows=holdout.users), validation)
    plain = Tuning(validation.method, len(holdout), [trials.plain], trials.plain)
    calibration = _calibrated(*candidates, holdout, n)
    if calibration is None or not trials.plain.ndcg:
        return plain, None
    table = solve_boosts(*candidates, calibration, n, len(fitted.items), weight)
    trials.pipeline = Pipeline(replace(fitted, boosts=table, tuning=plain))
    points = [trials.plain, *map(trials.at, _ADVENTURES[1:])]
    chosen = trials.plain
    for point in points[1 : points.index(max(points, key=attrgetter("aggregate_diversity"))) + 1]:
        if trials.overspent[point] >= 0:
            chosen = trials.last_within(chosen, point)
            break
        chosen = point
    return plain._replace(points=points, chosen=chosen), calibration


def boosts(fitted: Fitted, calibration: Calibration, sample: Sample) -> Floats:
    """The boosts for every strength, solved on the sample's lists."""
    weighting = fitted.weighting.replace(change_diversity=0)
    events, pipeline = sample.events, Pipeline(replace(fitted, weighting=weighting))
    if fitted.goal.next_item:
        events = next_item_cases(events, np.ones(len(events), np.bool_))[0]
    batch = pipeline.batch(Histories.of(events, events.user, len(events.users)))
    item, log_score = _candidates(pipeline, batch)
    return solve_boosts(
        item, log_score, calibration, fitted.goal.n, len(fitted.items), sample.weight
    )


def _candidates(pipeline: Pipeline, batch: Batch) -> tuple[Codes, Floats]:
    """Each list's best items, and their scores on the scale where boosts add; -inf for the fill."""
    item, score, source = pipeline.lists(batch, Query(n=candidate_depth(pipeline.fitted.goal.n)))
    if not pipeline.fitted.scorer.nonnegative:
        return item, np.where(source != FALLBACK, score, -np.inf)
    return item, np.log(score, out=np.full_like(score, -np.inf), where=source != FALLBACK)


def _calibrated(item: Codes, level: Floats, holdout: HoldOut, n: int) -> Calibration | None:
    judged = holdout.users, slice(0, 3 * n)
    found, hit = holdout.hits(item[judged]), np.zeros(level[judged].shape, np.bool_)
    hit[found.row, found.rank] = True
    if (calibration := Calibration.of(level[judged], hit, n)) is None:
        return None
    # Only some users come back in the held-out part, and the others can have no hits.
    return calibration._replace(intercept=calibration.intercept + np.log(len(holdout) / len(item)))


class _Trials:
    """The held-out lists at one adventure after another, and by how much each passes the budget."""

    def __init__(self, pipeline: Pipeline, batch: Batch, validation: Validation) -> None:
        self.pipeline, self._batch, self._holdout = pipeline, batch, validation.holdout
        self._caution = 1 if validation.training.recent is None else _DRIFT
        self.plain, self._plain_accuracy = self._measure(0)
        self.overspent = {self.plain: -(pipeline.fitted.goal.accuracy_budget or 0)}

    def at(self, adventure: float) -> Point:
        point, accuracy = self._measure(adventure)
        loss = (self._plain_accuracy - accuracy) / self.plain.ndcg
        feared = max(self._caution * loss.mean(), loss.mean() + 2 * standard_error(loss) - _MARGIN)
        self.overspent[point] = self.overspent[self.plain] + feared
        return point

    def last_within(self, within: Point, beyond: Point) -> Point:
        """Close in on where the budget runs out between two points."""
        for _ in range(_REFINEMENTS if self.overspent[within] < 0 else 0):
            overspent = self.overspent[within], self.overspent[beyond]
            guess = np.interp(0, overspent, (within.adventure, beyond.adventure))
            # A little short of the guess, so that the point is likely to be one that can be kept.
            point = self.at(round(float(0.9 * guess + 0.1 * within.adventure), 3))
            within, beyond = (point, beyond) if self.overspent[point] < 0 else (within, point)
        return within

    def _measure(self, adventure: float) -> tuple[Point, Doubles]:
        lists = self.pipeline.lists(self._batch, Query(adventure=adventure)).item
        hits = self._holdout.hits(lists)
        shown = exposure.exposure(lists, len(self.pipeline.fitted.items))
        strength, accuracy = float(np.interp(adventure, _ADVENTURES, STRENGTHS)), ndcg(hits)
        counts = exposure.coverage(shown), exposure.aggregate_diversity(hits)
        return Point(float(adventure), strength, float(accuracy.mean()), *counts), accuracy
