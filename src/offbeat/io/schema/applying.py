"""Any rows of a log as clean columns. Each row is read alone, by the `Schema`."""

from dataclasses import replace

import polars as pl

from offbeat.data.ids import id_column, per_distinct
from offbeat.data.interactions import NO_TIME
from offbeat.io.columns.numbers import as_flags, numbers_among, read_flags, read_numbers
from offbeat.io.columns.plays import LONGEST_PLAY, SHORTEST_LISTEN, unit_of
from offbeat.io.columns.times import TimeFormat
from offbeat.io.roles.events import BLANK_TYPE
from offbeat.io.schema.schema import Schema
from offbeat.io.tables.table import Table, is_text, tidy

#: The user of a log that is one person's.
OWNER = "me"
#: The roles that an item's id is made from.
ITEM_ROLES = ("item", "name", "artist", "year")


def applied(schema: Schema, table: Table) -> pl.DataFrame:
    """The columns that `Interactions.from_frame` takes, and those that `completing` uses up."""
    columns = {"user": _users(schema, table), "item": item_ids(schema, table)}
    for role in "session", "order", "anonymous":
        if name := schema.column(role):
            columns[role] = schema.ids[role].read(table, name)
    columns |= _plays(schema, table) | _purchases(schema, table) | _weights(schema, table)
    if schema.time:
        columns["time"] = _times(schema, schema.time, table, columns.get("duration"))
    if schema.typed:
        columns["type"] = _types(schema, table, columns.get("skipped"))
    if schema.rating:
        columns["rating"] = _ratings(schema, table, columns.get("type"))
    return pl.DataFrame(columns)


def item_ids(schema: Schema, table: Table) -> pl.Series:
    """Each row's item, null if it has none."""
    items = schema.ids["item"].read(table, schema.columns["item"].column)
    if name := schema.column("name"):
        names = schema.ids["name"].read(table, name).cast(pl.String)
        items = items.cast(pl.String).fill_null(names.replace(schema.named_items))
    if artist := schema.column("artist"):
        title = _text(items)
        items = (_text(table.frame[artist]) + " - " + title).fill_null(title)
    if year := schema.column("year"):
        title, years = _text(items), _text(table.frame[year]).str.extract(r"(\d{4})")
        items = (title + " (" + years + ")").fill_null(title)
    if pattern := schema.exporter.item_within:
        items = items.cast(pl.String).str.extract(pattern).fill_null(items.cast(pl.String))
    for placeholder in schema.exporter.no_item:
        items = items.cast(pl.String).replace(placeholder, None)
    return items


def _text(column: pl.Series) -> pl.Series:
    return per_distinct(column, lambda cells: tidy(id_column(cells).cast(pl.String)))


def _users(schema: Schema, table: Table) -> pl.Series:
    if name := schema.column("user"):
        return schema.ids["user"].read(table, name)
    nobody = None if "session" in schema.columns else OWNER
    return pl.repeat(nobody, table.frame.height, dtype=pl.String, eager=True)


def _plays(schema: Schema, table: Table) -> dict[str, pl.Series]:
    columns, exporter = {}, schema.exporter
    if name := schema.column("played"):
        duration = read_numbers(table, name, schema.marks["played"]) * unit_of(name)
        if exporter.listening:
            duration = duration.clip(0)  # Apple Music writes less than 0 after a rewind.
        table.refuse(~duration.is_between(0, LONGEST_PLAY), name, "is not a length of time")
        columns["duration"] = duration.round().cast(pl.Int64)
        columns["skipped"] = columns["duration"] < SHORTEST_LISTEN
    if name := schema.column("skipped"):
        flags = read_flags(table, name)
        short = columns.get("skipped", flags)
        # The exports' flag is often false for a play of a few seconds.
        columns["skipped"] = flags | short if exporter.listening else flags.fill_null(short)
    if "skipped" in columns and (ends := _end_types(schema, table)) is not None:
        columns["skipped"] |= ends.eq_missing("skip")
    return columns


def _end_types(schema: Schema, table: Table) -> pl.Series | None:
    """The event type that each play's reason for ending gives it, or null."""
    if not (name := schema.column("end reason")):
        return None
    reasons = table.frame[name].cast(pl.String)
    return reasons.replace_strict(schema.exporter.ends, default=None, return_dtype=pl.String)


def _purchases(schema: Schema, table: Table) -> dict[str, pl.Series]:
    columns = {}
    if name := schema.column("quantity"):
        cure = " (--quantity-col names another column, or none)"
        columns["quantity"] = read_numbers(table, name, schema.marks["quantity"], pl.Float32, cure)
    if name := schema.column("amount"):
        refund = numbers_among(table, table.frame[name], schema.marks["amount"]) < 0
        sign = 1 - 2 * refund.fill_null(False).cast(pl.Float32)
        columns["quantity"] = sign * columns["quantity"].fill_null(1) if columns else sign
    for reversal in schema.reversals:
        if reversal.kind == "units":
            kept = (columns["quantity"] - reversal.units(table)).clip(0).cast(pl.Float32)
            columns["quantity"] = kept.zip_with(columns["quantity"] > 0, columns["quantity"])
        else:
            name = "order cancelled" if reversal.per_order else "cancelled"
            columns[name] = reversal.lines(table) | columns.get(name, False)
    return columns


def _weights(schema: Schema, table: Table) -> dict[str, pl.Series]:
    for role in "sign", "count":
        if name := schema.column(role):
            weights = numbers_among(table, table.frame[name], schema.marks[role])
            if "event" in schema.columns and role == "sign":
                return {"rating": weights.sign().cast(pl.Float32).replace(0, None)}
            ratings = {"rating": weights.sign().cast(pl.Float32)} if role == "sign" else {}
            return {"weightless": weights.eq_missing(0), **ratings}
    return {}


def _times(
    schema: Schema, written: TimeFormat, table: Table, duration: pl.Series | None
) -> pl.Series:
    name, frame = schema.columns["time"].column, table.frame
    if clock := schema.column("clock"):
        day = frame[name].cast(pl.String).str.replace(r" 00:00:00[.0]*$", "")
        both = (day + " " + frame[clock].cast(pl.String).fill_null("0:00")).alias(name)
        table, written = replace(table, frame=both.to_frame()), written._replace(kind="text")
    times = written.read(table, name)
    if (start := schema.column("start")) and duration is not None:
        # A play that was reported late is stamped with the report's time, and has its own beside.
        late = pl.repeat(False, frame.height, eager=True)
        if offline := schema.column("offline"):
            late |= as_flags(frame[offline])
        if reason := schema.column("end reason"):
            late |= frame[reason].cast(pl.String).str.contains(str(schema.exporter.late_ends))
        starts = TimeFormat("epoch", "seconds").read(table, start)
        late = late.fill_null(False).to_numpy() & (starts > (schema.earliest_time or 1e15))
        times[late] = (starts + duration.fill_null(0).to_numpy())[late]
    if schema.earliest_time:
        times[times < schema.earliest_time] = NO_TIME
    return pl.Series(times)


def _types(schema: Schema, table: Table, skipped: pl.Series | None) -> pl.Series:
    if not (name := schema.column("event")):
        assert skipped is not None
        words = pl.Series(["play", "skip"], dtype=pl.Enum(["play", "skip"]))
        return words.gather(skipped.fill_null(False).cast(pl.UInt8))
    words = table.frame[name]
    words = words if is_text(words) else id_column(words).cast(pl.String)
    if words.null_count():
        words = words.cast(pl.String).fill_null(BLANK_TYPE)
    if skipped is None:
        return words
    words, ends = words.cast(pl.String), _end_types(schema, table)
    plays = words.is_in(schema.play_words)
    words = words.set(plays & skipped.fill_null(False), "skip")
    return words if ends is None else ends.zip_with(plays & ends.is_not_null(), words)


def _ratings(schema: Schema, table: Table, types: pl.Series | None) -> pl.Series:
    assert schema.rating
    ratings = schema.rating.read(table, schema.columns["rating"].column)
    if types is None or not schema.rating_words:
        return ratings
    return ratings.set(~types.cast(pl.String).is_in(schema.rating_words), None)
