"""The report of the `contexts` protocol."""

import polars as pl

from offbeat.report.charts import hover, hovering
from offbeat.report.columns import DETECTION
from offbeat.report.findings import Findings
from offbeat.report.page import COLOURS, Chart, Page, label
from offbeat.report.tables import Table, metric_table


def detectors_page(result: Findings) -> Page:
    """`metrics` has a row per detector: its name, `DETECTION`, and some again with `_near`."""
    metrics = result.metrics
    return Page.render(
        "detectors.html",
        result=result,
        bars=_bars(metrics),
        height=70 + 36 * metrics.height,
        exact=_table(metrics, ""),
        near=_table(metrics, "_near"),
        glossary=[column for name, column in DETECTION.items() if name in metrics.columns],
    )


def _table(metrics: pl.DataFrame, suffix: str) -> Table:
    kinds = {name + suffix: c for name, c in DETECTION.items() if name + suffix in metrics.columns}
    return metric_table(metrics.select("detector", *kinds), kinds=kinds)


def _bars(metrics: pl.DataFrame) -> Chart:
    kinds = {name: DETECTION[name] for name in ("average_precision", "ends_found", "flagged")}
    texts = [
        hover(row["detector"], {kind.title: kind.show(row[name]) for name, kind in kinds.items()})
        for row in metrics.rows(named=True)
    ]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": metrics["average_precision"],
        "y": [label(name) for name in metrics["detector"]],
        "texttemplate": "%{x:.3f}",
        "marker": {"color": [COLOURS[0], *[COLOURS[1]] * (metrics.height - 2), COLOURS[-1]]},
    }
    names = {"autorange": "reversed", "ticksuffix": " ", "type": "category", "fixedrange": True}
    figures = {"title": {"text": "Average precision"}, "fixedrange": True}
    return Chart([bars | hovering(texts)], {"xaxis": figures, "yaxis": names})
