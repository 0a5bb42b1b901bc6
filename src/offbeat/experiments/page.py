"""The page of an experiment's results: a report by itself, or kept fresh by the server."""

import math
import re
from base64 import b64encode
from collections.abc import Callable
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from offbeat.experiments.inference import Interval
from offbeat.experiments.results import Estimate, Point, Results, VariantResults
from offbeat.experiments.verdict import PHRASES, figure, signed, span
from offbeat.report.charts import hover, hovering, marker, titled
from offbeat.report.columns import Column
from offbeat.report.page import Chart, Page, label
from offbeat.report.tables import Cell, Table

_VARIANT = Column("Variant", better=0)
_PER_USER = {
    "all_targets": Column("All targets", "A user's purchases, plays or likes, recommended or not."),
    "targets": Column("Recommended targets", "The targets that count for a list."),
    "clicks": Column("Clicks", "The views, clicks and other signs of interest that count for one."),
    "lists": Column("Lists", "The lists that a user was given."),
}
_REACH = {
    "items_shown": Column("Items shown", "The different items in a variant's lists."),
    "items_taken": Column("Items taken", "The different items among its recommended targets."),
    "long_tail_shown": Column(
        "Long tail shown", "The share of slots outside the served model's top fifth.", ".1%"
    ),
    "long_tail_taken": Column("Long tail taken", "The same, of the recommended targets.", ".1%"),
    "fallback_share": Column(
        "Fallbacks", "The share of slots that best-sellers only filled.", ".1%", -1
    ),
    "unknown_item_share": Column(
        "Unknown items", "The share of events on an item that the model lacks.", ".1%", -1
    ),
}


def report(results: Results, file_mode: int) -> Page:
    return Page(
        Page.render("experiment.html", name=results.name, body=body(results)).html, file_mode
    )


def live_page() -> Page:
    """It holds no results. It asks the server for `body`, with the key."""
    return Page.render("experiment.html", name=None, body=None)


def policy(page: Page) -> str:
    """A Content-Security-Policy that lets the page run its own scripts, and no others."""
    scripts = re.findall(r"<script>(.*?)</script>", page.html, re.DOTALL)
    digests = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return f"default-src 'self'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:"


def body(results: Results) -> str:
    metrics = sorted(_PER_USER, key=lambda metric: metric != results.metric)
    per_user = Table(
        [_VARIANT, Column("Users"), *(_PER_USER[metric] for metric in metrics)],
        [
            [*_named(each), Cell(f"{each.users:,}", each.users)]
            + [_per_user(getattr(each, metric), at > 0) for metric in metrics]
            for at, each in enumerate(results.variants)
        ],
    )
    reach = Table(
        [_VARIANT, *_REACH.values()],
        [
            _named(each)
            + [Cell(kind.show(v := getattr(each, name)), v) for name, kind in _REACH.items()]
            for each in results.variants
        ],
    )
    return Page.render(
        "experiment_body.html",
        results=results,
        phrase=PHRASES[results.metric],
        as_of=datetime.now(UTC),
        per_user=per_user,
        reach=reach,
        unequal=len({round(each.share, 3) for each in results.variants}) > 1,
        progress=_progress(results),
        fallbacks=_shares(results, "fallback_share"),
        unknown=_shares(results, "unknown_item_share"),
        glossary=[*_PER_USER.values(), *_REACH.values()],
    ).html


def _named(variant: VariantResults) -> list[Cell]:
    return [Cell(variant.variant, variant.variant)]


def _per_user(estimate: Estimate, compared: bool) -> Cell:
    return Cell(figure(estimate.per_user), estimate.per_user, interval=_range(estimate, compared))


def _range(estimate: Estimate, compared: bool) -> str:
    """Of the lift if it is `compared`, and else of the mean."""
    if not compared:
        return "" if estimate.low is None else f"{figure(estimate.low)} to {figure(estimate.high)}"
    low, high = estimate.lift_low, estimate.lift_high
    mark = "▲ " if (low or 0) > 0 else "▼ " if (high or 0) < 0 else ""
    return mark + span(Interval(low, high))


def _progress(results: Results) -> Chart:
    """Each variant's lift over the control, or one variant's own mean, within its interval."""
    compared = len(results.variants) > 1
    fields = ("lift", "lift_low", "lift_high") if compared else ("per_user", "low", "high")
    show: Callable[[Any], str] = signed if compared else figure
    bands, lines, latest = [], [], [0.0]
    for place, variant in list(enumerate(results.variants))[compared:]:
        points = [
            p for p in _points(results, variant) if getattr(p.estimate, fields[0]) is not None
        ]
        values, lows, highs = ([getattr(p.estimate, name) for p in points] for name in fields)
        texts = [
            hover(
                variant.variant,
                {
                    _when(results, point): show(value),
                    "Interval": _range(point.estimate, compared) or "too early to say",
                    "Users": f"{point.users:,}",
                },
            )
            for point, value in zip(points, values, strict=True)
        ]
        lines.append(_line(variant, place, points, values) | hovering(texts) | {"cliponaxis": True})
        bounded = [at for at, low in enumerate(lows) if low is not None]
        tops = [1e3 if highs[at] is None else highs[at] for at in bounded]
        outline = {
            "x": [points[at].time for at in bounded + bounded[::-1]],
            "y": tops + [lows[at] for at in reversed(bounded)],
        }
        colour = marker(place)["color"]
        look = {"fill": "toself", "fillcolor": colour, "opacity": 0.15, "mode": "lines"}
        line = {"color": colour, "width": 1 if len(bounded) > 1 else 12}
        bands.append(outline | look | {"line": line, "hoverinfo": "skip", "showlegend": False})
        # A lift's upper bound can be thousands of percent while users are few.
        ceiling = 1 + 2 * max([0, *values[-1:]]) if compared else math.inf
        ends = (*values[-1:], *lows[-1:], *highs[-1:])
        latest += [min(each, ceiling) for each in ends if each is not None]
    phrase = PHRASES[results.metric]
    if compared:
        low, high = min(latest), max(latest)
        margin = max(high - low, 0.1) * 0.4
        # The first intervals are so wide that they would flatten the rest of the chart.
        limits = [max(low - margin, -1), high + margin]
        axis = titled(f"Lift over {results.variants[0].variant}", tickformat="+.0%", range=limits)
        axis |= {"zeroline": True, "zerolinewidth": 2, "zerolinecolor": "#625d54"}
    else:
        axis = titled(phrase.capitalize(), range=[0, 1.5 * max(latest) or 1])
    return Chart(bands + lines, _layout(results, axis))


def _shares(results: Results, name: str) -> Chart:
    kind, traces, highest = _REACH[name], [], 0.1
    for place, variant in enumerate(results.variants):
        points = [each for each in _points(results, variant) if getattr(each, name) is not None]
        values = [getattr(point, name) for point in points]
        texts = [
            hover(variant.variant, {_when(results, point): kind.show(value)})
            for point, value in zip(points, values, strict=True)
        ]
        traces.append(_line(variant, place, points, values) | hovering(texts))
        highest = max([highest, *values])
    axis = {"tickformat": ".0%", "range": [0, 1.1 * highest], "nticks": 5}
    return Chart(traces, _layout(results, axis))


def _points(results: Results, variant: VariantResults) -> list[Point]:
    return [point for point in results.timeline if point.variant == variant.variant]


def _line(
    variant: VariantResults, place: int, points: list[Point], values: list[float]
) -> dict[str, Any]:
    look = marker(place, 7 if place else 6) | {"maxdisplayed": 31}
    return {
        "x": [point.time for point in points],
        "y": values,
        "name": label(variant.variant),
        "mode": "lines+markers",
        "marker": look,
        "line": {"color": look["color"], "width": 2},
    }


def _layout(results: Results, axis: dict[str, Any]) -> dict[str, Any]:
    step = 3600 if results.period == "hour" else 86_400
    times = [point.time.timestamp() for point in results.timeline] or [0]
    # Three periods at the least, or a single point would get an axis of milliseconds.
    ends = times[0] - step / 2, max(times[-1] + step / 2, times[0] + 2.5 * step)
    limits = [datetime.fromtimestamp(end, UTC) for end in ends]
    ticks = "%H:%M<br>%-d %b" if results.period == "hour" else "%-d %b"
    time = {"type": "date", "range": limits, "tickformat": ticks, "nticks": 5, "tickangle": 0}
    return {"xaxis": time, "yaxis": axis, "showlegend": True}


def _when(results: Results, point: Point) -> str:
    return f"{point.time.day} {point.time:{'%b, %H:00' if results.period == 'hour' else '%b'}}"
