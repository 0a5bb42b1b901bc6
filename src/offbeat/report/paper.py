"""The report of a reproduction: the UC-BCF paper's Figures 1 to 4."""

from typing import Any

import polars as pl

from offbeat.report.charts import hover, hovering, marker, titled
from offbeat.report.columns import Column, column
from offbeat.report.findings import Findings
from offbeat.report.page import COLOURS, Chart, Page, label
from offbeat.report.tables import metric_table

_FIGURES = {
    "aggregate_diversity": "Higher means that more of the catalogue reaches users who like it.",
    "precision": "The share of the listed items that their users rated highly.",
    "epc": "Higher means that the hits are less well known.",
}
_VECTOR_SIZE = Column(
    "Vector size", "How many co-occurrences UC-BCF keeps to describe an item.", better=0
)


def paper_page(result: Findings, grid: pl.DataFrame, reranked: pl.DataFrame) -> Page:
    """`grid` holds one list length. Its rows without a vector size are the baselines."""
    measures = grid.drop_nulls("vector_size")["model"].unique()
    names = {name: f"UC-BCF, {name}" for name in measures}
    grid, reranked = (
        each.with_columns(pl.col("model").replace(names)) for each in (grid, reranked)
    )
    return Page.render(
        "paper.html",
        result=result,
        figures=[
            (column(name).title, note, _by_size(grid, name)) for name, note in _FIGURES.items()
        ],
        reranked=_after_reranking(reranked),
        descriptions={names.get(name, name): words for name, words in result.descriptions.items()},
        n=grid["n"][0],
        grid=metric_table(grid.drop("n"), kinds={"vector_size": _VECTOR_SIZE}),
        glossary=[_VECTOR_SIZE, *(column(metric) for metric in (*_FIGURES, "rmse"))],
    )


def _by_size(grid: pl.DataFrame, metric: str) -> Chart:
    sizes, kind, traces = grid["vector_size"], column(metric), []
    for place, ((name,), rows) in enumerate(grid.group_by("model", maintain_order=True)):
        x, y, line = rows["vector_size"].to_list(), rows[metric].to_list(), {}
        texts = [
            hover(name, {_VECTOR_SIZE.title: size, kind.title: kind.show(value)})
            for size, value in zip(x, y, strict=True)
        ]
        if x == [None]:  # a baseline is a level line
            x, y, line = [sizes.min(), sizes.max()], y * 2, {"dash": "dot", "width": 1.5}
            texts = [hover(name, {kind.title: kind.show(y[0])})] * 2
        look = {"name": label(name), "mode": "lines+markers", "marker": marker(place, 8)}
        traces.append({"x": x, "y": y, "line": line} | look | hovering(texts))
    return Chart(
        traces,
        {"xaxis": titled(_VECTOR_SIZE.title), "yaxis": titled(kind.title, separatethousands=True)},
    )


def _after_reranking(reranked: pl.DataFrame) -> Chart:
    kinds = {name: column(name) for name in ("aggregate_diversity", "precision")}
    texts = [
        hover(row["model"], {kind.title: kind.show(row[name]) for name, kind in kinds.items()})
        for row in reranked.rows(named=True)
    ]
    bars: dict[str, Any] = {
        "type": "bar",
        "orientation": "h",
        "y": [label(name) for name in reranked["model"]],
        "x": reranked["aggregate_diversity"],
        "customdata": reranked["precision"],
        "texttemplate": "%{x:,}<br>precision %{customdata:.3f}",
        "textangle": 0,
        "marker": {"color": [COLOURS[0]] + [COLOURS[-1]] * (reranked.height - 1)},
    }
    names = {"autorange": "reversed", "ticksuffix": " "}
    figures = titled(kinds["aggregate_diversity"].title, tickformat=",")
    return Chart([bars | hovering(texts)], {"xaxis": figures, "yaxis": names})
