"""Applying a log's `Schema` to the pieces and the parts that tasks hold."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from offbeat.data.event_types import EventTypes
from offbeat.data.interactions import Interactions
from offbeat.data.netting import remaining_units
from offbeat.io.schema import completing
from offbeat.io.schema.applying import applied
from offbeat.io.schema.schema import Schema
from offbeat.io.tables.table import Hints
from offbeat.spark.flattening import ROW
from offbeat.spark.source import LogPiece


class Tally(NamedTuple):
    """How many rows there are of each type, and how many are no events, by reason."""

    words: Counter[str]
    left_out: Counter[str]

    def plus(self, other: Tally) -> Tally:
        return Tally(self.words + other.words, self.left_out + other.left_out)


class Cleaner(NamedTuple):
    schema: Schema
    hints: Hints

    def clean(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Any rows, with `ROW` and the columns that the schema uses, as clean columns."""
        columns = applied(self.schema, LogPiece.of(rows, self.hints)).with_columns(rows[ROW])
        # Codes of text mean nothing in another process.
        return columns.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})

    def event_rows(self, part: pl.DataFrame) -> tuple[pl.DataFrame, Tally]:
        """Those of a part's clean and completed rows that are events."""
        part = completing.with_copies(self.schema, part)
        wanted, left_out = completing.event_rows(self.schema, part)
        part = part.drop(completing.MARKS, strict=False)
        part = part if wanted is None else part.filter(wanted)
        return part, Tally(completing.word_counts(part), left_out)

    def standing(self, types: EventTypes, left_out: list[str], part: pl.DataFrame) -> pl.DataFrame:
        """A part's events, netted and without the items that are `left_out`."""
        part = self.event_rows(part)[0]
        if left_out:
            part = part.filter(~pl.col("item").cast(pl.String).is_in(left_out))
        if part.is_empty() or not {"type", "quantity"} & {*part.columns}:
            return part
        step = -1 if self.schema.newest_first else 1
        units = remaining_units(Interactions.from_frame(part[::step], types))[::step].copy()
        if "quantity" in part:
            part = part.with_columns(quantity=units)
        return part.filter(units > 0)
