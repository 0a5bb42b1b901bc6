"""Spending the accuracy budget: the frontier of accuracy against exposure, and the point chosen."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.arrays import Codes, Doubles, Floats
from offbeat.data.histories import Profiles
from offbeat.diversity.boosts import STRENGTHS, Calibration, candidate_depth, lift_at, settle
from offbeat.metrics import exposure
from offbeat.metrics.accuracy import ndcg
from offbeat.recommender.holdout import HoldOut
from offbeat.recommender.plan import Plan
from offbeat.recommender.ranking import Lists, Ranker
from offbeat.recommender.tuning import standard_error
from offbeat.recommender.validation import Validation

_LEVELS = np.linspace(0, 1, len(STRENGTHS))
# Even two standard errors worse than measured, the loss may pass the budget by only this much.
_MARGIN = 0.01
# A later period can lose this many times what the validated one did, as tastes and seasons move.
_DRIFT = 1.5
_REFINEMENTS = 3


class Point(NamedTuple):
    """The held-out lists at one `adventure`."""

    adventure: float
    strength: float
    ndcg: float
    coverage: int
    aggregate_diversity: int


class Tuning(NamedTuple):
    """What validation measured. `points[0]` is the recommender without boosts."""

    #: What was held out, and how many lists were judged against it.
    method: str
    lists: int
    points: list[Point]
    chosen: Point

    @property
    def frontier(self) -> pl.DataFrame:
        """The points as a table, with a column `chosen`."""
        points = sorted({*self.points, self.chosen})
        frame = pl.DataFrame(points, Point._fields, orient="row")
        return frame.with_columns(chosen=pl.col("adventure") == self.chosen.adventure)

    def summary(self) -> list[str]:
        """What the budget bought, in words."""

        def line(label: str, field: str, form: str) -> str:
            before, after = getattr(self.points[0], field), getattr(self.chosen, field)
            change = f" ({after / before - 1:+.1%})" if before else ""
            return f"  {label:<24}{before:>8{form}} → {after:{form}}{change}"

        return [
            f"Validated on {self.method} ({self.lists:,} lists), without and with boosts:",
            line("accuracy (nDCG)", "ndcg", ".4f"),
            line("items shown (coverage)", "coverage", ","),
            line("distinct correct items", "aggregate_diversity", ","),
        ]

    def to_dict(self) -> dict[str, Any]:
        points = [point._asdict() for point in self.points]
        return self._asdict() | {"points": points, "chosen": self.chosen._asdict()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Tuning":
        points = [Point(**point) for point in values["points"]]
        return cls(values["method"], values["lists"], points, Point(**values["chosen"]))


class Audience(NamedTuple):
    """The histories that boosts are settled for, and how their lists are made."""

    ranker: Ranker
    profiles: Profiles
    plan: Plan
    repeat_weight: float | None

    def lists(self, rows: Codes, n: int, lift: Floats | None = None) -> Lists:
        return self.ranker.rank(
            self.profiles, rows, n, self.ranker.selection(lift), self.repeat_weight
        )

    def candidates(self) -> tuple[Codes, Floats]:
        lists = self.lists(
            np.arange(self.profiles.rows, dtype=np.int32), candidate_depth(self.plan.n)
        )
        return lists.item, self.ranker.level(lists)

    def lifts(
        self, candidates: tuple[Codes, Floats], calibration: Calibration, users: float
    ) -> Floats:
        """The boosts for every strength, if each history stands for so many `users`."""
        return settle(*candidates, calibration, self.plan.n, self.ranker.items, users)


def spend(
    audience: Audience, validation: Validation, users: float
) -> tuple[Tuning, Calibration | None]:
    """Measure each strength on held-out events, and pick the widest exposure in budget."""
    holdout, candidates = validation.holdout, audience.candidates()
    trials = _Trials(audience, validation)
    calibration = _calibrated(*candidates, holdout, audience.plan.n)
    if calibration is None or not trials.plain.ndcg:
        return Tuning(validation.method, len(holdout), [trials.plain], trials.plain), None
    lifts = audience.lifts(candidates, calibration, users)
    points = [trials.plain, *(trials.at(level, lifts) for level in _LEVELS[1:])]
    chosen = trials.plain
    for point in points[1 : points.index(max(points, key=attrgetter("aggregate_diversity"))) + 1]:
        if trials.overspent[point] >= 0:
            chosen = trials.last_within(chosen, point, lifts)
            break
        chosen = point
    return Tuning(validation.method, len(holdout), points, chosen), calibration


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

    def __init__(self, audience: Audience, validation: Validation) -> None:
        self._audience, self._holdout = audience, validation.holdout
        self._caution = 1 if validation.training.recent_since is None else _DRIFT
        self.plain, self._plain_accuracy = self._measure(0, None)
        self.overspent = {self.plain: -(audience.plan.accuracy_budget or 0)}

    def at(self, adventure: float, lifts: Floats) -> Point:
        point, accuracy = self._measure(adventure, lift_at(lifts, adventure))
        loss = (self._plain_accuracy - accuracy) / self.plain.ndcg
        feared = max(self._caution * loss.mean(), loss.mean() + 2 * standard_error(loss) - _MARGIN)
        self.overspent[point] = self.overspent[self.plain] + feared
        return point

    def last_within(self, within: Point, beyond: Point, lifts: Floats) -> Point:
        """Close in on where the budget runs out between two points."""
        for _ in range(_REFINEMENTS if self.overspent[within] < 0 else 0):
            overspent = self.overspent[within], self.overspent[beyond]
            guess = np.interp(0, overspent, (within.adventure, beyond.adventure))
            # A little short of the guess, so that the point is likely to be one that can be kept.
            point = self.at(round(float(0.9 * guess + 0.1 * within.adventure), 3), lifts)
            within, beyond = (point, beyond) if self.overspent[point] < 0 else (within, point)
        return within

    def _measure(self, adventure: float, lift: Floats | None) -> tuple[Point, Doubles]:
        audience, holdout = self._audience, self._holdout
        lists = audience.lists(holdout.users, audience.plan.n, lift).item
        hits, shown = holdout.hits(lists), exposure.exposure(lists, audience.ranker.items)
        strength, accuracy = float(np.interp(adventure, _LEVELS, STRENGTHS)), ndcg(hits)
        counts = exposure.coverage(shown), exposure.aggregate_diversity(hits)
        return Point(float(adventure), strength, float(accuracy.mean()), *counts), accuracy
