"""The nightly loop: export a store, and fit on the export beside the old log.

An export always holds the whole store, so each night starts again from the same old log. The model
records the last position that it holds of each store, and the server applies only what came after.
Posted products need no such mark, since applying a change twice does no harm.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.ids import Id, spelled_alike
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.scale import Scale
from offbeat.errors import InputError
from offbeat.io.atomic import PRIVATE, StrPath, access_of
from offbeat.io.write import write_table
from offbeat.live.joining import continued
from offbeat.live.merge import Merger
from offbeat.live.products.listing import outlasting
from offbeat.live.products.overlay import (
    catalog_of,
    overlaid,
    spellings_of,
    with_new_items,
    without_items,
)
from offbeat.live.store import Change, Entry, Store

#: The key of `Recommender.metadata` that maps each store's identity to the last position held.
HELD = "live_events"

logger = logging.getLogger("offbeat")
_TIME = pl.Datetime("us", "UTC")
_TYPES: dict[str, Any] = {"user": str, "item": str, "rating": float, "time": _TIME}
#: The exports of release 0.1 lack these.
_DETAILS = pl.Schema({"type": str, "quantity": float, "session": str})
#: A product's change, as JSON. Its row has no user and no item, so that nothing takes it for an
#: event. Only the export of a store with products has this column.
_POSTED = pl.Schema({"posted": str})
_EXPORT = pl.Schema(_TYPES | {"deleted": bool, "store": str, "position": int} | _DETAILS | _POSTED)
_ENTRY = pl.Schema({"user": str, "position": int} | _TYPES | {"time": int} | _DETAILS)
_IDS, _TEXTS = pl.col("user", "item"), pl.col("user", "item", "type", "session")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_READERS: dict[str, Any] = {".json": pl.read_json, ".jsonl": pl.read_ndjson}
_ROWS_AT_ONCE = 100_000


def export(store: Store, path: StrPath) -> pl.DataFrame:
    """Write a store's events, deletions and products, in order of arrival, and return the table."""
    # Before the events, so that the last position in the table has no missing event below it.
    changes = store.changes()
    entries, parts = store.entries(), [pl.DataFrame(schema=_ENTRY)]
    while rows := [(user, *entry) for user, entry in islice(entries, _ROWS_AT_ONCE)]:
        parts.append(pl.DataFrame(rows, _ENTRY, orient="row"))
    posted = pl.DataFrame(
        [(each.position, each.position, msgspec.json.encode(each).decode()) for each in changes],
        {"position": int, "time": int} | _POSTED,
        orient="row",
    )
    table = pl.concat([*parts, posted], how="diagonal").with_columns(
        pl.col("time").cast(_TIME),
        deleted=pl.col("item").is_null() & pl.col("posted").is_null(),
        store=pl.lit(store.identity()),
    )
    table = table.select(_EXPORT.names()).sort("position")
    # CSV guards a formula with an apostrophe. Doubling an id's own makes that reversible.
    guarded = Path(path).suffix.lower() in _SEPARATORS
    written = table.with_columns(_TEXTS.str.replace("^'", "''")) if guarded else table
    write_table(written if changes else written.drop("posted"), path, store.access())
    return table


def with_exports(
    log: Interactions,
    paths: Sequence[StrPath],
    left_out: Iterable[Id] = (),
    scale: tuple[float, float] | None = None,
    listed: Catalog | None = None,
    written: int = 0,
) -> tuple[Interactions, dict[str, int]]:
    """The log without deleted users and with the exported events, and the value for `HELD`.

    Its catalogue is that of the log and the items file, `listed`, with the posted products. Where
    that file was `written` after a post, its own value counts.
    Events and products in `left_out` are dropped, as the log's own were.
    """
    table = _newest_of_each_store([_read_export(path) for path in paths])
    held = dict(table.group_by("store").agg(pl.col("position").max()).rows())
    changes = without_items(_changes(table), left_out)
    table = table.filter(pl.col("posted").is_null())
    unwanted = list(spellings_of(left_out))
    deleted, live = _merged(log, table.filter(~pl.col("item").is_in(unwanted).fill_null(False)))
    logger.info(f"Live events added: {live.height:,}. Deleted users left out: {len(deleted):,}.")
    # A log from an unknown source makes private files.
    log = replace(
        _without_users(log, deleted), file_mode=(log.file_mode or PRIVATE) & access_of(paths)
    )
    log = continued(log, live, Scale(*scale) if scale else Scale.of(log.rating))
    log, catalog = with_catalog(log, listed)
    if listed and catalog:
        ids, posted = listed.ids, len(changes)
        changes = outlasting(
            changes, catalog, written, listed.kinds, lambda item: ids.code(item) >= 0
        )
        if older := posted - len(changes):
            logger.info(f"Posted values that the newer items file replaces: {older:,}.")
    return _with_products(log, catalog, changes), held


def _changes(table: pl.DataFrame) -> list[Change]:
    try:
        texts = table.sort("position")["posted"].drop_nulls()
        return [*map(msgspec.json.Decoder(Change).decode, texts)]
    except msgspec.DecodeError as error:
        raise InputError(f"the column `posted` of an export is damaged: {error}") from None


def _with_products(
    log: Interactions, catalog: Catalog | None, changes: list[Change]
) -> Interactions:
    if changes:
        items = with_new_items(log.items, changes)
        catalog = overlaid(catalog_of(log.items, catalog).aligned(items), changes)
        log = log.with_items(items)
        logger.info(f"Posted products applied: {len({change.item for change in changes}):,}.")
    return replace(log, catalog=catalog if catalog and catalog.kinds else None)


def _merged(log: Interactions, table: pl.DataFrame) -> tuple[list[str], pl.DataFrame]:
    """The users whom the exported entries delete, and the rows that continue the log."""
    table = table.sort("position").with_columns(pl.col("time").cast(pl.Int64))
    table = table.with_columns(map(spelled_alike, table.select(_IDS))).with_row_index("row")
    # Only an event of the log with a live event's time can be that same event.
    same_time = (
        np.zeros(len(log), np.bool_) if log.time is None else np.isin(log.time, table["time"])
    )
    rivals = log.take(same_time).compact()
    histories = Histories.of(rivals, rivals.user, len(rivals.users))
    merge = Merger(rivals.users, rivals.items, log.types, histories)
    by_user = table.sort(pl.col("row").min().over("user"))
    entries = by_user.select("user", "row", *Entry._fields[1:]).iter_rows()
    deleted, rows = [], []
    for user, own in groupby(entries, itemgetter(0)):
        is_deleted, events = merge(user, (Entry(*entry[1:]) for entry in own))
        deleted += [user] if is_deleted else []
        rows += [event.position for event in events]
    return deleted, table[pl.Series(rows, dtype=pl.UInt32)]


def _read_export(path: StrPath) -> pl.DataFrame:
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    if not file.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    try:
        with file.open("rb") as source:
            if separator := _SEPARATORS.get(suffix):
                table = pl.read_csv(source, separator=separator, schema_overrides=_EXPORT)
            elif reader := _READERS.get(suffix):
                table = reader(source, schema=_EXPORT)
            else:
                table = pl.read_parquet(source)
        table = pl.concat([table, pl.DataFrame(schema=_DETAILS | _POSTED)], how="diagonal_relaxed")
        table = table.select(_EXPORT.names()).cast(_EXPORT)
        if separator:
            table = table.with_columns(_TEXTS.str.strip_prefix("'"))
        needed = pl.coalesce("user", "posted"), "time", "deleted", "store", "position"
        if not any(column.has_nulls() for column in table.select(needed)):
            return table
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except pl.exceptions.PolarsError:
        pass
    raise InputError(f"{path} is not a file as `offbeat export-events` writes it")


def _newest_of_each_store(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """An older export of the same store adds nothing."""
    table = pl.concat(table.with_columns(file=at) for at, table in enumerate(tables))
    return table.filter(pl.col("file") == pl.col("file").sort_by("position").last().over("store"))


def _without_users(log: Interactions, users: list[str]) -> Interactions:
    names = list(spellings_of(users))  # the log may hold both
    codes = log.users.encode(pl.Series(names, dtype=pl.String))
    gone = np.isin(log.user, codes[codes != GUEST])
    if not gone.any():
        return log
    # Their items stay known, so that the catalogue does not shrink.
    return log.take(~gone).compact().with_items(log.items)
