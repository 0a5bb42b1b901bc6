"""Numbers as people write them: `4,5`, `1,200.50`, `£3`, `(12)`."""

import polars as pl

from offbeat.data.ids import per_distinct
from offbeat.errors import InputError
from offbeat.io.columns.attributes import MISSING
from offbeat.io.tables.table import Table, is_text

_SYMBOLS = r"(?i)[\p{Sc}%\s'’]|\b(usd|eur|gbp|chf|pln|sek|zł|kr|pcs|stars?)\b"
_GRAMMAR = {
    ".": r"^[+-]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][+-]?\d+)?$",
}


def read_numbers(table: Table, name: str, dtype: type[pl.DataType] = pl.Float64) -> pl.Series:
    """A column in which every cell is a finite number or blank. Anything else is refused."""
    column = table.frame[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        numbers = column.cast(dtype)
        if column.dtype.is_float():
            numbers = numbers.fill_nan(None)
            table.refuse(numbers.is_infinite(), name, "is not a number")
        return numbers
    if not is_text(column):
        raise InputError(f"{table.name}: column {name!r} holds {column.dtype}, not numbers")
    numbers = per_distinct(column, lambda text: as_numbers(table, text).cast(dtype))
    if numbers.null_count() > column.null_count():
        table.refuse(numbers.is_null() & ~per_distinct(column, is_blank), name, "is not a number")
    return numbers


def is_blank(text: pl.Series) -> pl.Series:
    """Which cells are empty, or a program's word for that."""
    return text.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def as_numbers(table: Table, text: pl.Series) -> pl.Series:
    """The finite numbers among text from `table`; null for the rest."""
    text = text.cast(pl.String)
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    bare = (
        text.str.normalize("NFKC")
        .str.replace_all(_SYMBOLS, "")
        .str.replace("[−–]", "-")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )
    point, comma = _read_with(bare, "."), _read_with(bare, ",")
    if point.null_count() != comma.null_count() and not table.hints.decimal:
        return point if point.null_count() < comma.null_count() else comma
    if point.equals(comma):
        return point
    mark = table.hints.decimal or _mark_elsewhere(table)
    if mark is None and table.separator != ";":
        mark = "." if table.separator == "," or not bare.str.contains(",").any() else None
    if mark is None:
        example = text.filter(point.ne_missing(comma))[0]
        raise InputError(
            f"{table.name}: {example!r} in column {text.name!r} could hold a decimal mark or "
            "a thousands mark; set --decimal . or --decimal ,"
        )
    return point if mark == "." else comma


def _read_with(text: pl.Series, mark: str) -> pl.Series:
    plain = text.str.replace_all("," if mark == "." else ".", "", literal=True)
    numbers = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    valid = text.str.contains(_GRAMMAR[mark]) & numbers.is_finite()
    return numbers.set(~valid.fill_null(False), None)


def _mark_elsewhere(table: Table) -> str | None:
    """The decimal mark that the table's other cells show, if they agree."""
    cells = pl.concat([each.cast(pl.String) for each in table.frame.head(2000) if is_text(each)])
    marks = cells.str.extract(r"^-?\d+([.,])\d\d?$").drop_nulls().unique()
    return str(marks[0]) if len(marks) == 1 else None
