"""The recurring contexts of every user of a log."""

from collections.abc import Iterator, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from offbeat.dance.dance import Dance
from offbeat.dance.recurring.grouper import Grouper, Recurrence, Recurring
from offbeat.dance.recurring.when import zone_named
from offbeat.dance.results import Detection
from offbeat.data.histories import NO_TIMES
from offbeat.data.ids import Ids
from offbeat.kernels.types import Longs
from offbeat.parallel import progress

_COLUMNS = {"recurring": pl.Int32, "name": pl.String, "share": pl.Float64, "when": pl.String}
_COLUMNS |= {"contexts": pl.Int32, "events": pl.Int32}


def recurring(
    dance: Dance, events: Any, items: Any = None, *, time_zone: str = "UTC"
) -> pl.DataFrame:
    """Group each user's contexts into the few that come back.

    Args:
        dance: A fitted `Dance`.
        events, items: As in `Dance.detect`.
        time_zone: In which days and hours are told, as in `Europe/Paris`.

    Returns:
        A row for each user and recurring context, the largest first: its number, its name, its
        share of the user's events, when it happens, and its contexts and events in all.

    Example:
        >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
        >>> plays = offbeat.read("demo/plays.csv")
        >>> offbeat.recurring(dance, plays.take(plays.user == 0)).columns
        ['user', 'recurring', 'name', 'share', 'when', 'contexts', 'events']
    """
    zone, found = zone_named(time_zone), dance.follow(events, items)
    users = found.events.users.labels
    # One context cannot recur.
    several = np.flatnonzero(np.bincount(found.log.owners(), found.opens)[: len(users)] > 1)
    rows = [each for _, each in recurring_of(dance, found, several, zone)]
    user = users.gather(np.repeat(several, np.fromiter(map(len, rows), np.int64)))
    return recurring_frame(rows).insert_column(0, user.alias("user"))


def recurring_of(
    dance: Dance, found: Detection, sequences: Longs, zone: ZoneInfo
) -> Iterator[tuple[Recurrence, list[Recurring]]]:
    """For some of the sequences of a scan."""
    log, catalog, item = found.log, found.catalog, found.track.item
    if item.max() >= len(catalog):  # items that neither the fit nor a catalogue knew
        unseen, first = np.unique(item[item >= len(catalog)], return_index=True)
        item = np.where(item < len(catalog), item, len(catalog) + unseen.searchsorted(item))
        labels = found.events.items.decode(log.item[item >= len(catalog)][first])
        both = (each.cast(pl.String) for each in (catalog.ids.labels, labels))
        catalog = catalog.aligned(Ids(pl.concat(both)))
    grouper, context = Grouper(dance, catalog.ids, catalog), np.cumsum(found.opens)
    time = NO_TIMES if found.events.time is None else found.events.time[log.row]
    with progress("Grouping contexts", len(sequences)) as advance:
        for sequence in sequences.tolist():
            own = slice(log.offsets[sequence], log.offsets[sequence + 1])
            groups = grouper.group(item[own].astype(np.int32), context[own])
            yield groups, grouper.describe(groups, time[own], zone)
            advance()


def recurring_frame(histories: Sequence[Sequence[Recurring]]) -> pl.DataFrame:
    """The rows of one history after those of another, each history's numbered from 0."""
    rows = [(number, *row) for each in histories for number, row in enumerate(each)]
    return pl.DataFrame(rows, _COLUMNS, orient="row")
