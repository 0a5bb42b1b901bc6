"""The report of an evaluation. `Evaluation` describes the frames."""

from typing import Any, NamedTuple

import polars as pl

from offbeat.report.charts import exposure_chart, frontier_chart, tradeoff_chart
from offbeat.report.columns import DIVERSITY, column
from offbeat.report.page import Page


class Cell(NamedTuple):
    text: str
    best: bool
    #: The 95% interval of the difference from the first row, and ▲ or ▼ if it leaves out zero.
    interval: str


class MetricTable(NamedTuple):
    heads: list[str]
    rows: list[tuple[str, list[Cell]]]


def comparison_page(
    protocol: str,
    summary: tuple[str, ...],
    metrics: pl.DataFrame,
    method: tuple[str, ...],
    axes: tuple[str, str],
    rival: str | None,
    differences: pl.DataFrame | None,
    adventures: pl.DataFrame | None,
    frontier: pl.DataFrame | None,
    exposure: pl.DataFrame | None,
    samples: pl.DataFrame | None,
    **_: object,
) -> Page:
    name, *measured = metrics.columns
    diversity = [metric for metric in measured if metric in DIVERSITY]
    plotted = set(axes) <= set(measured)
    return Page.render(
        "comparison.html",
        protocol=protocol,
        summary=summary,
        method=method,
        lead=metrics[name][0],
        tiles=_tiles(metrics, axes, rival) if plotted else [],
        tradeoff=tradeoff_chart(metrics, axes, adventures) if plotted else None,
        has_adventures=adventures is not None,
        frontier=None if frontier is None else frontier_chart(frontier),
        exposure=None if exposure is None else exposure_chart(exposure),
        accuracy=metric_table(metrics.drop(diversity), differences),
        diversity=metric_table(metrics.select(name, *diversity)) if diversity else None,
        has_intervals=differences is not None and differences.height > 0,
        samples=[] if samples is None else _by_user(samples),
        glossary=[column(metric) for metric in measured if column(metric).meaning],
    )


def metric_table(metrics: pl.DataFrame, differences: pl.DataFrame | None = None) -> MetricTable:
    """A frame as the `metric_table` macro shows it. The first column names the rows."""
    intervals = {}
    for model, metric, _, low, high in [] if differences is None else differences.rows():
        sign = "▲ " if low > 0 else "▼ " if high < 0 else ""
        style = column(metric, metrics[metric]).style
        intervals[model, metric] = f"{sign}{low:+{style}} to {high:+{style}}".replace("-", "−")
    names, *columns = metrics.get_columns()

    def cell(row: int, values: pl.Series) -> Cell:
        kind, value = column(values.name, values), values[row]
        best = values.max() if kind.better > 0 else values.min()
        stands_out = bool(kind.better) and value is not None and value == best and len(values) > 1
        return Cell(kind.show(value), stands_out, intervals.get((names[row], values.name), ""))

    heads = [column(name).title for name in metrics.columns]
    return MetricTable(
        heads, [(name, [cell(at, c) for c in columns]) for at, name in enumerate(names)]
    )


def _tiles(
    metrics: pl.DataFrame, axes: tuple[str, str], rival: str | None
) -> list[tuple[str, str, str]]:
    rows = {row[metrics.columns[0]]: row for row in metrics.rows(named=True)}
    lead, tiles = metrics.row(0, named=True), []
    for metric in dict.fromkeys((axes[0], "aggregate_diversity", "long_tail_share", axes[1])):
        if metric in lead:
            kind = column(metric, metrics[metric])
            note = f"{rival}: {kind.show(rows[rival][metric])}" if rival else ""
            title = f"Accuracy ({kind.title})" if metric == axes[1] else kind.title
            tiles.append((kind.show(lead[metric]), title, note))
    return tiles


def _by_user(samples: pl.DataFrame) -> list[tuple[str, list[str], dict[str, list[Any]]]]:
    """Each user, the titles of their history, and each contender's entries."""
    users = []
    for (user,), rows in samples.group_by("user", maintain_order=True):
        lists = rows.rows_by_key("model", named=True)
        users.append((user, [entry["title"] for entry in lists.pop(None, [])], dict(lists)))
    return users
