"""A log in Spark as parts that share no user, by the rules of `offbeat.read`."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark import RDD
from pyspark.sql import Column
from pyspark.sql import functions as sql

from offbeat.data.catalog import Catalog
from offbeat.data.histories import NO_TIMES
from offbeat.data.ids import Id, id_text
from offbeat.data.interactions import Interactions
from offbeat.io import log
from offbeat.io.columns.events import is_shop
from offbeat.io.columns.ids import NOBODY, read_id_column
from offbeat.io.columns.names import END_TIMES, name_key
from offbeat.io.columns.numbers import is_blank
from offbeat.io.formats import orders
from offbeat.io.items import Kinds, attribute_columns, attribute_notes, catalog_from_columns
from offbeat.io.tables.arrow import from_arrow
from offbeat.io.tables.table import Hints, Table
from offbeat.kernels.types import Longs
from offbeat.spark.cleaning import ORDER_ROLES, Cleaner
from offbeat.spark.parts import clean_parts, regrouped
from offbeat.spark.source import ROW, LogPiece, Source, quoted

#: The events in a part, which is what one task holds at a time.
PART_EVENTS = 2_000_000
_OWNER = ("user", "session")


@dataclass(frozen=True)
class Options:
    """The keywords of `offbeat.read` that apply to a table."""

    user_col: str | None = None
    item_col: str | None = None
    rating_col: str | None = None
    time_col: str | None = None
    session_col: str | None = None
    quantity_col: str | None = None
    exclude: Iterable[Id] = ()
    keep: Iterable[Id] = ()
    kinds: Kinds | None = None
    date_order: str | None = None

    @classmethod
    def split(cls, keywords: Mapping[str, Any]) -> tuple["Options", dict[str, Any]]:
        """These options, and the other keywords."""
        rest = dict(keywords)
        return cls(**{f.name: rest.pop(f.name) for f in fields(cls) if f.name in rest}), rest


class Ordering(NamedTuple):
    newest_first: bool
    timed_at_end: bool

    def events(self, part: pl.DataFrame) -> Interactions:
        """A part's events, coded against its own users and items."""
        events = Interactions.from_frame(part.reverse() if self.newest_first else part)
        return log.timed_at_start(events) if self.timed_at_end else events

    def times(self, part: pl.DataFrame) -> Longs:
        """When a part's events began."""
        if self.timed_at_end and (time := self.events(part).time) is not None:
            return time
        return part["time"].to_numpy() if "time" in part else NO_TIMES


class Log:
    """`parts` has clean frames in the log's order, one to a partition unless it would be empty.

    The titles in `listed` tell which items are fees.
    """

    def __init__(self, events: Any, options: Options, listed: Catalog | None = None) -> None:
        self._source = source = Source.of(events, Hints(date_order=options.date_order))
        given = {role: getattr(options, f"{role}_col") for role in log.NAMED_ROLES}
        names = {role: each.column for role, each in log.log_columns(source.head, given).items()}
        self._names, self._kinds, self.spark = names, options.kinds, source.rows.sparkSession
        self._listed = listed
        self._cleaner, rows = Cleaner.of(source, names)
        notes = [f"Columns: {', '.join(f'{role} = {name}' for role, name in names.items())}."]
        #: The clean form of the log's first rows.
        self.head = self._clean(source.head.frame)
        #: A few clean rows, with a value in every column that has any.
        self.clean_sample = self._clean(self._cleaner.schema_sample, notes)
        #: Whose sequences there are: users', or in a log without any, baskets'.
        self.owner = (
            "user" if self.clean_sample["user"].count() or "session" not in self.head else "session"
        )
        self.ordering = Ordering(
            log.runs_newest_first(Interactions.from_frame(self.head), notes),
            name_key(names.get("time", "")) in END_TIMES,
        )
        #: Fees and excluded items.
        self.left_out = self._unwanted(options, listed, notes)
        count = max(self.spark.sparkContext.defaultParallelism, math.ceil(rows / PART_EVENTS))
        wanted = partial(_wanted_rows, is_shop(names), self.left_out)
        self.parts = self._by_owner(count, notes).map(wanted).filter(lambda part: part.height > 0)
        for note in notes:
            logging.getLogger("offbeat").info(note)

    @cached_property
    def catalog(self) -> Catalog | None:
        """What the log's own columns say about its items."""
        head, used = self._source.head, set(self._names.values())
        rows = self.head
        if is_shop(self._names) and "session" in rows:
            rows = _with_customers(None, rows)
        described = attribute_columns(head, Interactions.from_frame(rows), used, self._kinds)
        if not described:
            return None
        table, events = self._by_item(described)
        catalog = catalog_from_columns(table, events, described, self._kinds)
        for note in attribute_notes(catalog, self._listed):
            logging.getLogger("offbeat").info(note)
        return catalog

    def _clean(self, rows: pl.DataFrame, notes: list[str] | None = None) -> pl.DataFrame:
        rows = rows.select(self._cleaner.schema_sample.columns).with_row_index(ROW)
        return self._cleaner.clean(rows, notes)

    def _by_item(self, described: dict[str, str]) -> tuple[Table, Interactions]:
        """A row for each item, with the typical value of each column."""
        source, item = self._source, self._names["item"]
        typical = [
            (_median_price if attribute == "price" else _commonest)(source, name)
            for name, attribute in described.items()
        ]
        by_item = source.rows.groupBy(source.column(item)).agg(sql.count("*"), *typical)
        frame = from_arrow(by_item.toArrow())
        frame.columns = [item, ROW, *described]
        table = LogPiece.of(frame, source.head.hints)
        ids = read_id_column(table, item, required=True)
        return table, Interactions.from_frame(pl.DataFrame({"user": ids, "item": ids}))

    def _unwanted(self, options: Options, listed: Catalog | None, notes: list[str]) -> list[str]:
        excluded = [options.exclude] if isinstance(options.exclude, str) else list(options.exclude)
        if not (shop := is_shop(self._names)) and not excluded:
            return []
        items = self.catalog.ids if self.catalog else self._by_item({})[1].items
        named = log.naming(items, listed, self.catalog)
        unwanted = log.unwanted_items(items, named, shop, excluded, options.keep, notes)
        return [id_text(each) for each in (*items.labels.filter(unwanted), *excluded)]

    def _by_owner(self, count: int, notes: list[str]) -> RDD[pl.DataFrame]:
        source, cleaner, names = self._source, self._cleaner, self._names
        rows = source.rows.select(*map(source.column, cleaner.schema_sample.columns), quoted(ROW))
        if not (is_shop(names) and "user" in names and "session" in self.head):
            return clean_parts(rows, cleaner, _OWNER, count, 2 * PART_EVENTS)
        baskets = clean_parts(rows, cleaner, ("session",), count, 2 * PART_EVENTS)
        return regrouped(baskets.map(partial(_with_customers, self._guest_account(notes))), _OWNER)

    def _guest_account(self, notes: list[str]) -> str | None:
        user, basket = (self._source.column(self._names[role]) for role in ("user", "session"))
        named = self._source.rows.where(~sql.lower(user.cast("string")).isin(NOBODY))
        counts = named.groupBy(user).agg(sql.count_distinct(basket).alias("baskets"))
        users, baskets = zip(*counts.orderBy(sql.desc("baskets")).take(2), (None, 0), strict=True)
        if not orders.is_guest_account(users[0], np.array(baskets)):
            return None
        notes.append(f"Took customer {id_text(users[0])} for the shop's guest account.")
        return id_text(users[0])


def _commonest(source: Source, name: str) -> Column:
    column = source.column(name)
    return sql.mode(sql.when(column.cast("string") != "", column), deterministic=True)


def _median_price(source: Source, name: str) -> Column:
    text = source.head.frame[name].cast(pl.String).str.strip_chars()
    unusual = text.cast(pl.Float64, strict=False).is_null() & ~is_blank(text)
    source.head.refuse(unusual, name, "cannot be read on Spark; make it a number")
    price = sql.nanvl(source.column(name).try_cast("double"), sql.lit(0))
    return sql.median(sql.when(price > 0, price))


def _with_customers(guest_account: str | None, baskets: pl.DataFrame) -> pl.DataFrame:
    user = orders.with_customers(baskets["user"], baskets["session"])
    return baskets.with_columns(user=user.set(user.cast(pl.String).is_in([guest_account]), None))


def _wanted_rows(shop: bool, left_out: list[str], part: pl.DataFrame) -> pl.DataFrame:
    if shop:
        names = {role: role for role in ORDER_ROLES if role in part}
        part = part.filter(
            log.purchases(Interactions.from_frame(part), LogPiece.of(part, Hints()), names)
        )
    if left_out:
        part = part.filter(~pl.col("item").cast(pl.String).is_in(left_out))
    return part.drop(ORDER_ROLES, strict=False)
