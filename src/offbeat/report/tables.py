"""Frames as the `table` macro shows them."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from offbeat.report.columns import Column, column


class Cell(NamedTuple):
    text: str
    #: What its column is sorted by.
    value: object
    best: bool = False
    #: The 95% interval of the difference from the first row, and ▲ or ▼ if it leaves out zero.
    interval: str = ""


class Table(NamedTuple):
    """The first cell of each row names it."""

    columns: list[Column]
    rows: list[list[Cell]]


def metric_table(
    metrics: pl.DataFrame,
    differences: pl.DataFrame | None = None,
    kinds: Mapping[str, Column] = {},
) -> Table:
    """`differences` are as in `Evaluation`. `kinds` describe any further columns."""
    shown = {each.name: kinds.get(each.name) or column(each.name, each) for each in metrics}
    intervals = {
        (name, metric): _interval(shown[metric], low, high)
        for name, metric, _, low, high in ([] if differences is None else differences.rows())
        if metric in shown and low is not None
    }

    def cell(row: int, values: pl.Series) -> Cell:
        kind, value = shown[values.name], values[row]
        best = kind.show(values.max() if kind.better > 0 else values.min())
        differ = len({kind.show(each) for each in values.drop_nulls()}) > 1
        stands_out = bool(kind.better) and differ and kind.show(value) == best
        interval = intervals.get((metrics[row, 0], values.name), "")
        return Cell(kind.show(value), value, stands_out, interval)

    rows = [[cell(row, values) for values in metrics] for row in range(metrics.height)]
    return Table(list(shown.values()), rows)


def _interval(kind: Column, low: float, high: float) -> str:
    if (low, high) == (-1, 1):
        return "too few hits"
    if low == high == 0:
        return "the same"
    sign = "▲ " if low > 0 else "▼ " if high < 0 else ""
    return f"{sign}{kind.signed(low)} to {kind.signed(high)}"
