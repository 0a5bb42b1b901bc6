"""What each accuracy budget buys."""

import math

import polars as pl

from offbeat.report.columns import Column, column
from offbeat.report.tables import Cell, Table, metric_table

CHANGE = Column("Change", style=".1%", better=0)


def percent(budget: float) -> str:
    """A budget as `--accuracy-budget` takes it, rounded up so that it does buy its point."""
    digits = 2 if budget < 0.01 else 1
    return f"{math.ceil(round(100 * budget * 10**digits, 6)) / 10**digits:g}%"


def budget_points(
    frontier: pl.DataFrame, adventures: pl.DataFrame | None, accuracy: str
) -> pl.DataFrame:
    """The points that some budget buys, weakest first, with the test's figures if there are any.

    `change` is that of `accuracy` against no boosts, and `foreseen` that of nDCG in validation.
    """

    def change(metric: str) -> pl.Expr:
        return (pl.col(metric) / pl.col(metric).first() - 1).fill_nan(None).replace(math.inf, None)

    points = frontier.sort("adventure").with_columns(foreseen=change("ndcg"))
    if adventures is None:
        points = points.with_columns(change="foreseen")
    else:
        points = points.select("adventure", "chosen", "foreseen")
        points = points.join(adventures, "adventure", maintain_order="left")
        points = points.with_columns(change=change(accuracy))
    # Noise can make stronger boosts look no dearer than weaker ones; no budget leads to those.
    dearer = pl.col("budget") > pl.col("budget").cum_max().shift(fill_value=-1)
    return points.filter(dearer | pl.col("chosen"))


def budget_table(points: pl.DataFrame, accuracy: str, tested: bool) -> Table:
    kinds = {
        "budget": Column("Budget", better=0),
        **{name: column(name)._replace(better=0) for name in ("coverage", "aggregate_diversity")},
        "change": CHANGE._replace(title=f"Change in {column(accuracy).inline}"),
        **({"foreseen": CHANGE._replace(title="Change in nDCG, in validation")} if tested else {}),
    }
    table = metric_table(points.select(*kinds), kinds=kinds)
    for cells, (budget, chosen) in zip(table.rows, points["budget", "chosen"].rows(), strict=True):
        cells[0] = cells[0]._replace(text=percent(budget) + " (in use)" * chosen, best=chosen)
        cells[3:] = [_signed(cell) for cell in cells[3:]]
    return table


def _signed(cell: Cell) -> Cell:
    return cell._replace(text=CHANGE.signed(cell.value)) if isinstance(cell.value, float) else cell
