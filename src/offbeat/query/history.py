"""The forms in which a query may bring a history."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.data.event_types import EventTypes
from offbeat.data.histories import Histories
from offbeat.data.ids import UNKNOWN, Id, id_text
from offbeat.data.interactions import microseconds
from offbeat.data.netting import remaining
from offbeat.errors import InputError, LimitError
from offbeat.kernels.types import Floats, Longs
from offbeat.limits import MAX_HISTORY_LENGTH
from offbeat.stored.fitted import Fitted
lazy from offbeat.io.history import read_history
lazy from offbeat.io.tables.arrow import from_arrow

_LATEST_SECONDS = 1e12
_PLAIN = frozenset({str, int})


class Event(NamedTuple):
    """One entry of a history.

    Args:
        item: Its id.
        rating: On the log's scale; a rating outside it counts as the nearest end.
        time: A datetime, or seconds since 1970. Without one, the event follows those before it.
        type: One of the log's event types, or a usual word such as `view`, `skip` or `refund`. By
            default, the log's commonest target.
        quantity: The units bought; a negative one returns so many.

    Example:
        >>> history = [offbeat.Event("t17", rating=5), offbeat.Event("t18", type="skip")]
        >>> len(offbeat.load("demo/music.offbeat").recommend(history=history))
        10
    """

    item: Id
    rating: float | None = None
    time: datetime | float | None = None
    type: str | None = None
    quantity: float | None = None


#: Oldest first: ids, `Event`s or tuples or dicts like them, a mapping of id to rating, or a table.
History = Iterable[Id | tuple[Any, ...]] | Mapping[Any, float] | pl.DataFrame


def encode_history(
    history: History, fitted: Fitted, user: int, followed_by: Iterable[Id] = ()
) -> tuple[Histories, list[Id]]:
    """One row that continues the history of `user`, if known, and the ids that the model lacks.

    An event without a time comes after all that went before it, and after the log's end.
    """
    ids = [*_entries(history, fitted.types), *followed_by]
    if len(ids) > MAX_HISTORY_LENGTH:
        raise LimitError(f"history has {len(ids):,} events; the limit is {MAX_HISTORY_LENGTH:,}")
    earlier = None if user == UNKNOWN else fitted.histories.block(user, user + 1)
    types = fitted.types
    columns: dict[str, Any] = {}
    if earlier or not _PLAIN.issuperset(map(type, ids)):
        events, now = [*map(_event, ids)], fitted.scorer.now
        ids = [event.item for event in events]
        columns["time"] = _times(events, int(earlier.time.max(initial=now)) if earlier else now)
        columns["rating"] = _numbers(events, "rating")
        if any(event.type is not None or event.quantity is not None for event in events):
            words = [*map(_word, events)]
            names = {word: types.name_for(word) for word in dict.fromkeys(words)}
            types = types.including(names.values())
            columns["type"] = np.array([types.code(names[word]) for word in words], np.uint8)
            columns["quantity"] = _numbers(events, "quantity")
    if types.logged > 1 and "type" not in columns:
        columns["type"] = np.full(len(ids), types.usual, np.uint8)
    codes = [*map(fitted.items.code, ids)]
    row = Histories(np.array([0, len(codes)]), np.array(codes, np.int32), **columns)
    unknown: list[Id] = []
    if UNKNOWN in codes:
        unknown = list(dict.fromkeys(ids[at] for at in np.flatnonzero(row.item == UNKNOWN)))
        row = row.where(row.item != UNKNOWN)
    if not len(row.item):
        return earlier or row, unknown
    if earlier:
        row = _joined(earlier, row, types.usual)
    return _netted(row, types, fitted.types) if "quantity" in columns else row, unknown


def _joined(earlier: Histories, later: Histories, usual_type: int) -> Histories:
    def column(name: str, blank: Any) -> Any:
        first, second = getattr(earlier, name), getattr(later, name)
        if len(second) and not len(first):
            first = np.full(len(earlier.item), blank, second.dtype)
        if len(first) and not len(second):
            second = np.full(len(later.item), blank, first.dtype)
        return np.concatenate([first, second])

    item = np.concatenate([earlier.item, later.item])
    time = column("time", np.arange(-len(earlier.item), 0))
    typed = (column("type", usual_type), column("quantity", np.nan)) if len(later.type) else ()
    return Histories(np.array([0, len(item)]), item, column("rating", np.nan), time, *typed)


def _netted(row: Histories, types: EventTypes, fitted: EventTypes) -> Histories:
    """The events that stand, with their `types` as the `fitted` ones."""
    owner = np.zeros(len(row.item), np.int32)
    quantity = row.quantity if len(row.quantity) else None
    left = remaining(types, owner, row.item, row.type, quantity, row.time)
    row = row if left.all() else row.where(left > 0)
    return row if types is fitted else row._replace(type=fitted.nearest(types)[row.type])


def _entries(history: Any, types: EventTypes) -> list[Any]:
    if type(history) is list:
        return _rows_of_log(history, types) if _typed_otherwise(history, types) else history
    if isinstance(history, Event):
        return [history]
    if isinstance(history, pl.LazyFrame):
        return _rows(history.collect(), types)
    if isinstance(history, Mapping):
        return list(history.items())
    if hasattr(history, "columns"):
        return _rows(history, types)
    if isinstance(history, str | bytes) or not isinstance(history, Iterable):
        raise InputError(f"history must be a list of item ids, as in [{history!r}]")
    return _entries(list(history), types)


def _typed_otherwise(entries: list[Any], types: EventTypes) -> bool:
    """Whether they are dicts with an event type under another key than `type`, such as `action`."""
    if not all(isinstance(entry, dict) and "type" not in entry for entry in entries):
        return False
    values = (value for entry in entries for key, value in entry.items() if key != "item")
    return any(map(types.knows, {value for value in values if isinstance(value, str)}))


def _rows(table: Any, types: EventTypes) -> list[Any]:
    """A table has the fields of `Event`, or else is read as a log is."""
    if not len(table):
        return []
    names = set(getattr(table, "column_names", table.columns))  # Arrow's columns are its arrays
    if "item" not in names or names - set(Event._fields):
        return _rows_of_log(table, types)
    return _tuples(table if isinstance(table, pl.DataFrame) else from_arrow(table))


def _rows_of_log(source: Any, types: EventTypes) -> list[Any]:
    return _tuples(read_history(source, types))


def _tuples(table: pl.DataFrame) -> list[Any]:
    blank = (pl.lit(None).alias(name) for name in Event._fields if name not in table.columns)
    return list(table.with_columns(blank).select(Event._fields).rows())


def _event(entry: Any) -> Event:
    if isinstance(entry, dict):
        if "item" not in entry:
            raise InputError(f"history holds {entry!r}, which has no key 'item'")
        return Event._make(map(entry.get, Event._fields))
    if not isinstance(entry, tuple | list):
        return Event(entry)
    if not 1 <= len(entry) <= len(Event._fields):
        raise InputError(f"history holds {entry!r}, which is not ({', '.join(Event._fields)})")
    return Event(*entry)


def _word(event: Event) -> str | None:
    word = id_text(event.type)
    return None if word in ("None", "", "nan", "<NA>") else word


def _numbers(events: list[Event], field: str) -> Floats:
    numbers = []
    for event in events:
        value = getattr(event, field)
        try:
            numbers.append(math.nan if value is None else float(value))
        except TypeError, ValueError:
            numbers.append(math.inf)
        if abs(numbers[-1]) > 1e30:
            raise InputError(f"the {field} {value!r} of item {event.item!r} is not a number")
    return np.array(numbers, np.float32)


def _times(events: list[Event], latest: int) -> Longs:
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
    return np.array(times, np.int64)
