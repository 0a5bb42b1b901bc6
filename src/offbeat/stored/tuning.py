"""What validation measured: the frontier of accuracy against exposure, and the point chosen."""

from typing import NamedTuple

import polars as pl


class Point(NamedTuple):
    """The held-out lists at one `adventure`."""

    adventure: float
    strength: float
    ndcg: float
    coverage: int
    aggregate_diversity: int
    #: The `accuracy_budget` that buys this point; None if the model's file does not say.
    budget: float | None = None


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
        points = sorted({point.adventure: point for point in (*self.points, self.chosen)}.values())
        rows = [(*point, point.adventure == self.chosen.adventure) for point in points]
        return pl.DataFrame(rows, [*Point._fields, "chosen"], orient="row")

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
