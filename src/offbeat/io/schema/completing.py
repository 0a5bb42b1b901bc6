"""What rows take from the other rows of their order or browser, and which rows are events."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from offbeat.data.interactions import NO_TIME
from offbeat.io.schema.schema import Schema
from offbeat.io.tables.table import Table, counted
from offbeat.kernels.types import Flags

#: The columns that serve only to find the rows that are no events.
MARKS = ("cancelled", "weightless", "copy")
Step = Callable[[Schema, pl.DataFrame], pl.DataFrame]


def steps(schema: Schema) -> dict[str, Step]:
    """The steps that a log needs, each under the column whose rows it must see together."""
    found: dict[str, Step] = {}
    by_order = any(reversal.per_order for reversal in schema.reversals)
    if "session" in schema.columns and (by_order or schema.shop):
        found["session"] = _from_own_order
    if "order" in schema.columns:
        found["order"] = _from_whole_refunds
    if "anonymous" in schema.columns:
        found["anonymous"] = _from_own_browser
    return found


def completed(schema: Schema, rows: pl.DataFrame) -> pl.DataFrame:
    """The applied rows of a whole log, after all `steps`."""
    for step in steps(schema).values():
        rows = step(schema, rows)
    return rows


def _from_own_order(schema: Schema, rows: pl.DataFrame) -> pl.DataFrame:
    """Some exports write an order's customer, time and status on only one of its lines."""
    in_order = pl.col("session").is_not_null()
    if "user" in schema.columns and rows["user"].null_count():
        rows = rows.with_columns(
            user=pl.coalesce("user", pl.when(in_order).then(_only("user", "session")))
        )
    if "time" in rows and rows["time"].min() == NO_TIME:
        time = pl.col("time")
        latest = time.max().over("session", "user")
        rows = rows.with_columns(
            time=pl.when(in_order, time == NO_TIME).then(latest).otherwise(time)
        )
    if "order cancelled" in rows:
        marked = pl.col("order cancelled")
        marked |= in_order & marked.any().over("session", "user")
        marked |= pl.col("cancelled") if "cancelled" in rows else False
        rows = rows.with_columns(cancelled=marked).drop("order cancelled")
    return rows


def _from_whole_refunds(schema: Schema, rows: pl.DataFrame) -> pl.DataFrame:
    """A tracker names no item when it refunds all of an order."""
    whole = pl.col("type").cast(pl.String).is_in(schema.refund_words) & pl.col("item").is_null()
    marked = pl.col("order").is_not_null() & whole.any().over("order")
    marked |= pl.col("cancelled") if "cancelled" in rows else False
    return rows.with_columns(cancelled=marked).drop("order")


def _from_own_browser(schema: Schema, rows: pl.DataFrame) -> pl.DataFrame:
    """A row without a user is that of the one user who signed in there, or else the visitor's."""
    rows = rows.cast({"user": pl.String, "anonymous": pl.String})
    signed_in = pl.when(pl.col("anonymous").is_not_null()).then(_only("user", "anonymous"))
    visitor = schema.anonymous_prefix + pl.col("anonymous")
    return rows.with_columns(user=pl.coalesce("user", signed_in, visitor)).drop("anonymous")


def _only(name: str, group: str) -> pl.Expr:
    """The one value that a column has in each group; null if it has several."""
    code = pl.col(name).hash().cast(pl.UInt64)
    code = pl.when(pl.col(name).is_not_null()).then(code)
    agree = code.min().over(group) == code.max().over(group)
    return pl.when(agree).then(pl.col(name).first(ignore_nulls=True).over(group))


def with_copies(schema: Schema, rows: pl.DataFrame, table: Table | None = None) -> pl.DataFrame:
    """With a mark on the plays that an export, or two that overlap in `table`, hold twice."""
    play = [name for name in ("user", "item", "time", "duration", "type") if name in rows]
    if schema.exporter.has_copies:
        return rows.with_columns(copy=~pl.struct(play).is_first_distinct())
    if not (schema.exporter.listening and table and table.parts):
        return rows
    # Here a play twice in one file is real.
    starts = [start for start, _ in table.parts]
    part = pl.Series(np.searchsorted(starts, np.arange(rows.height), side="right"))
    numbered = rows.with_columns(part=part).with_columns(
        nth=pl.int_range(pl.len()).over(*play, "part")
    )
    return rows.with_columns(numbered.select(copy=~pl.struct(*play, "nth").is_first_distinct()))


def event_rows(schema: Schema, rows: pl.DataFrame) -> tuple[Flags | None, Counter[str]]:
    """Which rows are events, or None if all are; and how many others there are, by reason."""
    reasons = {}
    if rows["item"].null_count():
        what = "of podcasts or unknown tracks" if schema.exporter.listening else "without an item"
        reasons[what] = pl.col("item").is_null()
    if schema.exporter.listening and "time" in rows:
        reasons["without a date"] = pl.col("time") == NO_TIME
    if "copy" in rows:
        reasons["as copies of others"] = pl.col("copy")
    if "weightless" in rows:
        reasons[f"with 0 in {schema.used('sign', 'count')[0]}"] = pl.col("weightless")
    if "cancelled" in rows:
        reasons["of cancelled orders"] = _cancelled(rows)
    gone, counts = np.zeros(rows.height if reasons else 0, np.bool_), Counter[str]()
    for reason, marked in reasons.items():
        new = rows.select(marked).to_series().to_numpy() & ~gone
        gone |= new
        counts[reason] = int(new.sum())
    return ~gone if gone.any() else None, +counts


def _cancelled(rows: pl.DataFrame) -> pl.Expr:
    """A refund's own line stays to be netted, unless the line that it refunds goes too."""
    cancelled = pl.col("cancelled")
    if "quantity" not in rows:
        return cancelled
    bought = cancelled & (pl.col("quantity").fill_null(1) >= 0)
    if "session" not in rows or not rows.select((cancelled & ~bought).any()).item():
        return bought
    return bought | (cancelled & bought.any().over("user", "session", "item"))


def about_left_out(schema: Schema, counts: Mapping[str, int]) -> list[str]:
    """The notes on the rows that are no events."""
    noun = "play" if schema.exporter.listening else "line" if schema.shop else "row"
    return [f"Left out {counted(count, noun)} {reason}." for reason, count in counts.items()]


def word_counts(rows: pl.DataFrame) -> Counter[str]:
    """How many rows there are of each type."""
    if "type" not in rows:
        return Counter()
    return Counter(dict(rows.group_by("type").len().cast({"type": pl.String}).iter_rows()))
