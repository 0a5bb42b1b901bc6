"""The forms in which a query may bring a history."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.data.histories import NO_FLOATS, NO_TIMES, Histories
from offbeat.data.ids import UNKNOWN, Id, Ids
from offbeat.data.interactions import microseconds
from offbeat.errors import InputError, LimitError
from offbeat.limits import MAX_HISTORY_LENGTH

_LATEST_SECONDS = 1e12
_PLAIN = frozenset({str, int})


class Event(NamedTuple):
    """One entry of a history.

    Args:
        item: Its id.
        rating: On the log's scale; a rating outside it counts as the nearest end.
        time: A datetime, or seconds since 1970. Without one, the event follows those before it.

    Example:
        >>> history = [offbeat.Event("t17", rating=5), offbeat.Event("t18", rating=1)]
        >>> len(offbeat.load("demo/music.offbeat").recommend(history=history))
        10
    """

    item: Id
    rating: float | None = None
    time: datetime | float | None = None


#: Oldest first: ids, `Event`s or tuples or dicts like them, a mapping of id to rating, or a table.
History = Iterable[Id | tuple[Any, ...]] | Mapping[Any, float] | pl.DataFrame


def encode_history(
    history: History, items: Ids, earlier: Histories | None, now: int
) -> tuple[Histories, list[Id]]:
    """One row that continues the one-row `earlier`, and the ids that `items` lacks.

    An event without a time comes after all that went before it, and after `now`.
    """
    entries = _entries(history)
    if len(entries) > MAX_HISTORY_LENGTH:
        raise LimitError(
            f"history has {len(entries):,} events; the limit is {MAX_HISTORY_LENGTH:,}"
        )
    ids, rating, time = entries, NO_FLOATS, NO_TIMES
    if earlier is not None or not _PLAIN.issuperset(map(type, entries)):
        events = [_event(entry) for entry in entries]
        ids, rating = (
            [event.item for event in events],
            np.array([*map(_rating, events)], np.float32),
        )
        latest = int(earlier.time.max(initial=now)) if earlier else now
        time = np.array(_times(events, latest), np.int64)
    codes = [*map(items.code, ids)]
    item, unknown = np.array(codes, np.int32), []
    if UNKNOWN in codes:
        known = item != UNKNOWN
        unknown = list(dict.fromkeys(ids[at] for at in np.flatnonzero(~known)))
        item, rating, time = item[known], rating[known[: len(rating)]], time[known[: len(time)]]
    if earlier is not None:
        size = len(earlier.item)
        item = np.append(earlier.item, item)
        rating = np.append(
            earlier.rating if len(earlier.rating) else np.full(size, np.nan, np.float32), rating
        )
        time = np.append(earlier.time if len(earlier.time) else np.arange(-size, 0), time)
    return Histories(np.array([0, len(item)]), item, rating, time), unknown


def _entries(history: Any) -> list[Any]:
    if type(history) is list:
        return history
    if isinstance(history, Mapping):
        return list(history.items())
    if hasattr(history, "columns"):
        from offbeat.io.tables.arrow import from_arrow

        table = history if isinstance(history, pl.DataFrame) else from_arrow(history)
        if "item" not in table.columns:
            raise InputError(f"a history table needs a column 'item'; it has {table.columns}")
        return table.select(
            name if name in table else pl.lit(None).alias(name) for name in Event._fields
        ).rows()
    if isinstance(history, str | bytes) or not isinstance(history, Iterable):
        raise InputError(f"history must be a list of item ids, as in [{history!r}]")
    return list(history)


def _event(entry: Any) -> Event:
    if isinstance(entry, dict):
        if "item" not in entry:
            raise InputError(f"history holds {entry!r}, which has no key 'item'")
        return Event._make(map(entry.get, Event._fields))
    if not isinstance(entry, tuple | list):
        return Event(entry)
    if not 1 <= len(entry) <= len(Event._fields):
        raise InputError(f"history holds {entry!r}, which is not (item, rating, time)")
    return Event(*entry)


def _rating(event: Event) -> float:
    try:
        rating = math.nan if event.rating is None else float(event.rating)
    except (TypeError, ValueError):
        rating = math.inf
    if abs(rating) > 1e30:
        raise InputError(f"the rating {event.rating!r} of item {event.item!r} is not a number")
    return rating


def _times(events: list[Event], latest: int) -> list[int]:
    times = []
    for event in events:
        time = event.time if event.time == event.time else None  # NaN and NaT are blank
        if time is None:
            times.append(latest + 1)
        elif isinstance(time, datetime) or (
            isinstance(time, int | float | np.number) and abs(time) < _LATEST_SECONDS
        ):
            times.append(microseconds(time))
        else:
            raise InputError(f"the time {time!r} is neither a datetime nor seconds since 1970")
        latest = max(latest, times[-1])
    return times
