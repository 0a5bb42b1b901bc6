"""The charts of a comparison. Shapes, dashes and labels carry what the colours do."""

from typing import Any

import numpy as np
import polars as pl

from offbeat.report.columns import column
from offbeat.report.labels import label_sides
from offbeat.report.page import COLOURS, Chart, label

_SYMBOLS = ("star", "circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross")


def marker(place: int, size: int = 11) -> dict[str, Any]:
    """The look of the contender at `place`, the same in every chart."""
    others = COLOURS[1:]
    return {
        "symbol": _SYMBOLS[place % len(_SYMBOLS)],
        "color": others[(place - 1) % len(others)] if place else COLOURS[0],
        "size": size * (1 if place else 1.6),
    }


def titled(text: str, **axis: Any) -> dict[str, Any]:
    return {"title": {"text": label(text), "standoff": 10}, **axis}


def tradeoff_chart(
    metrics: pl.DataFrame, axes: tuple[str, str], adventures: pl.DataFrame | None
) -> Chart:
    """Accuracy against diversity, with a labelled point for each contender."""
    names, points = metrics.to_series().to_list(), metrics.select(axes).to_numpy()
    path = points[:0] if adventures is None else adventures.select(axes).to_numpy()
    low, high = np.vstack([points, path]).min(axis=0), np.vstack([points, path]).max(axis=0)
    span = np.where(high > low, high - low, np.maximum(high, 1e-3))
    low, high = low - 0.1 * span, high + 0.1 * span
    scaled = (points - low) / (high - low), (path - low) / (high - low)
    wide, narrow = (label_sides(names, *scaled, width) for width in (900, 270))
    hover = f"{column(axes[0]).title} %{{x:,}}<br>{column(axes[1]).title} %{{y:.4f}}"
    traces: list[dict[str, Any]] = [
        {
            "x": path[:, 0].tolist(),
            "y": path[:, 1].tolist(),
            "name": "other strengths of boost",
            "mode": "lines+markers",
            "line": {"color": COLOURS[0], "dash": "dot", "width": 1.5},
            "marker": {"size": 5},
            "hovertemplate": hover,
        }
    ]
    for place, (name, (x, y)) in enumerate(zip(names, points.tolist(), strict=True)):
        traces.append(
            {
                "x": [x],
                "y": [y],
                "name": label(name),
                "text": [label(name) if place else f"<b>{label(name)}</b>"],
                "textposition": wide[place],
                "meta": {"narrow": {"textposition": narrow[place], "textfont": {"size": 11}}},
                "mode": "markers+text",
                "marker": marker(place),
                "cliponaxis": False,
                "hovertemplate": hover,
            }
        )
    ranges = np.column_stack([low, high]).tolist()
    layout = {
        "xaxis": titled(f"{column(axes[0]).title} →", range=ranges[0], tickformat=",", nticks=6),
        "yaxis": titled(f"Accuracy ({column(axes[1]).title}) →", range=ranges[1]),
        "showlegend": False,
    }
    return Chart(traces, layout)


def frontier_chart(frontier: pl.DataFrame) -> Chart:
    """What each strength of boost bought on the validation data, and which one was chosen."""
    unboosted = frontier.sort("strength")["ndcg"][0] or 1
    frontier = frontier.sort("strength").with_columns(change=pl.col("ndcg") / unboosted - 1)
    traces = [
        {
            "x": rows["coverage"],
            "y": rows["change"],
            "customdata": rows.select("strength", "aggregate_diversity").rows(),
            "hovertemplate": "Strength %{customdata[0]:.3g}<br>%{x:,} items shown, "
            "%{customdata[1]:,} with a hit<br>nDCG %{y:+.1%}<extra></extra>",
            "cliponaxis": False,
            **look,
        }
        for rows, look in (
            (frontier, {"mode": "lines+markers", "line": {"color": COLOURS[-1], "width": 1.5}}),
            (
                frontier.filter("chosen"),
                {
                    "mode": "markers+text",
                    "marker": marker(0),
                    "text": "<b>chosen</b>",
                    "textposition": "top right",
                },
            ),
        )
    ]
    layout = {
        "xaxis": titled("Items shown →", tickformat=",", nticks=5),
        "yaxis": titled("nDCG against no boosts", tickformat=".1~%"),
        "showlegend": False,
        "margin": {"t": 30},
    }
    return Chart(traces, layout)


def exposure_chart(exposure: pl.DataFrame) -> Chart:
    """The share of slots that the most popular items take. The rows without a model are demand."""
    traces = []
    for place, ((name,), curve) in enumerate(exposure.group_by("model", maintain_order=True)):
        look = marker(place, 8) | {"maxdisplayed": 7}
        line = {"color": look["color"], "width": 1.5 if place else 3.5}
        traces.append(
            {
                "x": curve["items"],
                "y": curve["slots"],
                "name": label(name) if name else "what users went on to like",
                "mode": "lines+markers" if name else "lines",
                "marker": look,
                "line": line if name else {"color": "black", "dash": "dash", "width": 2},
                "cliponaxis": False,
                "hovertemplate": "The top %{x:.1%} of items take %{y:.0%}",
            }
        )
    ticks = {"tickvals": [0.001, 0.01, 0.1, 1], "ticktext": ["0.1%", "1%", "10%", "all"]}
    layout = {
        "xaxis": titled("Items, most popular first", type="log", range=[-3, 0], **ticks),
        "yaxis": titled("Share of all slots", tickformat=".0%", range=[0, 1.02]),
    }
    return Chart(traces, layout)
