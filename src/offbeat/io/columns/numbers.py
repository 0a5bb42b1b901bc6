"""Numbers and flags as people write them: `4,5`, `1,200.50`, `£3`, `(12)`, `yes`."""

import polars as pl

from offbeat.data.ids import per_distinct
from offbeat.errors import InputError
from offbeat.io.columns.attributes import MISSING, TRUTH
from offbeat.io.tables.table import Table, is_text

_SYMBOLS = r"(?i)[\p{Sc}%\s'’]|\b(usd|eur|gbp|chf|pln|sek|zł|kr|pcs|stars?)\b"
_GRAMMAR = {
    ".": r"^[+-]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][+-]?\d+)?$",
}


def read_numbers(
    table: Table,
    name: str,
    mark: str | None = None,
    dtype: type[pl.DataType] = pl.Float64,
    cure: str = "",
) -> pl.Series:
    """A column in which every cell is a finite number or blank. Anything else is refused."""
    column = table.frame[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        numbers = column.cast(dtype)
        if column.dtype.is_float():
            numbers = numbers.fill_nan(None)
            table.refuse(numbers.is_infinite(), name, f"is not a number{cure}")
        return numbers
    if not is_text(column):
        raise InputError(f"{table.name}: column {name!r} holds {column.dtype}, not numbers{cure}")
    numbers = per_distinct(column, lambda text: as_numbers(table, text, mark).cast(dtype))
    if numbers.null_count() > column.null_count():
        unread = numbers.is_null() & ~per_distinct(column, is_blank)
        table.refuse(unread, name, f"is not a number{cure}")
    return numbers


def numbers_among(table: Table, column: pl.Series, mark: str | None = None) -> pl.Series:
    """The cells of any column that are numbers; null for the rest."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if not is_text(column):
        return pl.Series(column.name, dtype=pl.Float64).extend_constant(None, len(column))
    return per_distinct(column, lambda text: as_numbers(table, text, mark).cast(pl.Float64))


def read_flags(table: Table, name: str) -> pl.Series:
    """A column of true and false, however they are spelled."""
    column = table.frame[name]
    if column.dtype.is_nested():
        raise InputError(f"{table.name}: column {name!r} holds {column.dtype}, not true or false")
    values = as_flags(column)
    if values.null_count() > column.null_count():
        unread = values.is_null() & ~per_distinct(column, is_blank)
        table.refuse(unread, name, "is not true or false")
    return values


def as_flags(column: pl.Series) -> pl.Series:
    """The cells that are true or false; null for the rest."""

    def flags(cells: pl.Series) -> pl.Series:
        words = cells.cast(pl.String).str.to_lowercase()
        return words.replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)

    return column if column.dtype == pl.Boolean else per_distinct(column, flags)


def is_blank(text: pl.Series) -> pl.Series:
    """Which cells are empty, or a program's word for that."""
    return text.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def as_numbers(table: Table, text: pl.Series, mark: str | None = None) -> pl.Series:
    """The finite numbers among text from `table`; null for the rest."""
    text = text.cast(pl.String)
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    return _read_with(_bare(text), mark or decimal_mark(table, text))


def decimal_mark(table: Table, text: pl.Series) -> str:
    """The mark with which more of some text from `table` reads as numbers."""
    if table.hints.decimal:
        return table.hints.decimal
    bare = _bare(text)
    point, comma = _read_with(bare, "."), _read_with(bare, ",")
    if point.null_count() != comma.null_count() or point.equals(comma):
        return "." if point.null_count() <= comma.null_count() else ","
    if mark := _mark_elsewhere(table):
        return mark
    if table.separator == "," or (table.separator != ";" and not bare.str.contains(",").any()):
        return "."
    example = text.filter(point.ne_missing(comma))[0]
    raise InputError(
        f"{table.name}: {example!r} in column {text.name!r} could hold a decimal mark or "
        "a thousands mark; set --decimal . or --decimal ,"
    )


def _bare(text: pl.Series) -> pl.Series:
    return (
        text.str.normalize("NFKC")
        .str.replace_all(_SYMBOLS, "")
        .str.replace("[−–]", "-")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )


def _read_with(text: pl.Series, mark: str) -> pl.Series:
    plain = text.str.replace_all("," if mark == "." else ".", "", literal=True)
    numbers = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    valid = text.str.contains(_GRAMMAR[mark]) & numbers.is_finite()
    return numbers.set(~valid.fill_null(False), None)


def _mark_elsewhere(table: Table) -> str | None:
    """The decimal mark that the table's other cells show, if they agree."""
    texts = [each.cast(pl.String) for each in table.frame.head(2000) if is_text(each)]
    cells = pl.concat([pl.Series(dtype=pl.String), *texts])
    marks = cells.str.extract(r"^-?\d+([.,])\d\d?$").drop_nulls().unique()
    return str(marks[0]) if len(marks) == 1 else None
