"""The report of the `contexts` protocol."""

import polars as pl

from offbeat.report.columns import Column
from offbeat.report.comparison import Cell, MetricTable
from offbeat.report.page import COLOURS, Chart, Page, label

_COLUMNS = {
    "average_precision": Column(
        "Average precision",
        "The mean precision at each session start, as the threshold falls. It needs no threshold, "
        "and chance gives the share of events that start a session.",
    ),
    "precision": Column("Precision", "The share of flags that start a session.", ".1%"),
    "ends_found": Column("Ends found", "The share of session starts that are flagged.", ".1%", 0),
    "f1": Column("F1", "The harmonic mean of precision and ends found."),
    "flagged": Column("Flagged", "The share of events that are flagged.", ".1%", 0),
    "peaks": Column("Peaks", "The number of flags.", better=0),
    "skips_found": Column("Skips found", "The share of skipped items that are flagged.", ".1%", 0),
}


def detectors_page(
    summary: tuple[str, ...], metrics: pl.DataFrame, method: tuple[str, ...]
) -> Page:
    """`metrics` has a row per detector: its name, `_COLUMNS`, and some again with `_near`."""
    return Page.render(
        "detectors.html",
        summary=summary,
        method=method,
        bars=_bars(metrics),
        height=70 + 36 * metrics.height,
        exact=_table(metrics, ""),
        near=_table(metrics, "_near"),
        glossary=[column for name, column in _COLUMNS.items() if name in metrics.columns],
    )


def _table(metrics: pl.DataFrame, suffix: str) -> MetricTable:
    shown = {name + suffix: c for name, c in _COLUMNS.items() if name + suffix in metrics.columns}

    def cell(name: str, value: float) -> Cell:
        best = bool(shown[name].better) and value == metrics[name].max()
        return Cell(shown[name].show(value), best, "")

    rows = [(row["detector"], [cell(n, row[n]) for n in shown]) for row in metrics.rows(named=True)]
    return MetricTable(["Detector", *(column.title for column in shown.values())], rows)


def _bars(metrics: pl.DataFrame) -> Chart:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": metrics["average_precision"],
        "y": [label(name) for name in metrics["detector"]],
        "texttemplate": "%{x:.3f}",
        "hoverinfo": "skip",
        "marker": {"color": [COLOURS[0], *[COLOURS[1]] * (metrics.height - 2), COLOURS[-1]]},
    }
    names = {"autorange": "reversed", "ticksuffix": " ", "type": "category", "fixedrange": True}
    figures = {"title": {"text": "Average precision"}, "fixedrange": True}
    return Chart([bars], {"xaxis": figures, "yaxis": names})
