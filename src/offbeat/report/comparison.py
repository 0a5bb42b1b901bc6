"""The report of an evaluation of lists."""

from typing import Any

import polars as pl

from offbeat.report.budgets import CHANGE, budget_points, budget_table
from offbeat.report.charts import exposure_chart, frontier_chart, steps_chart, tradeoff_chart
from offbeat.report.columns import DIVERSITY, SIGNALS, Column, column
from offbeat.report.findings import Findings
from offbeat.report.page import Page
from offbeat.report.tables import Table, metric_table

_QUESTIONS = {
    "catalog": "Lists from the whole catalogue",
    "next-item": "The very next item",
    "rated": "Ranking the items that a user rated",
}
#: More lines than this cannot be told apart in one chart.
_MOST_LINES = 5


def comparison_page(result: Findings) -> Page:
    metrics, axes, differences = _without_doubles(result), result.axes, result.differences
    name, *measured = metrics.columns
    diversity = [metric for metric in measured if metric in DIVERSITY]
    plotted, lines = set(axes) <= set(measured), _in_line_charts(result)
    return Page.render(
        "comparison.html",
        result=result,
        question=_QUESTIONS.get(result.protocol, result.protocol),
        lead=metrics[name][0],
        measure=column(axes[1]).inline,
        tiles=_tiles(metrics, axes, result.rival) if plotted else [],
        **_boosts(result, plotted),
        groups=_groups(result),
        steps=_steps(result, lines),
        signals=_signals(result.importance),
        exposure=None if result.exposure is None else exposure_chart(result.exposure, lines),
        accuracy=metric_table(metrics.drop(diversity), differences),
        diversity=metric_table(metrics.select(name, *diversity)) if diversity else None,
        has_intervals=differences is not None and differences.height > 0,
        samples=[] if result.samples is None else _by_user(result.samples),
        glossary=[column(metric) for metric in measured if column(metric).meaning],
    )


def _without_doubles(result: Findings) -> pl.DataFrame:
    """The metrics, less those that the page has elsewhere or under another name."""
    metrics = result.metrics.drop("ndcg_returning", strict=False)
    # With one item to find, recall is the hit rate, and precision is that over the list's length.
    single = result.axes[1] == "hit_rate" and "recall" in metrics.columns
    if single:
        name, accuracy = metrics.columns[0], result.axes[1]
        return metrics.select(name, accuracy, pl.exclude(name, accuracy, "precision", "recall"))
    return metrics


def _in_line_charts(result: Findings) -> list[str]:
    """The main contenders."""
    names = result.metrics.to_series().to_list()
    main = (*names[:2], result.rival, "popular") if len(names) > _MOST_LINES else names
    return [name for name in names if name in main]


def _boosts(result: Findings, plotted: bool) -> dict[str, Any]:
    tested, points, frontier = result.adventures is not None, None, None
    if result.frontier is not None:
        accuracy = result.axes[1] if tested else "ndcg"
        points = budget_points(result.frontier, result.adventures, accuracy)
        frontier = frontier_chart(points, accuracy), budget_table(points, accuracy, tested)
    path = points if tested else None
    tradeoff = tradeoff_chart(result.metrics, result.axes, path) if plotted else None
    return {"tradeoff": tradeoff, "frontier": frontier, "tested": tested}


def _tiles(
    metrics: pl.DataFrame, axes: tuple[str, str], rival: str | None
) -> list[tuple[str, str, str]]:
    rows = {row[metrics.columns[0]]: row for row in metrics.rows(named=True)}
    lead, tiles = metrics.row(0, named=True), []
    for metric in dict.fromkeys((axes[1], axes[0], "aggregate_diversity", "long_tail_share")):
        if metric in lead:
            kind = column(metric, metrics[metric])
            note = f"{rival}: {kind.show(rows[rival][metric])}" if rival else ""
            title = f"Accuracy ({kind.inline})" if metric == axes[1] else kind.title
            tiles.append((kind.show(lead[metric]), title, note))
    return tiles


def _groups(result: Findings) -> list[tuple[str, int, Table]]:
    """Each group of users, its size, and its figures."""
    if result.groups is None:
        return []
    (diversity, accuracy), tables = result.axes, []
    for (group,), rows in result.groups.group_by("group", maintain_order=True):
        differences = rows.select("model", pl.lit(accuracy), "difference", "low", "high")
        table = metric_table(rows.select("model", accuracy, diversity), differences)
        tables.append((group, rows["users"][0], table))
    return tables


def _steps(result: Findings, lines: list[str]) -> tuple[Any, Table] | None:
    if (steps := result.steps) is None:
        return None
    accuracy = result.axes[1]
    kind = column(accuracy, steps[accuracy])._replace(better=0)
    form = (
        "%Y-%m-%d" if steps["start"].dt.date().n_unique() == steps["start"].n_unique() else "%F %R"
    )
    steps = steps.with_columns(pl.col("start").dt.strftime(form))
    table = steps.select("start", "users").unique(maintain_order=True)
    kinds = {"start": Column("From (UTC)", better=0)}
    for place, name in enumerate(lines):
        table = table.with_columns(steps.filter(model=name)[accuracy].alias(str(place)))
        kinds[str(place)] = kind._replace(title=name, meaning="")
    return steps_chart(steps, accuracy, lines), metric_table(table, kinds=kinds)


def _signals(importance: pl.DataFrame | None) -> list[tuple[str, str, str, float]]:
    """Each group of signals, what it says, the loss without it, and the length of its bar."""
    losses = {} if importance is None else dict(importance.rows())
    largest, own = (
        max([*losses.values(), 1e-9]),
        "How like this user's items it is by these vectors.",
    )
    return [
        (name, SIGNALS.get(name, own), CHANGE.show(max(loss, 0.0)), max(loss, 0) / largest)
        for name, loss in losses.items()
    ]


def _by_user(samples: pl.DataFrame) -> list[tuple[str, list[str], dict[str, list[Any]]]]:
    """Each user, the titles of their history, and each contender's entries."""
    users = []
    for (user,), rows in samples.group_by("user", maintain_order=True):
        lists = rows.rows_by_key("model", named=True)
        users.append((user, [entry["title"] for entry in lists.pop(None, [])], dict(lists)))
    return users
