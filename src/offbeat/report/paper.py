"""The report of a reproduction: the UC-BCF paper's Figures 1 to 4."""

import polars as pl

from offbeat.report.charts import marker, titled
from offbeat.report.columns import column
from offbeat.report.comparison import table
from offbeat.report.page import COLOURS, Chart, Page, label

_FIGURES = {"aggregate_diversity": "Aggregate diversity", "precision": "Precision", "epc": "EPC"}
_DASHES = ("dash", "dot", "dashdot", "longdash")


def paper_page(
    summary: tuple[str, ...], grid: pl.DataFrame, reranked: pl.DataFrame, method: tuple[str, ...]
) -> Page:
    """`grid` holds one list length. Its rows without a vector size are the baselines."""
    figures = {
        f"{title} in the top 10": _by_size(grid, metric) for metric, title in _FIGURES.items()
    }
    figures["Aggregate diversity after re-ranking"] = _after_reranking(reranked)
    return Page.render(
        "paper.html",
        summary=summary,
        figures=figures,
        grid=table(grid.drop("n")),
        method=method,
        glossary=[column(metric) for metric in (*_FIGURES, "rmse")],
    )


def _by_size(grid: pl.DataFrame, metric: str) -> Chart:
    sizes = grid["vector_size"].drop_nulls().unique().sort()
    traces = []
    for place, ((name,), rows) in enumerate(grid.group_by("model", maintain_order=True)):
        if rows["vector_size"].has_nulls():
            line = {"color": COLOURS[-1], "dash": _DASHES[place % len(_DASHES)], "width": 1.5}
            look = {"name": label(name), "mode": "lines", "line": line}
            traces.append({"x": sizes, "y": [rows[metric].item()] * len(sizes), **look})
        else:
            look = {"name": f"UC-BCF {label(name)}", "marker": marker(place, 7)}
            traces.append({"x": sizes, "y": rows[metric], "mode": "lines+markers", **look})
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
