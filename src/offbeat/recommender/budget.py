"""Spending the accuracy budget: the frontier of accuracy against exposure, and the point chosen."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.arrays import Codes, Doubles, Floats
from offbeat.data.histories import Profiles
from offbeat.diversity.boosts import STRENGTHS, Calibration, candidate_depth, lift_at, settle
from offbeat.metrics import exposure
from offbeat.metrics.accuracy import ndcg
from offbeat.recommender.plan import Plan
from offbeat.recommender.ranking import Lists, Ranker
from offbeat.recommender.tuning import standard_error
from offbeat.recommender.validation import BY_TIME, Validation

_LEVELS = np.linspace(0, 1, len(STRENGTHS))
# Even two standard errors worse than measured, the loss may pass the budget by only this much.
_MARGIN = 0.01
# A later period can lose this many times what the validated one did, as tastes and seasons move.
_DRIFT = 2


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
    plan, holdout, method = audience.plan, validation.holdout, validation.method
    caution = _DRIFT if method == BY_TIME else 1
    item, level = candidates = audience.candidates()
    judged = holdout.users, slice(0, 3 * plan.n)
    found, hit = holdout.hits(item[judged]), np.zeros(level[judged].shape, np.bool_)
    hit[found.row, found.rank] = True
    calibration = Calibration.of(level[judged], hit, plan.n)

    def measure(adventure: float, lift: Floats | None) -> tuple[Point, Doubles]:
        lists = audience.lists(holdout.users, plan.n, lift).item
        hits, shown = holdout.hits(lists), exposure.exposure(lists, audience.ranker.items)
        strength, accuracy = float(np.interp(adventure, _LEVELS, STRENGTHS)), ndcg(hits)
        counts = exposure.coverage(shown), exposure.aggregate_diversity(hits)
        return Point(float(adventure), strength, float(accuracy.mean()), *counts), accuracy

    plain, plain_accuracy = measure(0, None)
    if calibration is None or not plain.ndcg:
        return Tuning(method, len(holdout), [plain], plain), None
    # Only some users come back in the held-out part, and the others can have no hits.
    calibration = calibration._replace(
        intercept=calibration.intercept + np.log(len(holdout) / len(item))
    )
    lifts = audience.lifts(candidates, calibration, users)
    points, overspent = [plain], [-(plan.accuracy_budget or 0)]
    for adventure, lift in zip(_LEVELS[1:], lifts[1:], strict=True):
        point, accuracy = measure(adventure, lift)
        loss = (plain_accuracy - accuracy) / plain.ndcg
        feared = max(caution * loss.mean(), loss.mean() + 2 * standard_error(loss) - _MARGIN)
        overspent.append(overspent[0] + feared)
        points.append(point)
    adventure = min(_last_within(np.array(overspent)), max(points, key=_breadth).adventure)
    chosen = measure(adventure, lift_at(lifts, adventure))[0] if adventure else plain
    return Tuning(method, len(holdout), points, chosen), calibration


def _breadth(point: Point) -> int:
    return point.aggregate_diversity


def _last_within(overspent: Doubles) -> float:
    """The adventure at which `overspent`, known at each level, first passes zero."""
    if not (over := np.flatnonzero(overspent >= 0)).size:
        return 1.0
    pair = slice(max(over[0] - 1, 0), over[0] + 1)
    return round(float(np.interp(0, overspent[pair], _LEVELS[pair])), 3)
