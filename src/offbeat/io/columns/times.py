"""Times as people write them, to microseconds since 1970 in UTC."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from offbeat.data.ids import mapped, per_distinct
from offbeat.data.interactions import DAY, MINUTE, NO_TIME, SECOND
from offbeat.errors import InputError
from offbeat.io.columns.numbers import as_numbers, decimal_mark, is_blank
from offbeat.io.tables.table import Table, is_text
from offbeat.kernels.types import Longs

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z| UTC| ?[+-]\d\d:?\d\d)?")
_MONTHS = dict(
    zip("jan feb mar apr may jun jul aug sep oct nov dec".split(), range(1, 13), strict=True)
)
_DECORATION = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +|\b(\d\d?)(st|nd|rd|th)\b"
_WRITTEN = (
    r"^(?<a>\d{1,4}|[a-z]{3,9})(?<mark>[-/., ]+)(?<b>\d\d?|[a-z]{3,9})[-/., ]+(?<c>\d{1,4})"
    r"((t|,? +(at )?)(?<hour>\d\d?)([:.](?<minute>\d\d)([:.](?<second>\d\d([.,]\d+)?))?)?"
    r"\s*(?<half>[ap])?(\.?m\.?)?)?\s*(z|utc|gmt)?"
    r"((?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)
_ZONES = {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
#: Rarer spellings, each with its usual one.
_RESPELLED = {
    r" \([a-z ]+\)$": "",  # JavaScript names the zone after its offset
    r"^([a-z]+ +\d\d?) ([\d:]+(?: \S+)?) (\d{4})$": "${1} ${3} ${2}",  # the year comes last
    r"^(\d{4})年(\d\d?)月(\d\d?)日": "${1}-${2}-${3}",
    r"^(\d{4}-\d\d)$": "${1}-01",
    **{f" {zone}$": f" {hours:+03}" for zone, hours in _ZONES.items()},
}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
#: Days from a spreadsheet's day 0 to 1970, and the serial numbers of 1980 and 2064.
_SERIAL_1970, _SERIAL_LOW, _SERIAL_HIGH = 25_569, 29_221, 60_000
_DIGITS = {"%Y%m%d": 1e4, "%Y%m%d%H%M": 1e8, "%Y%m%d%H%M%S": 1e10}
#: The size tells the unit: 1e11 seconds is in the year 5138, and 1e11 milliseconds in 1973.
_SIZES = (1e11, 1e14, 1e17)
_UNITS = ("seconds", "milliseconds", "microseconds", "nanoseconds")
_NUMBER = r"^ *-?\d+([.,]\d+)?([eE]\+?\d+)? *$"
#: A date that does not start with a long year, and has no month's name.
SHORT_DATE = r"^(?:[A-Za-z]+,? +| *)([0-9][0-9]?[-/. ]+[0-9][0-9]?[-/. ]+[0-9]{2,4})(?:$|[^0-9:])"
CLOCK = r"^\d\d?:\d\d"
_CURE = " (--time-col names another column, or none)"


class TimeFormat(NamedTuple):
    """How the cells of a column become times. One without a zone is in UTC."""

    kind: Literal["typed", "epoch", "digits", "serial", "text"]
    #: The unit of an epoch, the layout of digits, or the order of a short date's parts.
    detail: str | None = None
    mark: str = "."

    @classmethod
    def of(
        cls, table: Table, values: pl.Series, short_dates: Callable[[], pl.Series] | None = None
    ) -> TimeFormat:
        """From some values. All the column's `short_dates` are asked for if these leave doubt."""
        if values.dtype in (pl.Date, pl.Datetime):
            return cls("typed")
        if values.dtype.is_numeric() or values.dtype == pl.Null:
            return cls._of_numbers(_floats(values))
        if not is_text(values):
            raise InputError(
                f"{table.name}: column {values.name!r} holds {values.dtype}, not times{_CURE}"
            )
        text = values.cast(pl.String).drop_nulls()
        if (few := text.gather_every(len(text) // 1000 + 1)).str.contains(_NUMBER).sum() * 2 > len(
            few
        ):
            mark = decimal_mark(table, few)
            return cls._of_numbers(_floats(as_numbers(table, text, mark)))._replace(mark=mark)
        dates = text.str.extract(SHORT_DATE).drop_nulls().unique(maintain_order=True)
        if table.hints.date_order or dates.is_empty():
            return cls("text", table.hints.date_order)
        order = _date_order(dates) or (short_dates and _date_order(short_dates()))
        return cls("text", order or None)

    @classmethod
    def _of_numbers(cls, numbers: pl.Series) -> TimeFormat:
        numbers = numbers.filter(numbers != 0)
        if numbers.is_empty():
            return cls("epoch", _UNITS[0])
        for layout, scale in _DIGITS.items():
            within = numbers.is_between(1950 * scale, 2100 * scale).all()
            if within and not _from_digits(numbers, layout).null_count():
                return cls("digits", layout)
        if numbers.is_between(_SERIAL_LOW, _SERIAL_HIGH, closed="none").all():
            return cls("serial")
        usual = np.median(numbers.abs().to_numpy())
        return cls("epoch", _UNITS[int(np.searchsorted(_SIZES, usual, side="right"))])

    def __str__(self) -> str:
        if self.kind == "text":
            return f"dates with the {_ORDERS[self.detail]}" if self.detail else "dates"
        return {
            "typed": "dates",
            "epoch": f"{self.detail} since 1970",
            "digits": "dates in digits, as in 20210413",
            "serial": "a spreadsheet's day numbers",
        }[self.kind]

    def read(self, table: Table, name: str) -> Longs:
        """A column in microseconds since 1970, `NO_TIME` where blank."""
        column, unit = table.frame[name], 1
        if self.kind == "typed":
            times = column.dt.epoch("us")
        elif is_text(column):
            times = per_distinct(column, lambda text: self.from_text(table, text))
        else:
            times, unit = self._from_numbers(
                column if column.dtype.is_integer() else _floats(column)
            )
        if times.null_count() > column.null_count():
            blank = per_distinct(column, lambda text: is_blank(text) | _is_zero(text))
            table.refuse(times.is_null() & ~blank, name, f"is not a time, among {self}{_CURE}")
        scaled = mapped(times.fill_null(0), np.int64, lambda piece: piece * unit)
        if times.null_count():
            scaled[times.is_null().to_numpy()] = NO_TIME
        return scaled

    def from_text(self, table: Table, text: pl.Series) -> pl.Series:
        """The times among text from `table`; null for the rest."""
        text = text.cast(pl.String)
        if self.kind != "text":
            counts, unit = self._from_numbers(as_numbers(table, text, self.mark))
            return counts * unit
        first = text.head(1000).drop_nulls().first()
        if isinstance(first, str) and (iso := _ISO.fullmatch(first)):
            zone = re.sub("[+-].*", "%z", iso[3] or "")
            layout = f"%Y-%m-%d{iso[1]}%H:%M:%S{'%.f' if iso[2] else ''}{zone}"
            parse = pl.first().str.to_datetime(layout, time_unit="us", strict=False, cache=False)
            times = text.to_frame().select(parse.dt.epoch("us")).to_series()
            if times.null_count() == text.null_count():
                return times
        distinct = text.drop_nulls().unique(maintain_order=True)
        times = _from_writing(table, distinct, self.detail)
        return text.replace_strict(distinct, times, return_dtype=pl.Int64)

    def _from_numbers(self, numbers: pl.Series) -> tuple[pl.Series, int]:
        """Whole numbers, and the microseconds in one of their units."""
        if self.kind == "digits":
            return _from_digits(numbers, str(self.detail)), 1
        if self.kind == "serial":
            days = _floats(numbers).replace(0, None)
            seconds: pl.Series = (days - _SERIAL_1970) * (DAY // SECOND)
            return seconds.round().cast(pl.Int64, strict=False), SECOND
        usual = _UNITS.index(str(self.detail))
        ends = pl.Series([numbers.min(), numbers.max()], dtype=pl.Float64, strict=False).abs()
        if all(np.searchsorted(_SIZES, ends.fill_null(0).to_numpy(), side="right") == usual):
            return _from_epoch(numbers, usual)
        return _from_mixed_epochs(numbers, usual), 1


def _from_epoch(numbers: pl.Series, thousands: int) -> tuple[pl.Series, int]:
    """For numbers whose unit is a second divided so often by 1,000."""
    if numbers.dtype.is_float():
        scaled: pl.Series = numbers * (SECOND / 1000**thousands)
        return scaled.round().cast(pl.Int64, strict=False), 1
    whole: pl.Series = numbers.cast(pl.Int64, strict=False)
    return (whole // 1000, 1) if thousands == 3 else (whole, SECOND // 1000**thousands)


def _from_mixed_epochs(numbers: pl.Series, usual: int) -> pl.Series:
    """Each number in the unit that its size tells, or else the `usual` one."""
    size = _floats(numbers).abs().fill_null(0).to_numpy()
    told = np.searchsorted(_SIZES, size, side="right")
    told[(told == 0) & ((size < 5e8) | (size > 5e9))] = usual
    times = pl.Series(numbers.name, dtype=pl.Int64).extend_constant(None, len(numbers))
    for thousands in np.unique(told).tolist():
        counts, unit = _from_epoch(numbers, thousands)
        times = (counts * unit).zip_with(pl.Series(told == thousands), times)
    return times


def _from_digits(numbers: pl.Series, layout: str) -> pl.Series:
    digits = numbers.cast(pl.Int64, strict=False).cast(pl.String)
    return digits.str.to_datetime(layout, time_unit="us", strict=False).dt.epoch("us")


def _floats(column: pl.Series) -> pl.Series:
    return column.cast(pl.Float64).fill_nan(None)


def _is_zero(cells: pl.Series) -> pl.Series:
    """Databases write a missing date as `0` or `0000-00-00`."""
    return cells.cast(pl.String).str.contains(r"^0[-0:. ]*$").fill_null(False)


def _fields(text: pl.Series) -> pl.DataFrame:
    plain = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(_DECORATION, "${2}")
    plain = plain.str.strip_chars()
    if plain.str.contains(_WRITTEN).not_().any():
        for pattern, usual in _RESPELLED.items():
            plain = plain.str.replace(pattern, usual)
    return plain.str.extract_groups(_WRITTEN).struct.unnest()


def _date_order(dates: pl.Series) -> str | None:
    """The order in which most of some short dates are valid; None if that leaves doubt."""
    fields = _fields(dates)
    days = {order: fields.select(_day(order)).to_series() for order in _ORDERS}
    fewest = min(each.null_count() for each in days.values())
    best, *rivals = (order for order in days if days[order].null_count() == fewest)
    if "ymd" in rivals and days[best].count():
        # Read in the wrong order, a log of a few weeks is strewn over decades.
        span, other_span = (np.ptp(days[each].drop_nulls().to_numpy()) for each in ("ymd", best))
        if span < other_span:
            return "ymd" if len(dates) > 2 and span * 10 < other_span else None
    # Nobody writes the month first with dots.
    dotted = fields["mark"].str.starts_with(".")
    return None if "mdy" in rivals and ((days["dmy"] != days["mdy"]) & ~dotted).any() else best


def _from_writing(table: Table, text: pl.Series, order: str | None) -> pl.Series:
    dates = text.str.extract(SHORT_DATE).drop_nulls()
    if order is None and not dates.is_empty():
        raise InputError(
            f"{table.name}: nothing in column {text.name!r} tells day from month and year, as in "
            f"{dates[0]!r}; set --date-order dmy, --date-order mdy or --date-order ymd"
        )
    time = _day(order or "ymd").cast(pl.Int64) * DAY + _clock()
    return _fields(text).select(time).to_series()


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
