"""A log of ratings, plays or orders as `Interactions`."""

from typing import Any

import polars as pl

from offbeat.data.interactions import Interactions
from offbeat.io.tables import read_table

_NAMES = {
    "user": "user userid user_id customerid",
    "item": "item movieid anime_id stockcode item_id track track_id product",
    "rating": "rating feedback",
    "time": "time timestamp end_time invoicedate",
    "session": "session invoiceno basket",
}


def read(source: Any, **options: Any) -> Interactions:
    """Read a log."""
    if isinstance(source, Interactions):
        return source
    frame = read_table(source, list(_NAMES))
    found = {}
    for role, names in _NAMES.items():
        usual = (name for name in frame.columns if name.lower() in names.split())
        if name := options.get(f"{role}_col") or next(usual, None):
            found[role] = frame[name]
    if "time" in found and (time := found["time"]).dtype == pl.String:
        epoch = time[0].isdigit()
        found["time"] = time.cast(pl.Int64) if epoch else time.str.to_datetime(time_zone="UTC")
    if "time" in found and found["time"].dtype.is_integer():
        found["time"] = found["time"].cast(pl.Int64) * 1_000_000
    if "ms_played" in frame.columns:
        found["duration"] = frame["ms_played"].cast(pl.Int64) * 1000
        found["skipped"] = found["duration"] < 30_000_000
        found["time"] = found["time"].dt.epoch("us") - found["duration"]
    found.setdefault("user", pl.repeat(None, frame.height, dtype=pl.String, eager=True))
    return Interactions.from_frame(pl.DataFrame(found))
