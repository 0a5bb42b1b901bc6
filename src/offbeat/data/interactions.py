"""A log of who used what, as arrays."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Id, Ids
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.parallel import before_polars

GUEST = UNKNOWN
#: A blank time. It sorts before every real one.
NO_TIME = np.iinfo(np.int64).min
#: Times and durations are in microseconds; times count from 1970 in UTC.
SECOND = 1_000_000
MINUTE = 60 * SECOND
DAY = 24 * 60 * MINUTE

_COLUMNS = ("user", "item", "rating", "time", "session", "duration", "skipped", "context")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def microseconds(time: datetime | float) -> int:
    """A datetime, or seconds since 1970, as a log holds it. A time without a zone is in UTC."""
    if isinstance(time, datetime):
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MICROSECOND
    return round(float(time) * SECOND)


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Every event of a log, repeats included. A column that the log lacks is None.

    Rows need not be sorted, but among one user's rows with equal or no times, the earlier row is
    the earlier event.
    """

    users: Ids
    items: Ids
    user: Codes  #: `GUEST` where nobody is named
    item: Codes
    rating: Floats | None = None  #: NaN where blank
    time: Longs | None = None  #: when the event began; `NO_TIME` where blank
    session: Codes | None = None  #: session or basket, never shared by users; -1 where blank
    duration: Longs | None = None
    skipped: Flags | None = None
    context: Codes | None = None  #: the context that DANCE found, where a fit asked for it
    catalog: Catalog | None = None  #: what the log's own columns say about its items
    notes: tuple[str, ...] = ()  #: what the reader decided or left out, for the user to see
    left_out: tuple[Id, ...] = ()  #: fees and exclusions, which an items file must not bring back
    file_mode: int | None = None  #: the most open mode for files made from it; None if unknown

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> "Interactions":
        """From clean columns named like the fields. `offbeat.read` takes tables as they come."""

        def column(name: str, dtype: type[pl.DataType], blank: Any) -> Any:
            if name not in frame.columns:
                return None
            values = frame[name]
            if values.dtype.is_temporal():
                unit = pl.Duration if values.dtype == pl.Duration else pl.Datetime
                values = values.cast(unit("us"))
            return values.cast(dtype).fill_null(blank).to_numpy(writable=True)

        users, user = Ids.factorize(frame["user"])
        items, item = Ids.factorize(frame["item"])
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
        )

    def __len__(self) -> int:
        return len(self.item)

    def __repr__(self) -> str:
        counts = f"{len(self):,} events, {len(self.users):,} users, {len(self.items):,} items"
        return f"Interactions({counts}; {', '.join(self._columns())})"

    def take(self, rows: Flags | NDArray[np.integer]) -> "Interactions":
        """Some of the events, with the same codes."""
        return replace(self, **{name: values[rows] for name, values in self._columns().items()})

    def compact(self) -> "Interactions":
        """The same events, without the users and items that have none."""
        users = Ids(
            self.users.labels.filter(np.bincount(self.user + 1, None, len(self.users) + 1)[1:] > 0)
        )
        items = Ids(self.items.labels.filter(np.bincount(self.item, None, len(self.items)) > 0))
        user = np.append(users.encode(self.users.labels), np.int32(GUEST))[self.user]
        return replace(self.with_items(items), users=users, user=user)

    def with_items(self, items: Ids) -> "Interactions":
        """The same events, coded against `items`, which must hold every item that is used."""
        return replace(self, items=items, item=items.encode(self.items.labels)[self.item])

    def to_polars(self) -> pl.DataFrame:
        """The events with their public ids."""
        before_polars("`to_polars`")
        blanks = {"user": GUEST, "rating": np.nan, "time": NO_TIME, "session": UNKNOWN}
        columns = {name: pl.Series(values) for name, values in self._columns().items()}
        for name in blanks.keys() & columns.keys():
            columns[name] = columns[name].replace(blanks[name], None)
        columns["user"] = self.users.labels.gather(columns["user"])
        columns["item"] = self.items.decode(self.item)
        types: Any = {"time": pl.Datetime("us", "UTC"), "duration": pl.Duration("us")}
        return pl.DataFrame(columns).cast({name: types[name] for name in types if name in columns})

    def _columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COLUMNS if getattr(self, name) is not None}


def _session_codes(user: Codes, labels: pl.Series) -> Codes:
    # Session numbers often start again with each user, so the user is part of the key.
    sessions, label = Ids.factorize(labels)
    key = pl.Series((user.astype(np.int64) + 1) * len(sessions) + label)
    return Ids.factorize(key.set(pl.Series(label == UNKNOWN), None))[1]
