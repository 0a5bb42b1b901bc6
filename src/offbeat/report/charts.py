"""The charts of a comparison. Shapes, dashes and labels carry what the colours do."""

from typing import Any

import numpy as np
import polars as pl

from offbeat.kernels.types import Doubles
from offbeat.report.budgets import CHANGE, percent
from offbeat.report.columns import column
from offbeat.report.labels import label_sides
from offbeat.report.page import COLOURS, Chart, label

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross", "pentagon")
#: The least width of a chart in pixels, and the plot's width that labels are then placed for.
_WIDTHS = {0: 240, 560: 540, 900: 850}


def marker(place: int, size: int = 11) -> dict[str, Any]:
    """The look of the contender at `place` in a chart."""
    others = COLOURS[1:]
    return {
        "symbol": _SYMBOLS[(place - 1) % len(_SYMBOLS)] if place else "star",
        "color": others[(place - 1) % len(others)] if place else COLOURS[0],
        "size": size * (1 if place else 1.6),
    }


def titled(text: str, **axis: Any) -> dict[str, Any]:
    return {"title": {"text": label(text), "standoff": 10}, **axis}


def hover(title: str, lines: dict[str, str]) -> str:
    return "<br>".join(
        [f"<b>{label(title)}</b>", *(f"{key}: {each}" for key, each in lines.items())]
    )


def tradeoff_chart(
    metrics: pl.DataFrame, axes: tuple[str, str], budgets: pl.DataFrame | None
) -> Chart:
    """Accuracy against diversity: a point for each contender, and the first's `budgets`."""
    names, points = metrics.to_series().to_list(), metrics.select(axes).to_numpy()
    path = points[:0] if budgets is None else budgets.select(axes).to_numpy()
    kinds = {metric: column(metric, metrics[metric]) for metric in axes}

    def about(title: str, row: dict[str, Any]) -> str:
        return hover(title, {kind.title: kind.show(row[name]) for name, kind in kinds.items()})

    traces: list[dict[str, Any]] = []
    if budgets is not None:
        # The other two are contenders, whose own hovers must not be hidden.
        others = budgets.filter(~pl.col("chosen"), pl.col("adventure") > 0)
        titles = [f"{names[0]} at a budget of {percent(each)}" for each in others["budget"]]
        line = {"color": COLOURS[0], "dash": "dot", "width": 1.5}
        traces += [
            {
                "x": path[:, 0].tolist(),
                "y": path[:, 1].tolist(),
                "mode": "lines",
                "line": line,
                "hoverinfo": "skip",
            },
            {
                "x": others[axes[0]],
                "y": others[axes[1]],
                "mode": "markers",
                "marker": {"size": 5, "color": COLOURS[0]},
                **hovering(list(map(about, titles, others.rows(named=True), strict=False))),
            },
        ]
    ranges, contenders = _ranges(np.vstack([points, path])), []
    for place, labelled in enumerate(_labelled(names, points, path, ranges, 0, 400)):
        text = about(names[place], metrics.row(place, named=True))
        contenders.append(labelled | {"marker": marker(place)} | hovering([text]))
    layout = {
        "xaxis": titled(f"{kinds[axes[0]].title} →", range=ranges[0], tickformat=",", nticks=6),
        "yaxis": titled(f"Accuracy ({kinds[axes[1]].inline}) →", range=ranges[1]),
        "showlegend": False,
    }
    return Chart(traces + contenders[::-1], layout)  # the first is drawn on top


def frontier_chart(budgets: pl.DataFrame, accuracy: str) -> Chart:
    """What each budget buys and costs. `budgets` come from `budget_points`."""
    points = budgets.select("coverage", pl.col("change").fill_null(0)).to_numpy()
    names = [percent(each) for each in budgets["budget"]]
    # The axis reaches a few percent at least, so that noise does not look like a slope.
    ranges = _ranges(np.vstack([points, [points[0, 0], -0.03], [points[0, 0], 0.005]]))
    chosen, title = budgets["chosen"].arg_true()[0], f"Change in {column(accuracy).inline}"
    line = {"color": COLOURS[0], "dash": "dot", "width": 1.5}
    traces = [
        {
            "x": points[:, 0].tolist(),
            "y": points[:, 1].tolist(),
            "mode": "lines",
            "line": line,
            "hoverinfo": "skip",
        }
    ]
    texts = [*names[:chosen], f"budget {names[chosen]}", *names[chosen + 1 :]]
    for place, labelled in enumerate(_labelled(texts, points, points, ranges, chosen, 250)):
        row = budgets.row(place, named=True)
        lines = {
            column(name).title: f"{row[name]:,}" for name in ("coverage", "aggregate_diversity")
        }
        text = hover(
            f"--accuracy-budget {names[place]}", lines | {title: CHANGE.signed(points[place, 1])}
        )
        look = marker(0) if place == chosen else {"size": 7, "color": COLOURS[0]}
        traces.append(labelled | {"marker": look} | hovering([text]))
    layout = {
        "xaxis": titled("Items shown →", range=ranges[0], tickformat=",", nticks=5),
        "yaxis": titled(title, range=ranges[1], tickformat=".2~%"),
        "showlegend": False,
    }
    return Chart(traces, layout)


def steps_chart(steps: pl.DataFrame, accuracy: str, names: list[str]) -> Chart:
    """Accuracy at each refit, for some contenders. A step with few users would set the scale."""
    kind, traces = column(accuracy, steps[accuracy]), []
    for place, name in enumerate(names):
        rows = steps.filter(pl.col("users") >= pl.col("users").median() / 10, model=name)
        texts = [
            hover(name, {"From": start, "Users": f"{users:,}", kind.title: kind.show(value)})
            for start, users, value in rows["start", "users", accuracy].rows()
        ]
        traces.append(
            {"x": rows["start"], "y": rows[accuracy]} | _line(name, place) | hovering(texts)
        )
    return Chart(traces, {"yaxis": titled(f"Accuracy ({kind.inline})", rangemode="tozero")})


def exposure_chart(exposure: pl.DataFrame, names: list[str]) -> Chart:
    """The share of slots that the most popular items take. The rows without a model are demand."""
    traces = []
    for (name,), curve in exposure.group_by("model", maintain_order=True):
        if name is None:
            name, line = "what users went on to like", {"color": "black", "dash": "dash"}
            look: dict[str, Any] = {"name": name, "mode": "lines", "line": line}
        elif name in names:
            look = _line(name, names.index(name))
            look["marker"]["maxdisplayed"] = 7
        else:
            continue
        texts = [
            hover(name, {f"The top {items:.1%} of items": f"{slots:.0%}"})
            for items, slots in curve["items", "slots"].rows()
        ]
        traces.append({"x": curve["items"], "y": curve["slots"]} | look | hovering(texts))
    ticks = {"tickvals": [0.001, 0.01, 0.1, 1], "ticktext": ["0.1%", "1%", "10%", "all"]}
    layout = {
        "xaxis": titled("Items, most popular first", type="log", range=[-3, 0], **ticks),
        "yaxis": titled("Share of all slots", tickformat=".0%", range=[0, 1.02]),
    }
    return Chart(traces, layout)


def hovering(texts: list[str]) -> dict[str, Any]:
    return {"hovertext": texts, "hoverinfo": "text", "cliponaxis": False}


def _line(name: str, place: int) -> dict[str, Any]:
    look = marker(place, 8)
    line = {"color": look["color"], "width": 1.5 if place else 3}
    return {"name": label(name), "mode": "lines+markers", "marker": look, "line": line}


def _ranges(points: Doubles) -> list[list[float]]:
    """For both axes, with a margin around `points`."""
    low, high = points.min(axis=0), points.max(axis=0)
    span = np.where(high > low, high - low, np.maximum(high, 0.01))
    ranges: list[list[float]] = np.column_stack([low - 0.1 * span, high + 0.1 * span]).tolist()
    return ranges


def _labelled(
    names: list[str],
    points: Doubles,
    path: Doubles,
    ranges: list[list[float]],
    bold: int,
    height: int,
) -> list[dict[str, Any]]:
    """A trace for each point, with its name on a free side at each width of the page."""
    low, high = np.transpose(ranges)
    scaled = (points - low) / (high - low), (path - low) / (high - low)
    sides = {least: label_sides(names, *scaled, width, height) for least, width in _WIDTHS.items()}
    return [
        {
            "x": [x],
            "y": [y],
            "mode": "markers+text",
            "text": [f"<b>{label(name)}</b>" if place == bold else label(name)],
            "meta": {"sides": [(least, each[place]) for least, each in sides.items()]},
        }
        for place, (name, (x, y)) in enumerate(zip(names, points.tolist(), strict=True))
    ]
