"""From the chosen columns of a log to its events, one for each row."""

from dataclasses import replace

import polars as pl

from offbeat.data.interactions import Interactions
from offbeat.io.columns.attributes import TRUTH
from offbeat.io.columns.ids import read_id_column
from offbeat.io.columns.names import USUAL, matching, name_key
from offbeat.io.columns.numbers import read_numbers
from offbeat.io.columns.times import read_times
from offbeat.io.formats.listening import OWNER, track_ids
from offbeat.io.formats.orders import with_customers
from offbeat.io.formats.plays import SHORTEST_LISTEN, read_durations, read_flags
from offbeat.io.tables.table import Table, counted, is_text
from offbeat.kernels.types import Longs

_PURCHASES = ("basket", "invoice", "order", "transaction", "receipt", "cart")
TRACK_NAMES = ("track", "song", "trackname", "tracktitle", "songname", "songtitle")
_LARGEST_RATING = 1e30


def is_shop(names: dict[str, str]) -> bool:
    """Whether a log holds orders."""
    return "quantity" in names or name_key(names.get("session", "")).startswith(_PURCHASES)


def read_events(table: Table, names: dict[str, str]) -> Interactions:
    """Every row as an event, from the name of the table's column for each role."""
    events = Interactions.from_frame(untimed_columns(table, names))
    if "time" in names and table.frame[names["time"]].count():
        return replace(events, time=_times(table, names["time"]))
    return events


def untimed_columns(
    table: Table, names: dict[str, str], whole_baskets: bool = True
) -> pl.DataFrame:
    """Clean columns for every role but the time. A piece of a log may lack `whole_baskets`."""
    shop = is_shop(names)
    columns = {"item": _items(table, names["item"])}
    for role in sorted(names.keys() & {"user", "session"}):
        columns[role] = read_id_column(table, names[role], required=False, shop=shop)
    if "user" not in names:
        nobody = None if "session" in names else OWNER
        columns["user"] = pl.repeat(nobody, table.frame.height, dtype=pl.String, eager=True)
    elif shop and "session" in names and whole_baskets:
        columns["user"] = with_customers(columns["user"], columns["session"])
    if "session" not in names and not columns["user"].count():
        table.refuse(columns["user"].is_null(), names["user"], "is blank, here and on every row")
    if "rating" in names:
        columns["rating"] = _ratings(table, names["rating"])
    if "played" in names:
        columns["duration"] = read_durations(table, names["played"])
        columns["skipped"] = columns["duration"] < SHORTEST_LISTEN
    if "skipped" in names:
        flags = read_flags(table, names["skipped"])
        columns["skipped"] = flags.fill_null(columns["skipped"]) if "played" in names else flags
    filled = {role: each for role, each in columns.items() if each.count() or role == "user"}
    return pl.DataFrame(filled)


def _items(table: Table, name: str) -> pl.Series:
    """The item column. Where one track name has several artists, the artist is part of the id."""
    items = read_id_column(table, name, required=True)
    artists = matching(table.frame.columns, USUAL["artist"])
    if name_key(name) in TRACK_NAMES and artists and is_text(table.frame[artists[0]]):
        tracks = pl.DataFrame({"artist": table.frame[artists[0]], "track": items})
        if tracks.drop_nulls().unique()["track"].is_duplicated().any():
            table.notes.append("Track names recur among artists, so an item is 'artist - track'.")
            return tracks.select(track_ids(pl.col("artist"), pl.col("track"))).to_series()
    return items


def _ratings(table: Table, name: str) -> pl.Series:
    first = table.frame[name].drop_nulls().first()
    if isinstance(first, str) and first.isalpha() and first.lower() in TRUTH:
        return read_flags(table, name).cast(pl.Float32)
    ratings = read_numbers(table, name, pl.Float32)
    low, high = ratings.min(), ratings.max()
    if isinstance(low, float) and isinstance(high, float):
        if max(high, -low) > _LARGEST_RATING:
            table.refuse(ratings.abs() > _LARGEST_RATING, name, "is too large for a rating")
        if low == -1 and high >= 5 and not ratings.is_between(-1, 0, closed="right").any():
            table.notes.append(f"Took -1 in {name} for no rating: the rest are above 0.")
            ratings = ratings.replace(-1, None)
    if blanks := ratings.null_count():
        table.notes.append(f"{name} is blank on {counted(blanks, 'row')}, kept without a rating.")
    return ratings


def _times(table: Table, name: str) -> Longs:
    """The time column, or the date and the time of day where each has a column of its own."""
    frame = table.frame
    dates, clocks = (
        matching(frame.columns, USUAL["time"]),
        matching(frame.columns, ["time", "ordertime"]),
    )
    if name in dates and clocks and len(dates) > 1 and not frame[clocks[0]].dtype.is_nested():
        clock = frame[clocks[0]].cast(pl.String)
        if clock.count() and clock.head(100).str.contains(r"^\d\d?:\d\d").all():
            date = name if name != clocks[0] else next(each for each in dates if each != name)
            day = frame[date].cast(pl.String).str.strip_suffix(" 00:00:00")
            both = (day + " " + clock.fill_null("0:00")).alias(name)
            table = replace(table, frame=frame.with_columns(both))
    return read_times(table, name)
