"""A zoomable timeline of each user's contexts.

Events go into the page as packed bytes, and its script draws only as many points as fit the screen.
"""

import base64
from typing import Any

import msgspec
import numpy as np
import polars as pl

from offbeat.report.page import COLOURS, Page

_MOST_USERS, _MOST_EVENTS, _MOST_STRIPS = 200, 500_000, 24
#: A share from 0 to 1 is stored as a byte up to `_FULL`; the next value means none.
_FULL = 254


def timeline_page(
    events: pl.DataFrame,
    shown: pl.DataFrame,
    recurring: list[list[dict[str, Any]]],
    attributes: pl.DataFrame,
    values: pl.DataFrame,
    titles: pl.Series | None,
    method: tuple[str, ...],
) -> Page:
    """`events` are `Dance.detect`'s, explained, with time, sequence, session_start and code.

    `shown` are their `most_active`, with a column recurring: a place in that user's row of
    `recurring`, or -1. `attributes` has a name, a kind and a weight for each. `code` is an item's
    row in `values` and `titles`, if they have one.
    """
    changes = events.filter("change")
    moves = dict(changes["moved"].explode(empty_as_null=False).value_counts().rows())
    attributes = attributes.sort("weight", descending=True, maintain_order=True)
    data = _data(shown, attributes.head(_MOST_STRIPS), values, titles)
    return Page.render(
        "timeline.html",
        events=events.height,
        users=events["sequence"].n_unique(),
        changes=changes.height,
        pauses=changes["pause"].sum(),
        typical=events.group_by("sequence", "context").len()["len"].median(),
        shown_events=shown.height,
        shown_users=shown["sequence"].n_unique(),
        attributes=[
            (*row, moves.get(row[0], 0) / max(changes.height, 1)) for row in attributes.rows()
        ],
        method=method,
        data=_script_safe(data | {"recurring": recurring}),
    )


def most_active(events: pl.DataFrame) -> pl.DataFrame:
    """The longest sequences that fit, longest first. One that is too long keeps its end."""
    lengths = events.group_by("sequence").len().sort("len", "sequence", descending=[True, False])
    fitting = (pl.col("len").cum_sum() <= _MOST_EVENTS) | (pl.int_range(pl.len()) == 0)
    chosen = lengths.head(_MOST_USERS).filter(fitting).select("sequence")
    return chosen.join(events, on="sequence", maintain_order="left_right").tail(_MOST_EVENTS)


def _data(
    events: pl.DataFrame, attributes: pl.DataFrame, values: pl.DataFrame, titles: pl.Series | None
) -> dict[str, Any]:
    codes, first, item = np.unique(events["code"], return_index=True, return_inverse=True)

    def of_items(column: pl.Series) -> pl.Series:
        return column.gather(pl.Series(codes).set(pl.Series(codes >= len(column)), None))

    names = events["item"].gather(first).cast(pl.String)
    events = events.with_row_index("at").with_columns(first=pl.col("sequence").is_first_distinct())
    users = events.filter("first").select(pl.col("user").cast(pl.String), "at", "position")
    contexts = events.filter(pl.col("first") | pl.col("change"))
    contexts = contexts.select("at", "description", "pause", "moved", "recurring")
    minutes = events["time"].dt.epoch("s") // 60
    return {
        "colours": COLOURS,
        "users": users.to_dicts(),
        "contexts": contexts.to_dict(as_series=False),
        "titles": (names if titles is None else of_items(titles).fill_null(names)).to_list(),
        "item": _packed(item, "<i4"),
        "minute": _packed(minutes.fill_null(0), "<i4"),
        "sessionEnd": _packed(events["session_start"] & ~events["first"], "u1"),
        "diversity": _shares(events["diversity"]),
        "strips": [
            {"name": name, "diversity": _shares(events[f"diversity: {name}"])}
            | ({} if kind == "usage" else _colouring(of_items(values[name]), kind))
            for name, kind, _ in attributes.rows()
        ],
    }


def _colouring(values: pl.Series, kind: str) -> dict[str, Any]:
    """Each item's value as text, and as a shade (a number's rank) or a hue (anything else)."""
    if kind == "number":
        values = values.cast(pl.Float64).fill_nan(None)
        shade = (values.rank() - 1) / max(values.count() - 1, 1)
        figures = [None if value is None else f"{value:g}" for value in values]
        return {"texts": figures, "shade": _shares(shade)}
    texts = values.list.join(", ") if kind == "terms" else values.cast(pl.String)
    leading = values.list.first() if kind == "terms" else texts
    # Steps of the golden ratio keep even a few hues far apart.
    hue = leading.rank("dense") * 0.618034 % 1
    return {"texts": texts.to_list(), "hue": _shares(hue)}


def _shares(values: pl.Series) -> str:
    return _packed((values * _FULL).round().clip(0, _FULL).fill_null(_FULL + 1), "u1")


def _packed(values: Any, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def _script_safe(data: dict[str, Any]) -> str:
    """JSON that cannot end the script element that holds it."""
    return msgspec.json.encode(data).decode().replace("<", "\\u003c")
