"""A log of ratings, plays, clicks or orders as `Interactions`.

A source is read as a table and given a row for each event. A `Schema` is decided from a sample of
that table, and applied to all of it.
"""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from offbeat import limits
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Id, Ids
from offbeat.data.interactions import GUEST, NO_TIME, Interactions
from offbeat.data.netting import netted
from offbeat.errors import InputError
from offbeat.io.columns.plays import starts_from_ends
from offbeat.io.items import attribute_notes, catalog_from_log, read_items, read_items_of_log
from offbeat.io.options import Kinds, Options
from offbeat.io.schema import completing
from offbeat.io.schema.applying import applied
from offbeat.io.schema.deciding import decide
from offbeat.io.schema.schema import Schema
from offbeat.io.shapes import as_events
from offbeat.io.shapes.matrix import from_sparse
from offbeat.io.tables.files import brings_items, file_mode_of
from offbeat.io.tables.sample import Sample
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Table, counted
from offbeat.io.unwanted import unwanted_items
from offbeat.kernels.grouping import pieces
from offbeat.kernels.types import Codes
from offbeat.parallel import before_polars, run_all

#: Gives a log's items file, if there is one, from the name of the log's item column.
ItemsReader = Callable[[str], Catalog | None]
#: For some words of a note on rows that were left out, how to keep those rows.
_CURES = {
    "means nothing": "--meaning TYPE=interest keeps a type, and --event-col none all of them.",
    "undoing event": "--event-col none keeps them.",
    "cancelled orders": "--status-col none keeps them.",
    "quantity of 0": "--quantity-col none keeps them.",
    " return": "--quantity-col none keeps them.",
    "without an item": "--item-col names another column.",
    "without a date": "--time-col none keeps them.",
}


@dataclass(frozen=True)
class Reading:
    """A log, with the table that it came from and what was decided about it."""

    events: Interactions
    table: Table
    schema: Schema
    listed: Catalog | None  #: the items file
    word_counts: Mapping[str, int]  #: the rows of each type, before netting


def read(
    source: Any,
    *,
    user_col: str | None = None,
    item_col: str | None = None,
    rating_col: str | None = None,
    time_col: str | None = None,
    session_col: str | None = None,
    quantity_col: str | None = None,
    event_col: str | None = None,
    status_col: str | None = None,
    meanings: Mapping[str, str] | None = None,
    layout: str | None = None,
    exclude: Iterable[Id] = (),
    keep: Iterable[Id] = (),
    kinds: Kinds | None = None,
    items: Catalog | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> Interactions:
    """Read a log of ratings, plays, clicks or orders.

    Whatever is not given is found out: columns by their names and values, the format from content.

    Args:
        source: A file, folder, zip, glob or `"-"`; a Polars, pandas or Arrow table, or a dict of
            columns; or a NumPy or SciPy matrix of users by items.
        user_col, item_col, rating_col, time_col, session_col, quantity_col: The name of the column
            with that role, or `"none"` if there is none.
        event_col, status_col: The same, for event types and for the statuses of orders.
        meanings: For event types and order statuses that are not known, or that mean something
            else here: `target`, `interest`, `dislike`, `undo` or `ignore`.
        layout: `"events"` for an event in each row, `"baskets"` for a list of items in each, or
            `"matrix"` for users by items.
        exclude: The ids of items to leave out.
        keep: The ids of items to keep although they look like postage or fees.
        kinds: Columns to take as item attributes, each with its kind; see `read_items`.
        items: A result of `read_items`. Its titles tell which items are fees.
        encoding: Of a text file, as in `"cp1250"`.
        separator: What stands between its columns.
        decimal: The decimal mark, `"."` or `","`.
        date_order: How to read 03/04/21: `"dmy"`, `"mdy"` or `"ymd"`.
        sheet: The log's sheet in a workbook.
        header: Whether the first row names the columns.

    Returns:
        The events. Their `notes` say what was decided or left out, as does the logger `offbeat`.

    Example:
        >>> orders = offbeat.read("demo/orders.csv", user_col="customer")
        >>> orders.left_out
        ('POST',)
    """
    options, _ = Options.split(locals())
    if _is_table(source):
        return announced(read_log(source, options, lambda _: items).events)
    if options.exclude:
        raise InputError(f"exclude needs a file or a table, not a {type(source).__name__}")
    if isinstance(source, Interactions):
        return source
    return announced(from_sparse(source, rating_col))


def read_with_items(events: Any, items: Any) -> tuple[Interactions, Catalog | None]:
    """A log and its items, if given. Their names tell which of the log's lines are fees."""
    if items is None:
        return read(events), None
    before_polars("joining a log to its items")
    if not _is_table(events):
        return read(events), read_items(items)
    reading = read_log(events, Options(), lambda column: read_items_of_log(items, column))
    return announced(reading.events), reading.listed


def announced(events: Interactions) -> Interactions:
    """The same events, once their notes have gone to the logger."""
    for note in events.notes:
        logging.getLogger("offbeat").info(note)
    return events


def read_log(source: Any, options: Options, items: ItemsReader) -> Reading:
    """`read` for a table, in silence and with its workings."""
    table = as_events(read_table(source, options.hints), options)
    schema, notes = decide(Sample.of(table), options), table.notes
    rows = completing.completed(schema, applied(schema, table))
    rows = completing.with_copies(schema, rows, table)
    wanted, others = completing.event_rows(schema, rows)
    notes += completing.about_left_out(schema, others)
    item, rows = rows["item"], rows if wanted is None else rows.filter(wanted)
    word_counts = completing.word_counts(rows)
    events = Interactions.from_frame(rows, schema.types(word_counts))
    codes = events.items.encode(item) if schema.attributes and wanted is not None else events.item
    catalog = catalog_from_log(table, schema, events.items, codes)
    del rows, item, codes

    listed = items(schema.columns["item"].column)
    notes += attribute_notes(catalog, listed)
    if catalog is None and isinstance(source, str | os.PathLike) and brings_items(source):
        catalog = read_items(source, encoding=options.encoding)
    unwanted = unwanted_items(events.items, (listed, catalog), schema.shop, options, notes)
    left_out, count = (*events.items.labels.filter(unwanted), *options.exclude), len(events)
    if unwanted.any():
        events = events.take(~unwanted[events.item])
    if schema.newest_first:
        events = events.take(np.arange(len(events))[::-1])
    events = netted(events, notes)
    if not len(events):
        raise nothing_left(table.name, notes)
    events = events.compact() if len(events) < count and _has_idle_ids(events) else events
    events = timed_at_start(events) if schema.timed_at_end else events
    events = replace(
        events,
        catalog=catalog and catalog.aligned(events.items),
        notes=(*notes, *_about_blanks(events)),
        left_out=left_out,
        file_mode=file_mode_of(source),
    )
    return Reading(events, table, schema, listed, word_counts)


def nothing_left(name: str, notes: list[str]) -> InputError:
    """The error for a log all of whose rows were left out, for the reasons in `notes`."""
    reasons = [note for note in notes if note.startswith(("Left out", "Netted"))]
    cures = [cure for cause, cure in _CURES.items() if any(cause in each for each in reasons)]
    return InputError(" ".join([f"{name}: no row is left.", *reasons, *cures]))


def timed_at_start(events: Interactions) -> Interactions:
    """Events that were timed at their end, with the times at which they began."""
    if events.duration is None or events.time is None:
        return events
    order = np.argsort(events.time, kind="stable")
    end = pl.Series(events.time[order]).replace(NO_TIME, None)
    start = starts_from_ends(pl.Series(events.user[order]), end, pl.Series(events.duration[order]))
    return replace(events.take(order), time=start.fill_null(NO_TIME).to_numpy(writable=True))


def _is_table(source: Any) -> bool:
    too_wide = isinstance(source, np.ndarray) and source.shape[1:] > (limits.MAX_COLUMNS,)
    return not (isinstance(source, Interactions) or hasattr(source, "tocoo") or too_wide)


def _has_idle_ids(events: Interactions) -> bool:
    """Asking is far cheaper than `compact`."""

    def lacks_some(column: tuple[Codes, Ids]) -> bool:
        codes, ids = column
        used = np.zeros(len(ids) + 1, np.bool_)  # the last is for guests
        for piece in pieces(len(codes)):
            used[codes[piece].astype(np.intp)] = True
        return not used[:-1].all()

    return any(run_all(lacks_some, [(events.user, events.users), (events.item, events.items)]))


def _about_blanks(events: Interactions) -> list[str]:
    notes = []
    if events.rating is not None and (unrated := int(np.count_nonzero(np.isnan(events.rating)))):
        notes.append(f"Kept {counted(unrated, 'row')} without a rating.")
    if not len(events.users):
        notes.append("The log has baskets but no users, so a list needs a history.")
    elif guests := int(np.count_nonzero(events.user == GUEST)):
        use = "They count towards popularity"
        use = use if events.session is None else "Their baskets are used"
        rows = counted(guests, "row")
        notes.append(f"Guests, with no user, have {rows}. {use}; they get no list.")
    return notes
