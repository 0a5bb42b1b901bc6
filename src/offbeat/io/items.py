"""An items file, or a log's own columns, as a `Catalog`."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.joins import lent_attributes
from offbeat.errors import InputError
from offbeat.io.columns.attributes import commonest_by_item, median_by_item, typed_attribute
from offbeat.io.columns.counterparts import counterparts
from offbeat.io.columns.ids import read_id_column
from offbeat.io.columns.names import ITEM_NOUNS, USUAL, matching, name_key
from offbeat.io.columns.numbers import as_numbers, is_blank, numbers_among
from offbeat.io.columns.times import TimeFormat
from offbeat.io.formats import movielens
from offbeat.io.options import Kinds
from offbeat.io.roles.choices import find_column
from offbeat.io.schema.schema import Schema
from offbeat.io.tables.sources import read_table
from offbeat.io.tables.table import Hints, Table, counted, is_text, some
from offbeat.kernels.types import Codes

#: Beside `product_id`, a column `product` holds names.
_ID_NAMES = [name for name in USUAL["item"] if name not in ITEM_NOUNS.split()[1:]]
_DATE = r"^\d{1,4}[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d{2,4}\b"


def read_items(
    source: Any,
    *,
    item_col: str | None = None,
    kinds: Kinds | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> Catalog:
    """Read a table with one row for each item.

    Args:
        source: A file or a table, as for `offbeat.read`.
        item_col: The column of ids; by default it is found by its name.
        kinds: For some columns, `number`, `boolean`, `category`, `terms`, `text` or `vector`, in
            place of the kind that is inferred.
        encoding, separator, decimal, date_order, sheet, header: As in `offbeat.read`.

    Returns:
        The items' titles and attributes.

    Example:
        >>> offbeat.read_items("demo/tracks.csv", kinds={"price": "category"}).kinds["price"]
        'category'
    """
    hints = Hints(encoding, separator, decimal, date_order, sheet, header)
    return read_items_of_log(source, None, item_col, kinds, hints)


def read_items_of_log(
    source: Any,
    logs_column: str | None,
    item_col: str | None = None,
    kinds: Kinds | None = None,
    hints: Hints | None = None,
) -> Catalog:
    """`read_items`. Of several columns of ids, it takes the one named like the log's."""
    if isinstance(source, Catalog):
        return source
    table = read_table(source, replace(hints or Hints(), columns=(item_col,)), "items")
    if item_col is None and logs_column and matching([logs_column], _ID_NAMES):
        item_col = next(iter(matching(table.frame.columns, [name_key(logs_column)])), None)
    return _listed(table, item_col, kinds, {})


def read_fresh_items(source: Any, fitted: Catalog | None) -> Catalog:
    """`read_items`, but a column that `fitted` has keeps its kind, whatever it holds today."""
    known = {
        name.casefold(): kind
        for name, kind in (fitted.kinds.items() if fitted else ())
        if fitted and (kind != "text" or fitted.attributes[name].count())  # else nothing told it
    }
    if isinstance(source, Catalog):
        table = Table(source.attributes, "the items", Hints())
    else:
        table = read_table(source, Hints(), "items")
    for name, own in counterparts(table.frame.columns, fitted).items():
        if kind := known.get(own.casefold()):
            known[name.casefold()] = kind
    if not isinstance(source, Catalog):
        return _listed(table, None, None, known)
    known = {name.casefold(): kind for name, kind in source.kinds.items()} | known
    return _catalog(table, source.ids, table.frame.get_columns(), source.title, None, known)


def _listed(table: Table, item_col: str | None, kinds: Kinds | None, known: Kinds) -> Catalog:
    table = movielens.with_genre_lists(table)
    key = _id_column(table) if item_col is None else find_column(table, item_col, "--items-id-col")
    ids, codes = Ids.factorize(read_id_column(table, key, required=True))
    first = np.unique(codes, return_index=True)[1]
    if repeated := len(codes) - len(first):
        table.notes.append(
            f"{table.name} repeats an item on {counted(repeated, 'row')}; the first counts."
        )
    columns = table.frame.drop(key).get_columns()
    names = [column.name for column in columns if column.count()]
    title = matching(names, USUAL["title"] + ITEM_NOUNS.split()) if table.named else names
    columns = [each.gather(first) for each in columns]
    catalog = _catalog(table, ids, columns, next(iter(title), None), kinds, known)
    for note in table.notes:
        logging.getLogger("offbeat").info(note)
    return replace(catalog, notes=tuple(table.notes))


def attribute_notes(logged: Catalog | None, listed: Catalog | None) -> list[str]:
    """A note of the attributes that a model takes from the log, if it takes any."""
    if logged is None:
        return []
    taken = list(logged.kinds) if listed is None else lent_attributes(logged, listed)
    return [f"Item attributes from the log: {some(taken, len(taken))}."] if taken else []


def catalog_from_log(table: Table, schema: Schema, ids: Ids, codes: Codes) -> Catalog | None:
    """Each item's median price, and its commonest value of the log's other attributes.

    `codes` has the item of each of the table's rows.
    """
    item, columns = pl.Series(codes), []
    for name, attribute in schema.attributes.items():
        column = table.frame[name]
        if attribute == "price":
            prices = numbers_among(table, column)
            column = median_by_item(
                item, prices.set((prices <= 0).fill_null(False), None), len(ids)
            )
        else:
            column = commonest_by_item(item, column, len(ids))
        columns.append(column.alias(attribute))
    kinds = {schema.attributes.get(name, name): kind for name, kind in schema.kinds.items()}
    return _catalog(table, ids, columns, "title", kinds, {}) if columns else None


def _id_column(table: Table) -> str:
    frame = table.frame
    keys = matching(frame.columns, _ID_NAMES) or matching(frame.columns, ["id"])
    keys = keys or matching(frame.columns, USUAL["item"])
    # A code that several items share, or that some lack, is not their id.
    keys = [name for name in keys if frame[name].drop_nulls().n_unique() == frame.height] or keys
    if len(keys) > 1:
        raise InputError(
            f"{table.name}: {keys[0]!r} and {keys[1]!r} could both be the item; "
            "choose one with --items-id-col"
        )
    first = frame.to_series()
    if keys or not table.named or (_is_plain(first.dtype) and first.is_unique().all()):
        return keys[0] if keys else first.name
    raise InputError(
        f"{table.name}: no column looks like the item among {some(frame.columns)}; "
        "name it with --items-id-col"
    )


def _catalog(
    table: Table,
    ids: Ids,
    columns: list[pl.Series],
    title: str | None,
    given: Kinds | None,
    known: Kinds,
) -> Catalog:
    """`given` has the kinds that the user set, and `known` those of a fit, by folded name."""
    attributes = replace(table, frame=pl.DataFrame(columns))
    wanted = {find_column(attributes, name, "--kind"): kind for name, kind in (given or {}).items()}
    typed, kinds = [], {}
    for column in columns:
        inner = getattr(column.dtype, "inner", column.dtype)
        if not _is_plain(inner) or (column.name.startswith("column_") and not column.count()):
            continue
        usual = known.get(column.name.casefold(), "text" if column.name == title else None)
        kind = wanted.get(column.name, usual)
        may_be_dates = kind in (None, "text") and column.name not in (*wanted, title)
        if may_be_dates and (dates := _iso_dates(table, column)) is not None:
            column, kind = dates, "text"
        values, kind = typed_attribute(column, partial(as_numbers, table), kind)
        if kind in ("number", "boolean") and is_text(column):
            unread = column.filter(values.is_null() & ~is_blank(column)).cast(pl.String)
            if len(unread):
                table.notes.append(
                    f"{column.name} is missing for {counted(len(unread), 'item')} with no {kind} "
                    f"there: {some(unread.unique(maintain_order=True).to_list(), 3)}."
                )
        typed.append(values)
        kinds[column.name] = kind
    shown = title if kinds.get(title or "") in ("text", "category") else None
    return Catalog(ids, pl.DataFrame(typed), kinds, shown)


def _iso_dates(table: Table, column: pl.Series) -> pl.Series | None:
    """A column of dates as text that sorts by date, so that a filter can compare it."""
    if column.dtype.is_temporal():
        return column.dt.to_string()
    if is_text(column) and column.count() and column.cast(pl.String).str.contains(_DATE).all():
        with suppress(InputError):  # Ambiguous dates stay as typed: no result rests on them.
            times = TimeFormat.of(table, column).from_text(table, column).cast(pl.Datetime("us"))
            if times.count() == column.count():
                return times.dt.to_string("%F %T").str.strip_suffix(" 00:00:00").alias(column.name)
    return None


def _is_plain(dtype: Any) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary)
