"""A log of who used what, as arrays."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.catalog import Catalog
from offbeat.data.event_types import NO_TYPES, UNTYPED, EventTypes
from offbeat.data.ids import UNKNOWN, Id, Ids, mapped
from offbeat.kernels.types import Bytes, Codes, Flags, Floats, Longs
from offbeat.parallel import before_polars

GUEST = UNKNOWN
#: A blank time. It sorts before every real one.
NO_TIME = np.iinfo(np.int64).min
#: Times and durations are in microseconds; times count from 1970 in UTC.
SECOND = 1_000_000
MINUTE = 60 * SECOND
DAY = 24 * 60 * MINUTE

_COLUMNS = "user item rating time session duration skipped context type quantity".split()
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def microseconds(time: datetime | float) -> int:
    """A datetime, or seconds since 1970, as a log holds it. A time without a zone is in UTC."""
    if isinstance(time, datetime):
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MICROSECOND
    return round(float(time) * SECOND)


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Every event of a log, repeats included, as arrays. `offbeat.read` makes it.

    A column that the log lacks is None. Rows need not be sorted, but among one user's rows with
    equal or no times, the earlier row is the earlier event.

    Args:
        users, items: The distinct ids. `.values` lists them; an id's code is its position there.
        user: Each event's user code; -1 for a guest.
        item: Each event's item code.
        rating: NaN where blank.
        time: When the event began, in microseconds since 1970; the lowest int64 where blank.
        session: A code for the session or basket, never shared by users; -1 where blank.
        duration: How long the item played, in microseconds.
        skipped: Whether it was skipped.
        context: The context that DANCE found, where a fit asked for it.
        catalog: What the log's own columns say about its items.
        notes: What the reader decided or left out.
        left_out: The ids of fees and exclusions, which an items file must not bring back.
        file_mode: The most open mode for files made from this log; None if that is unknown.
        type: Each event's type, as a position in `types.names`.
        types: The `names` of the types, and their `meanings`.
        quantity: The units bought and not returned; NaN where blank.

    Example:
        >>> log = offbeat.read({"user": ["ada", "bob"], "item": ["tea", "jam"]})
        >>> log.items.values, log.item.tolist()
        (['jam', 'tea'], [1, 0])
    """

    users: Ids
    items: Ids
    user: Codes
    item: Codes
    rating: Floats | None = None
    time: Longs | None = None
    session: Codes | None = None
    duration: Longs | None = None
    skipped: Flags | None = None
    context: Codes | None = None
    catalog: Catalog | None = None
    notes: tuple[str, ...] = ()
    left_out: tuple[Id, ...] = ()
    file_mode: int | None = None
    type: Bytes | None = None
    types: EventTypes = NO_TYPES
    quantity: Floats | None = None

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, types: EventTypes | None = None) -> Interactions:
        """Take a clean table as it is. `offbeat.read` takes tables as they come.

        Args:
            frame: The columns user and item, and any of rating, time, session, duration, skipped,
                type and quantity.
            types: Those of the log that the frame is a part of; by default, the usual meanings.

        Returns:
            Its events.

        Example:
            >>> frame = offbeat.read("demo/plays.csv").to_polars()
            >>> len(offbeat.Interactions.from_frame(frame.head(100)))
            100
        """

        def column(name: str, dtype: Any, blank: Any) -> Any:
            if name not in frame.columns:
                return None
            values = frame[name]
            if values.dtype.is_temporal():
                unit = pl.Duration if values.dtype == pl.Duration else pl.Datetime
                values = values.cast(unit("us"))
            values = values.cast(dtype).fill_null(blank)
            return mapped(values, values[:0].to_numpy().dtype.type, np.asarray)  # on the pool

        users, user = Ids.factorize(frame["user"])
        items, item = Ids.factorize(frame["item"])
        kind = None
        if "type" in frame.columns:
            types, kind = _type_codes(frame["type"], types)
        return cls(
            users,
            items,
            user,
            item,
            rating=column("rating", pl.Float32, np.nan),
            time=column("time", pl.Int64, NO_TIME),
            session=_session_codes(user, frame["session"]) if "session" in frame.columns else None,
            duration=column("duration", pl.Int64, 0),
            skipped=column("skipped", pl.Boolean, False),
            type=kind,
            types=types or NO_TYPES,
            quantity=column("quantity", pl.Float32, np.nan),
        )

    def __len__(self) -> int:
        return len(self.item)

    def __repr__(self) -> str:
        counts = f"{len(self):,} events, {len(self.users):,} users, {len(self.items):,} items"
        return f"Interactions({counts}; {', '.join(self._columns())})"

    def take(self, rows: Flags | NDArray[np.integer]) -> Interactions:
        """Select events.

        Args:
            rows: A flag for each event, or the positions of some.

        Returns:
            Those events, with the same users, items and codes.

        Example:
            >>> log = offbeat.read({"user": ["ada", "bob"], "item": ["tea", "jam"]})
            >>> log.take(log.user == 1).to_polars().rows()
            [('bob', 'jam')]
        """
        return replace(self, **{name: values[rows] for name, values in self._columns().items()})

    def compact(self) -> Interactions:
        """Drop the users and the items that have no events.

        Returns:
            The same events, with new codes.

        Example:
            >>> log = offbeat.read({"user": ["ada", "bob"], "item": ["tea", "jam"]})
            >>> log.take(log.user == 1).compact().users.values
            ['bob']
        """
        users = Ids(
            self.users.labels.filter(np.bincount(self.user + 1, None, len(self.users) + 1)[1:] > 0)
        )
        items = Ids(self.items.labels.filter(np.bincount(self.item, None, len(self.items)) > 0))
        user = np.append(users.encode(self.users.labels), np.int32(GUEST))[self.user]
        return replace(self.with_items(items), users=users, user=user)

    def with_items(self, items: Ids) -> Interactions:
        """Code the events against other item ids.

        Args:
            items: Ids that include every item of the log, such as a catalogue's `ids`.

        Returns:
            The same events, with new item codes.

        Example:
            >>> tracks = offbeat.read_items("demo/tracks.csv")
            >>> len(offbeat.read("demo/plays.csv").with_items(tracks.ids).items)
            3000
        """
        return replace(self, items=items, item=items.encode(self.items.labels)[self.item])

    def with_types(self, types: EventTypes) -> Interactions:
        """Code the events against another log's types.

        Args:
            types: A type that they lack becomes a synonym, or the commonest one of its meaning.

        Returns:
            The same events, with new type codes.

        Example:
            >>> log = offbeat.read("demo/plays.csv")
            >>> log.with_types(log.types) is log
            True
        """
        if types == self.types:
            return self
        kind = np.full(len(self), types.usual, np.uint8) if types.logged > 1 else None
        kind = kind if self.type is None else types.nearest(self.types)[self.type]
        return replace(self, type=kind, types=types)

    def to_polars(self) -> pl.DataFrame:
        """The log as a table.

        Returns:
            A row for each event, with its public ids. Times are in UTC.

        Example:
            >>> offbeat.read("demo/plays.csv").to_polars().columns
            ['user', 'item', 'rating', 'time', 'session']
        """
        before_polars("`to_polars`")
        blanks = {"user": GUEST, "rating": np.nan, "time": NO_TIME, "session": UNKNOWN}
        blanks["quantity"] = np.nan
        columns = {name: pl.Series(values) for name, values in self._columns().items()}
        for name in blanks.keys() & columns.keys():
            columns[name] = columns[name].replace(blanks[name], None)
        columns["user"] = self.users.labels.gather(columns["user"])
        columns["item"] = self.items.decode(self.item)
        if self.type is not None:
            columns["type"] = pl.Series(self.types.names).gather(self.type)
        types: Any = {"time": pl.Datetime("us", "UTC"), "duration": pl.Duration("us")}
        return pl.DataFrame(columns).cast({name: types[name] for name in types if name in columns})

    def _columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COLUMNS if getattr(self, name) is not None}


def _type_codes(column: pl.Series, types: EventTypes | None) -> tuple[EventTypes, Bytes]:
    ids, code = Ids.factorize(column)
    words = [*map(str, ids.values), None]  # a null has the code -1
    if types is None:
        untyped, *counts = np.bincount(code + 1, minlength=len(words)).tolist()
        found = dict(zip(map(str, ids.values), counts, strict=True))
        types = EventTypes.of(found)
        if untyped and "target" not in types.meanings[: types.logged]:
            types = EventTypes.of(found | {UNTYPED: untyped})
    types = types.including(words)
    return types, np.array([*map(types.code, words)], np.uint8)[code]


def _session_codes(user: Codes, labels: pl.Series) -> Codes:
    # Session numbers often start again with each user, so the user is part of the key.
    sessions, label = Ids.factorize(labels)
    key = pl.Series((user.astype(np.int64) + 1) * len(sessions) + label)
    return Ids.factorize(key.set(pl.Series(label == UNKNOWN), None))[1]
