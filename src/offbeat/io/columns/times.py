"""Times as people write them, to microseconds since 1970 in UTC."""

import re

import numpy as np
import polars as pl

from offbeat.data.ids import mapped, per_distinct
from offbeat.data.interactions import DAY, MINUTE, NO_TIME, SECOND
from offbeat.errors import InputError
from offbeat.io.columns.numbers import as_numbers, is_blank
from offbeat.io.tables.table import Table, is_text
from offbeat.kernels.types import Longs

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_MONTHS = dict(
    zip("jan feb mar apr may jun jul aug sep oct nov dec".split(), range(1, 13), strict=True)
)
_DECORATION = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +|\b(\d\d?)(st|nd|rd|th)\b"
_WRITTEN = (
    r"^(?<a>\d{1,4}|[a-z]{3,9})(?<mark>[-/., ]+)(?<b>\d\d?|[a-z]{3,9})[-/., ]+(?<c>\d{1,4})"
    r"((t|,? +(at )?)(?<hour>\d\d?)[:.](?<minute>\d\d)([:.](?<second>\d\d([.,]\d+)?))?"
    r"\s*(?<half>[ap])?(\.?m\.?)?)?\s*(z|utc|gmt)?"
    r"((?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
#: Days from a spreadsheet's day 0 to 1970, and the serial numbers of 1980 and 2064.
_SERIAL_1970, _SERIAL_LOW, _SERIAL_HIGH = 25_569, 29_221, 60_000


def read_times(table: Table, name: str) -> Longs:
    """A column of times, `NO_TIME` where blank. A time without a zone is taken as UTC."""
    column, unit = table.frame[name], 1
    if column.dtype in (pl.Date, pl.Datetime):
        times = column.dt.epoch("us")
    elif column.dtype.is_numeric() or column.dtype == pl.Null:
        times, unit = _from_numbers(table, column if column.dtype.is_integer() else _floats(column))
    elif is_text(column):
        times = per_distinct(column, lambda text: as_times(table, text))
    else:
        raise InputError(f"{table.name}: column {name!r} holds {column.dtype}, not times")
    if times.null_count() > column.null_count():
        unread = times.is_null() & ~per_distinct(column, is_blank)
        table.refuse(unread, name, "is not a time (--time-col names another column, or none)")
    scaled = mapped(times.fill_null(0), np.int64, lambda piece: piece * unit)
    if times.null_count():
        scaled[times.is_null().to_numpy()] = NO_TIME
    return scaled


def as_times(table: Table, text: pl.Series) -> pl.Series:
    """The times among text from `table`; null for the rest."""
    text = text.cast(pl.String)
    sample = text.head(1000).drop_nulls()
    if sample.str.contains(r"^ *-?\d+([.,]\d+)?([eE]\+?\d+)? *$").sum() * 2 > len(sample):
        counts, unit = _from_numbers(table, as_numbers(table, text))
        return counts * unit
    if len(sample) and (iso := _ISO.fullmatch(sample[0])):
        zone = {None: "", "Z": "Z"}.get(iso[3], "%z")
        layout = f"%Y-%m-%d{iso[1]}%H:%M:%S{'%.f' if iso[2] else ''}{zone}"
        parse = pl.first().str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        times = text.to_frame().select(parse.dt.epoch("us")).to_series()
        if times.null_count() == text.null_count():
            return times
    distinct = text.drop_nulls().unique(maintain_order=True)
    return text.replace_strict(distinct, _from_writing(table, distinct), return_dtype=pl.Int64)


def _floats(column: pl.Series) -> pl.Series:
    return column.cast(pl.Float64).fill_nan(None)


def _from_numbers(table: Table, numbers: pl.Series) -> tuple[pl.Series, int]:
    """Whole numbers, and the microseconds in one of their units."""
    low, high = numbers.min(), numbers.max()
    if not isinstance(low, int | float) or not isinstance(high, int | float):
        return numbers.cast(pl.Int64), 1
    for layout, scale in (("%Y%m%d", 1e4), ("%Y%m%d%H%M", 1e8), ("%Y%m%d%H%M%S", 1e10)):
        if 1950 * scale < low and high < 2100 * scale:
            dates = numbers.cast(pl.Int64).cast(pl.String).str.to_datetime(layout, strict=False)
            if dates.null_count() == numbers.null_count():
                return dates.dt.epoch("us"), 1
    if low > _SERIAL_LOW and high < _SERIAL_HIGH:
        table.notes.append(f"Read {numbers.name} as a spreadsheet's day numbers.")
        seconds: pl.Series = (_floats(numbers) - _SERIAL_1970) * (DAY // SECOND)
        return seconds.round().cast(pl.Int64), SECOND
    # The size tells the unit: 1e11 seconds is in the year 5138, and 1e11 milliseconds in 1973.
    thousands = sum(max(high, -low) >= size for size in (1e11, 1e14, 1e17))
    if thousands and low < 5e9 and numbers.is_between(5e8, 5e9).any():
        raise InputError(
            f"{table.name}: column {numbers.name!r} mixes seconds with smaller units, "
            f"from {low:.0f} to {high:.0f}"
        )
    if numbers.dtype.is_float():
        scaled: pl.Series = numbers * (SECOND / 1000**thousands)
        return scaled.round().cast(pl.Int64, strict=False), 1
    whole: pl.Series = numbers.cast(pl.Int64, strict=False)
    return (whole // 1000, 1) if thousands == 3 else (whole, SECOND // 1000**thousands)


def _from_writing(table: Table, text: pl.Series) -> pl.Series:
    plain = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(_DECORATION, "${2}")
    fields = plain.str.strip_chars().str.extract_groups(_WRITTEN).struct.unnest()
    orders = [table.hints.date_order] if table.hints.date_order else list(_ORDERS)
    days = {order: fields.select(_day(order)).to_series() for order in orders}
    fewest = min(each.null_count() for each in days.values())
    best, *rivals = (order for order in orders if days[order].null_count() == fewest)
    if best == "dmy" and "mdy" in rivals:
        # Nobody writes the month first with dots.
        differ = (days["dmy"] != days["mdy"]) & ~fields["mark"].str.starts_with(".")
        if differ.any():
            raise InputError(
                f"{table.name}: nothing in column {text.name!r} tells day from month, as in "
                f"{text.filter(differ)[0]!r}; set --date-order dmy or --date-order mdy"
            )
    if len(orders) > 1 and not all(days[best].equals(other) for other in days.values()):
        table.notes.append(f"Read the dates in {text.name} {_ORDERS[best]}.")
    return days[best].cast(pl.Int64) * DAY + fields.select(_clock()).to_series()


def _day(order: str) -> pl.Expr:
    """Days since 1970. `order` counts only where neither a long year nor a month's name tells."""

    def read(order: str) -> pl.Expr:
        year, month, day = (pl.col("abc"[order.index(part)]) for part in "ymd")
        short = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19")) + year
        year = (
            pl.when(year.str.len_bytes() == 2)
            .then(short)
            .when(year.str.len_bytes() == 4)
            .then(year)
        )
        month = month.str.head(3).replace({name: str(at) for name, at in _MONTHS.items()})
        date = pl.concat_str(year, month, day, separator="-")
        return date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)

    return (
        pl.when(pl.col("a").str.contains("^[a-z]"))
        .then(read("mdy"))
        .when(pl.col("a").str.len_bytes() == 4)
        .then(read("ymd"))
        .when(pl.col("b").str.contains("^[a-z]"))
        .then(read("dmy"))
        .otherwise(read(order))
    )


def _clock() -> pl.Expr:
    """Microseconds since midnight in UTC."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    hour, minute, second = number("hour"), number("minute"), number("second")
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    zone = number("zone_hour") * 60 + number("zone_minute")
    minutes = hour * 60 + minute + pl.when(pl.col("sign") == "-").then(zone).otherwise(-zone)
    return pl.when(valid).then(minutes * MINUTE + second * SECOND).round().cast(pl.Int64)
