"""Tables from JSON, JSON Lines, Parquet and workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
lazy import fastexcel
lazy import msgspec
lazy from pyarrow import BufferReader, parquet

from offbeat.errors import InputError, OffbeatError
from offbeat.io.columns.names import USUAL, count_known, matching
from offbeat.io.tables.by_user import from_users
from offbeat.io.tables.files import Purpose, check_unpacked_size
from offbeat.io.tables.header import ROWS_SEARCHED, column_names, first_row, is_header
from offbeat.io.tables.table import Hints, Table, shorten, some
lazy from offbeat.io.tables.arrow import from_arrow, with_known_zones

#: An object of columns, each a list or, as pandas writes it, an object by row number.
_BY_COLUMN = rb'\s*\{\s*"[^"]*"\s*:\s*(\{\s*"\d+"\s*:|\[\s*[-\d"])'
_BY_USER = rb'\s*\{\s*"[^"]*"\s*:\s*(\{\s*"[^"]*"\s*:\s*[-\d]|\[\s*[]\d"])'


@contextmanager
def reading_as(kind: str, name: str) -> Iterator[None]:
    """Turn whatever a library raises on damaged input into our own error."""
    try:
        yield
    except OffbeatError, MemoryError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = shorten(" ".join(str(error).split()), 160)
        raise InputError(f"cannot read {name} as {kind}: {cause}") from None


def read_parquet(data: bytes | str, name: str, hints: Hints) -> Table:
    """From the content of a Parquet file, or its path."""
    with reading_as("Parquet", name):
        with parquet.ParquetFile(data if isinstance(data, str) else BufferReader(data)) as file:
            if with_known_zones(file.schema_arrow) != file.schema_arrow:
                return Table(from_arrow(file.read()), name, hints)
        return Table(pl.read_parquet(data, glob=False, hive_partitioning=False), name, hints)


def read_json(data: bytes, name: str, hints: Hints) -> Table:
    """From an array of objects, an object that holds one or holds columns, or an object a line."""
    by_line = bool(re.match(rb"\s*\{[^\n]*\}\s*\n\s*\S", data))
    try:
        # Polars does not say where JSON is malformed, and has no limit on nesting.
        checker = msgspec.json.Decoder(msgspec.Raw)
        checker.decode_lines(data) if by_line else checker.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = data.count(b"\n", 0, int(byte[1]) if byte else len(data.rstrip())) + 1
        raise InputError(f"{name}, line {line}: {error}") from None
    with reading_as("JSON", name):
        keyed = not by_line and re.match(_BY_USER, data)
        if keyed and (by_user := from_users(msgspec.json.decode(data), name, hints)):
            return by_user
        if not by_line and re.match(_BY_COLUMN, data):
            columns = msgspec.json.decode(data).items()
            lists = {
                key: [*each.values()] if isinstance(each, dict) else each for key, each in columns
            }
            return Table(pl.DataFrame(lists, strict=False), name, hints, unit="record")
        if re.match(rb"\s*\[\s*\[", data):
            return _from_lists(msgspec.json.decode(data), name, hints)
        read = pl.read_ndjson if by_line else pl.read_json
        frame = read(io.BytesIO(data), infer_schema_length=None)
        inner = [each for each, dtype in frame.schema.items() if dtype == pl.List(pl.Struct)]
        if frame.height == 1 and len(inner) == 1:
            frame = frame[inner[0]][0].struct.unnest()
    return Table(frame, name, hints, unit="record")


def _from_lists(lists: list[list[Any]], name: str, hints: Hints) -> Table:
    """From pages of records, or from baskets."""
    records = [record for page in lists for record in page]
    if records and isinstance(records[0], dict):
        return read_json(msgspec.json.encode(records), name, hints)
    frame = pl.Series("column_1", lists, strict=False).to_frame()
    return Table(frame, name, hints, unit="record", named=False)


def read_workbook(data: bytes, name: str, hints: Hints, purpose: Purpose) -> Table:
    """From the sheet that was named, or else the only one that holds such a table."""
    with reading_as("a workbook", name):
        if data.startswith(b"PK"):
            size = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
            check_unpacked_size(name, size, len(data))
        book = fastexcel.read_excel(data)
        if hints.sheet is not None and hints.sheet not in book.sheet_names:
            raise InputError(f"{name} has no sheet {hints.sheet!r}, only {some(book.sheet_names)}")
        sheets = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in ([hints.sheet] if hints.sheet else book.sheet_names)
        }
    tables = {title: _sheet(cells, name, hints) for title, cells in sheets.items() if cells.height}
    if not tables:
        raise InputError(f"{name} is empty")
    fitting = [title for title, table in tables.items() if _suits(table, purpose)] or list(tables)
    if len(fitting) > 1:
        raise InputError(f"{name} has several sheets ({some(fitting)}); choose one with --sheet")
    return tables[fitting[0]]


def _sheet(cells: pl.DataFrame, name: str, hints: Hints) -> Table:
    rows = [[cell or "" for cell in row] for row in cells.head(ROWS_SEARCHED).iter_rows()]
    start = first_row(rows, hints)
    named = is_header(rows[start:], hints)
    frame = cells.slice(start + named)
    frame.columns = column_names(name, rows[start] if named else [""] * cells.width)
    return Table(frame, name, hints, start + named + 1, named=named)


def _suits(table: Table, purpose: Purpose) -> bool:
    columns = table.frame.columns
    has_people = bool(matching(columns, USUAL["user"] + USUAL["session"]))
    has_items = bool(matching(columns, USUAL["item"]))
    if purpose == "log":
        return has_people and has_items
    return not has_people and count_known(columns, table.hints.columns) >= 2
