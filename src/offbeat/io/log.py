"""A log of ratings, plays or orders as `Interactions`."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Id, Ids, per_distinct
from offbeat.data.interactions import GUEST, NO_TIME, Interactions
from offbeat.errors import InputError
from offbeat.io.columns.events import is_shop, read_events
from offbeat.io.columns.names import END_TIMES, name_key
from offbeat.io.columns.numbers import read_numbers
from offbeat.io.columns.roles import (
    NONE,
    Choice,
    choose_columns,
    looks_like_ratings,
    missing_column,
)
from offbeat.io.formats import orders
from offbeat.io.formats.fees import find_fees
from offbeat.io.formats.listening import as_play_log
from offbeat.io.formats.plays import starts_from_ends
from offbeat.io.items import Kinds, attribute_notes, catalog_from_log, read_items
from offbeat.io.tables.files import file_mode_of, is_movielens
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints, Table, counted, some
from offbeat.kernels.types import Flags
from offbeat.parallel import before_polars

#: The roles for which a column can be named.
NAMED_ROLES = ("user", "item", "rating", "time", "session", "quantity")
_ROLES = (*NAMED_ROLES, "played", "skipped", "status")
#: So many rows at the top of a log decide whether it runs newest first.
HEAD_ROWS = 200_000


@dataclass(frozen=True)
class Reading:
    """A log, with the table that it came from and the columns that were chosen."""

    events: Interactions
    table: Table
    columns: dict[str, Choice]


def read(
    source: Any,
    *,
    user_col: str | None = None,
    item_col: str | None = None,
    rating_col: str | None = None,
    time_col: str | None = None,
    session_col: str | None = None,
    quantity_col: str | None = None,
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
    """Read a log of ratings, plays or orders.

    Whatever is not given is found out: columns by their usual names, the format from the content.

    Args:
        source: A file, folder, zip, glob or `"-"`; a Polars, pandas or Arrow table, or a dict of
            columns; or a SciPy sparse matrix of users by items.
        user_col, item_col, rating_col, time_col, session_col, quantity_col: The name of the column
            with that role, or `"none"` if there is none.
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
    exclude, keep = _id_tuple(exclude), _id_tuple(keep)
    if exclude and (isinstance(source, Interactions) or hasattr(source, "tocoo")):
        raise InputError(f"exclude needs a file or a table, not a {type(source).__name__}")
    if isinstance(source, Interactions):
        return source
    if hasattr(source, "tocoo"):
        events = _from_matrix(source, rating_col)
    else:
        names = (user_col, item_col, rating_col, time_col, session_col, quantity_col)
        given = dict(zip(NAMED_ROLES, names, strict=True))
        hints = Hints(encoding, separator, decimal, date_order, sheet, header)
        events = read_log(source, given, hints, exclude, keep, kinds, items).events
    return announced(events)


def read_with_items(events: Any, items: Any) -> tuple[Interactions, Catalog | None]:
    """A log and its items, if given. Their names tell which of the log's lines are fees."""
    if items is not None:
        before_polars("joining a log to its items")
    listed = None if items is None else read_items(items)
    return read(events, items=listed), listed


def _id_tuple(ids: Iterable[Id] | Id) -> tuple[Id, ...]:
    return (ids,) if isinstance(ids, str | int) else tuple(ids)


def announced(events: Interactions) -> Interactions:
    """The same events, once their notes have gone to the logger."""
    for note in events.notes:
        logging.getLogger("offbeat").info(note)
    return events


def read_log(
    source: Any,
    given: Mapping[str, str | None],
    hints: Hints,
    exclude: Iterable[Id] = (),
    keep: Iterable[Id] = (),
    kinds: Kinds | None = None,
    items: Catalog | None = None,
) -> Reading:
    """`read`, in silence and with its workings.

    `given` maps a role to the column that has it. `items` lends names to a log that has none.
    """
    hints = replace(hints, columns=tuple(given.values()), time_column=given.get("time"))
    table = read_table(source, hints)
    if not any(given.values()) and (plays := as_play_log(table)):
        table = plays
        known: Kinds = {name: "category" for name in ("artist", "album") if name in plays.frame}
        kinds = {**known, **(kinds or {})}
    columns = log_columns(table, given)
    names = {role: choice.column for role, choice in columns.items()}
    events = read_events(table, names)
    catalog = catalog_from_log(table, events, set(names.values()), kinds)
    table.notes.extend(attribute_notes(catalog, items))
    if catalog is None and isinstance(source, str | os.PathLike) and is_movielens(source):
        catalog = read_items(source, encoding=hints.encoding).aligned(events.items)
    events = replace(events, catalog=catalog)

    shop = is_shop(names)
    if shop:
        events = _without_guest_account(events, table.notes)
    described = naming(events.items, items, catalog)
    wanted = ~unwanted_items(events.items, described, shop, exclude, keep, table.notes)
    left_out = (*events.items.labels.filter(~wanted), *exclude)
    rows = purchases(events, table, names) if shop else None
    if not wanted.all():
        rows = wanted[events.item] if rows is None else rows & wanted[events.item]
    if rows is not None and not rows.all():
        events = events.take(rows).compact()
        events = replace(events, catalog=catalog and catalog.aligned(events.items))
    if not len(events):
        raise InputError(f"{table.name}: no row is left once returns and exclusions are taken out")
    events = _in_order(events, name_key(names.get("time", "")) in END_TIMES, table.notes)
    _note_guests(events, table.notes)
    if any(role != name for role, name in names.items()):
        chosen = ", ".join(f"{role} = {name}" for role, name in names.items())
        table.notes.insert(0, f"Columns: {chosen}.")
    events = replace(events, left_out=left_out, file_mode=file_mode_of(source))
    return Reading(replace(events, notes=tuple(table.notes)), table, columns)


def log_columns(table: Table, given: Mapping[str, str | None]) -> dict[str, Choice]:
    """The column for each role. A log needs items, and users or sessions."""
    columns = choose_columns(table, _ROLES, given)
    if "item" not in columns:
        raise missing_column(table, "item")
    if not columns.keys() & {"user", "session"} and given.get("user") != NONE:
        raise missing_column(table, "user")
    return columns


def naming(ids: Ids, listed: Catalog | None, logged: Catalog | None) -> Catalog | None:
    """Each item's title from the items file, or else the log: product lists leave out postage."""
    titles = [each.aligned(ids).titles for each in (listed, logged) if each and each.title]
    if not titles:
        return None
    return Catalog(ids, pl.select(title=pl.coalesce(titles)), {"title": "text"}, "title")


def unwanted_items(
    items: Ids,
    catalog: Catalog | None,
    shop: bool,
    exclude: Iterable[Id],
    keep: Iterable[Id],
    notes: list[str],
) -> Flags:
    unwanted = np.zeros(len(items), np.bool_)
    if shop:
        unwanted |= find_fees(items, catalog)
    unwanted[_codes(items, keep, "--keep", notes)] = False
    if unwanted.any():
        names = items.labels.cast(pl.String)
        if catalog and catalog.titles is not None:
            names = (names + " (" + catalog.titles + ")").fill_null(names)
        fees = some(names.filter(unwanted).to_list(), 30)
        notes.append(
            f"Left out as postage or fees: {fees}. --keep ID keeps one; --exclude ID adds one."
        )
    if excluded := _codes(items, exclude, "--exclude", notes):
        notes.append(f"Left out {counted(len(excluded), 'item')} that --exclude names.")
        unwanted[excluded] = True
    return unwanted


def _codes(items: Ids, ids: Iterable[Id], option: str, notes: list[str]) -> list[int]:
    codes = {each: items.code(each) for each in _id_tuple(ids)}
    if absent := [str(each) for each, code in codes.items() if code == UNKNOWN]:
        notes.append(f"{option} names items that the log lacks: {some(absent)}.")
    return [code for code in codes.values() if code != UNKNOWN]


def purchases(events: Interactions, table: Table, names: dict[str, str]) -> Flags:
    quantity = np.ones(len(events))
    if "quantity" in names:
        quantity[:] = read_numbers(table, names["quantity"]).fill_null(1).to_numpy()
    if "status" in names and not table.frame[names["status"]].dtype.is_nested():
        status = per_distinct(table.frame[names["status"]], orders.is_cancelled)
        cancelled = status.to_numpy() & (quantity > 0)
        if cancelled.any():
            table.notes.append(
                f"Left out {counted(int(cancelled.sum()), 'line')} of cancelled orders."
            )
        quantity[cancelled] = np.nan
    bought = orders.still_bought(events, quantity)
    if returns := int((quantity < 0).sum()):
        whole = counted(int((quantity > 0).sum() - bought.sum()), "purchase")
        table.notes.append(f"Netted {counted(returns, 'return')}, which cancelled {whole} whole.")
    if empty := int((quantity == 0).sum()):
        table.notes.append(f"Left out {counted(empty, 'line')} with a quantity of 0.")
    return bought


def _without_guest_account(events: Interactions, notes: list[str]) -> Interactions:
    account = orders.guest_account(events)
    if account == GUEST:
        return events
    notes.append(f"Took customer {events.users.labels[account]} for the shop's guest account.")
    user = np.where(events.user == account, np.int32(GUEST), events.user)
    return replace(events, user=user).compact()


def _in_order(events: Interactions, timed_at_end: bool, notes: list[str]) -> Interactions:
    """Equal times in the order that they happened, and each time as that of the event's start."""
    if runs_newest_first(events, notes):
        events = events.take(np.arange(len(events))[::-1])
    return timed_at_start(events) if timed_at_end else events


def runs_newest_first(events: Interactions, notes: list[str]) -> bool:
    """Whether a log is to be read from the bottom."""
    if events.time is None:
        return False
    time, user = events.time[:HEAD_ROWS], events.user[:HEAD_ROWS]
    own = user[1:] == user[:-1]
    earlier, later = time[1:] < time[:-1], time[1:] > time[:-1]
    for pairs in (own, np.True_):  # Within each user's rows, or else down the whole file.
        falls, rises = np.count_nonzero(earlier & pairs), np.count_nonzero(later & pairs)
        if falls + rises:
            break
    if newest_first := bool(falls > 20 * rises):
        notes.append("The log runs newest first, so equal times were read from the bottom.")
    return newest_first


def timed_at_start(events: Interactions) -> Interactions:
    """Events that were timed at their end, with the times at which they began."""
    if events.duration is None or events.time is None:
        return events
    order = np.argsort(events.time, kind="stable")
    end = pl.Series(events.time[order]).replace(NO_TIME, None)
    start = starts_from_ends(pl.Series(events.user[order]), end, pl.Series(events.duration[order]))
    return replace(events.take(order), time=start.fill_null(NO_TIME).to_numpy(writable=True))


def _note_guests(events: Interactions, notes: list[str]) -> None:
    if guests := int(np.count_nonzero(events.user == GUEST)):
        use = (
            "They count towards popularity" if events.session is None else "Their baskets are used"
        )
        notes.append(
            f"Guests, with no user, have {counted(guests, 'row')}. {use}; they get no list."
        )


def _from_matrix(matrix: Any, rating_col: str | None) -> Interactions:
    cells = matrix.tocoo()
    stored = cells.data != 0
    if cells.ndim != 2 or not stored.any():
        raise InputError("the matrix needs a row for each user and at least one value")
    values = cells.data[stored].astype(np.float32)
    if np.isinf(values).any():
        raise InputError("the matrix holds an infinite value")
    rated = (
        looks_like_ratings(pl.Series(values).fill_nan(None))
        if rating_col is None
        else rating_col != NONE
    )
    doubt = rating_col is None and not rated and (values != 1).any()
    users, items = (Ids(pl.Series("id", np.arange(size))) for size in cells.shape)
    return Interactions(
        users,
        items,
        cells.row[stored].astype(np.int32),
        cells.col[stored].astype(np.int32),
        values if rated else None,
        notes=("Took the values for counts; rating_col='values' makes them ratings.",)
        * bool(doubt),
    )
