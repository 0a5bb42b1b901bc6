"""From what DANCE found in a log to its timeline page."""

from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from offbeat.dance import Dance
from offbeat.dance.recurring import recurring_of
from offbeat.dance.results import Detection
from offbeat.data.interactions import MINUTE
from offbeat.report.page import Page
from offbeat.report.timeline import most_active, timeline_page


def timeline(dance: Dance, events: Any, items: Any = None) -> Page:
    """Draw a zoomable timeline of the contexts in a log.

    Args:
        dance: A fitted `Dance`.
        events, items: As in `Dance.detect`.

    Returns:
        A page. A notebook shows it, and `save(path)` writes one file that opens offline.

    Example:
        >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
        >>> plays = offbeat.read("demo/plays.csv")
        >>> offbeat.timeline(dance, plays.take(plays.user == 0)).save("timeline.html")
    """
    return timeline_of(dance, dance.follow(events, items, explain=True))


def timeline_of(dance: Dance, found: Detection) -> Page:
    """The same, from a scan that was made with `explain`."""
    catalog, log = found.catalog, found.log
    starts = log.session_starts(found.events, round(dance.settings.gap_minutes * MINUTE))
    events = found.explained.with_columns(
        found.times(),
        sequence=log.owners(),
        code=found.track.item,
        session_start=np.zeros(len(log.item), np.bool_) if starts is None else starts,
    )
    attributes = pl.DataFrame(
        [
            (name, catalog.kinds.get(name, "usage"), weight)
            for name, weight in dance.weights.items()
        ],
        ["name", "kind", "weight"],
        orient="row",
    )
    shown, groups, recurring = most_active(events), [], []
    sequences = shown["sequence"].unique(maintain_order=True).to_numpy()
    for recurrence, rows in recurring_of(dance, found, sequences, ZoneInfo("UTC")):
        groups.append(recurrence.of_events)
        recurring.append([row._asdict() for row in rows])
    shown = shown.with_columns(recurring=np.concatenate(groups)[-shown.height :])
    method = dance.method(found.events)
    page = timeline_page(
        events, shown, recurring, attributes, catalog.attributes, catalog.titles, method
    )
    return replace(page, file_mode=found.events.file_mode)
