"""The report of a reproduction: the UC-BCF paper's Figures 1 to 4."""

import polars as pl

from offbeat.report.charts import marker, titled
from offbeat.report.columns import column
from offbeat.report.comparison import metric_table
from offbeat.report.page import COLOURS, Chart, Page, label

_FIGURES = {"aggregate_diversity": "Aggregate diversity", "precision": "Precision", "epc": "EPC"}


def paper_page(
    summary: tuple[str, ...], grid: pl.DataFrame, reranked: pl.DataFrame, method: tuple[str, ...]
) -> Page:
    """`grid` holds one list length. Its rows without a vector size are the baselines."""
    figures = {title: _by_size(grid, metric) for metric, title in _FIGURES.items()}
    figures["After re-ranking"] = _after_reranking(reranked)
    return Page.render(
        "paper.html",
        summary=summary,
        figures=figures,
        grid=metric_table(grid.drop("n")),
        method=method,
        glossary=[column(metric) for metric in (*_FIGURES, "rmse")],
    )


def _by_size(grid: pl.DataFrame, metric: str) -> Chart:
    sizes, traces = grid["vector_size"], []
    for place, ((name,), rows) in enumerate(grid.group_by("model", maintain_order=True)):
        trace = {"name": f"UC-BCF {label(name)}", "x": rows["vector_size"], "y": rows[metric]}
        if rows["vector_size"].has_nulls():  # a baseline is a level line
            trace = {
                "name": label(name),
                "x": [sizes.min(), sizes.max()],
                "y": [rows[metric][0]] * 2,
            }
            trace["line"] = {"dash": "dot", "width": 1.5}
        traces.append(trace | {"mode": "lines+markers", "marker": marker(place, 8)})
    return Chart(traces, {"xaxis": titled("Vector size"), "yaxis": titled(_FIGURES[metric])})


def _after_reranking(reranked: pl.DataFrame) -> Chart:
    first, *others = map(label, reranked["model"])
    bars = {
        "type": "bar",
        "x": [f"UC-BCF {first}", *others],
        "y": reranked["aggregate_diversity"],
        "customdata": reranked["precision"],
        "texttemplate": "%{y:,}<br>at %{customdata:.3f}",
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": [COLOURS[0]] + [COLOURS[-1]] * len(others)},
    }
    return Chart([bars], {"yaxis": titled("Aggregate diversity"), "margin": {"t": 40}})
