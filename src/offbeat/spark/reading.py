"""A log in Spark as parts that share no user, by the rules of `offbeat.read`."""

import logging
import math
from collections import Counter
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl
from pyspark import RDD
from pyspark.sql import Column
from pyspark.sql import functions as sql

from offbeat.data.catalog import Catalog
from offbeat.data.event_types import EventTypes
from offbeat.data.histories import NO_TIMES
from offbeat.data.ids import Ids, id_text
from offbeat.data.interactions import Interactions
from offbeat.io.columns.numbers import is_blank
from offbeat.io.items import attribute_notes, catalog_from_log
from offbeat.io.log import nothing_left, timed_at_start
from offbeat.io.options import Options as Options
from offbeat.io.schema import completing
from offbeat.io.schema.applying import ITEM_ROLES, item_ids
from offbeat.io.schema.deciding import decide
from offbeat.io.tables.arrow import from_arrow
from offbeat.io.tables.table import Table
from offbeat.io.unwanted import unwanted_items
from offbeat.kernels.types import Codes, Longs
from offbeat.spark.cleaning import Cleaner, Tally
from offbeat.spark.flattening import ROW, quoted
from offbeat.spark.parts import clean_parts, regrouped
from offbeat.spark.source import LogPiece, Source

#: The events in a part, which is what one task holds at a time.
PART_EVENTS = 2_000_000
_OWNER = ("user", "session")


class Ordering(NamedTuple):
    newest_first: bool
    timed_at_end: bool
    types: EventTypes

    def events(self, part: pl.DataFrame) -> Interactions:
        """A part's events, coded against its own users and items, and the whole log's types."""
        events = Interactions.from_frame(part.reverse() if self.newest_first else part, self.types)
        return timed_at_start(events) if self.timed_at_end else events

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
        self._source = source = Source.of(events, options)
        self.schema = schema = decide(source.sample(), options)
        self.spark, self._listed, notes = source.rows.sparkSession, listed, source.table.notes
        cleaner = Cleaner(schema, source.table.hints)
        parts = self._by_owner(cleaner)
        tallies = parts.map(lambda part: cleaner.event_rows(part)[1])
        tally = tallies.fold(Tally(Counter(), Counter()), Tally.plus)
        notes += completing.about_left_out(schema, tally.left_out)
        self.types = schema.types(tally.words)
        self.ordering = Ordering(schema.newest_first, schema.timed_at_end, self.types)
        #: Whose sequences there are: users', or in a log without any, baskets'.
        self.owner = "session" if schema.columns.keys() & _OWNER == {"session"} else "user"
        #: Fees and excluded items.
        self.left_out = self._unwanted(options, notes)
        standing = partial(cleaner.standing, self.types, self.left_out)
        self.parts = parts.map(standing).filter(lambda part: part.height > 0)
        sampled = cleaner.clean(source.table.frame.with_row_index(ROW))
        #: The events among the sampled rows, as a part holds them.
        self.head = cleaner.standing(self.types, [], completing.completed(schema, sampled))
        if self.head.is_empty():
            self.head = next(iter(self.parts.take(1)), self.head)
        if self.head.is_empty():
            raise nothing_left(source.table.name, notes)
        #: A few of those, with an owner if any has one.
        self.clean_sample = self.head.sort(pl.col(self.owner).is_null(), ROW).head(4)
        for note in notes:
            logging.getLogger("offbeat").info(note)

    @cached_property
    def catalog(self) -> Catalog | None:
        """What the log's own columns say about its items."""
        if not self.schema.attributes:
            return None
        table, ids, codes = self._by_item
        catalog = catalog_from_log(table, self.schema, ids, codes)
        for note in attribute_notes(catalog, self._listed):
            logging.getLogger("offbeat").info(note)
        return catalog

    @cached_property
    def _by_item(self) -> tuple[Table, Ids, Codes]:
        """A row for each item with the typical value of each attribute, and the rows' items."""
        source, keys = self._source, self.schema.used(*ITEM_ROLES)
        typical = {
            name: (_median_price if attribute == "price" else _commonest)(source, name)
            for name, attribute in self.schema.attributes.items()
            if name not in keys
        }
        rows = source.rows.groupBy(*map(source.column, keys)).agg(sql.count("*"), *typical.values())
        frame = from_arrow(rows.toArrow())
        frame.columns = [*keys, ROW, *typical]
        table = LogPiece.of(frame, source.table.hints)
        return table, *Ids.factorize(item_ids(self.schema, table))

    def _unwanted(self, options: Options, notes: list[str]) -> list[str]:
        if not self.schema.shop and not options.exclude:
            return []
        items, catalogs = self._by_item[1], (self._listed, self.catalog)
        unwanted = unwanted_items(items, catalogs, self.schema.shop, options, notes)
        return [id_text(each) for each in (*items.labels.filter(unwanted), *options.exclude)]

    def _by_owner(self, cleaner: Cleaner) -> RDD[pl.DataFrame]:
        """Clean rows, brought together for each step that completes them, and then by owner."""
        source, steps = self._source, completing.steps(self.schema)
        rows = source.rows.select(*map(source.column, self.schema.used()), quoted(ROW))
        count = math.ceil(source.row_count / PART_EVENTS)
        count = max(self.spark.sparkContext.defaultParallelism, count)
        first, *later = [*((key,) for key in steps), _OWNER]
        parts = clean_parts(rows, cleaner, first, count, 2 * PART_EVENTS)
        for step, keys in zip(steps.values(), later, strict=True):
            parts = regrouped(parts.map(partial(step, self.schema)), keys)
        return parts


def _commonest(source: Source, name: str) -> Column:
    column = source.column(name)
    return sql.mode(sql.when(column.cast("string") != "", column), deterministic=True)


def _median_price(source: Source, name: str) -> Column:
    text = source.table.frame[name].cast(pl.String).str.strip_chars()
    unusual = text.cast(pl.Float64, strict=False).is_null() & ~is_blank(text)
    source.table.refuse(unusual, name, "cannot be read on Spark; make it a number")
    price = sql.nanvl(source.column(name).try_cast("double"), sql.lit(0))
    return sql.median(sql.when(price > 0, price))
