"""CSV and its relatives. Every cell is read as text, so that `007` stays `007`."""

import re
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv as parser

from offbeat import limits
from offbeat.errors import InputError
from offbeat.io.columns.names import USUAL, count_known, matching, name_key
from offbeat.io.tables.basket_lines import split_cells
from offbeat.io.tables.csv.blocks import TextBlock, check_line_lengths, cut_blocks, place
from offbeat.io.tables.csv.layout import Layout, find_layout
from offbeat.io.tables.files import Data
from offbeat.io.tables.header import ROWS_SEARCHED
from offbeat.io.tables.table import PADDING, Hints, Table, counted, shorten, tidy
from offbeat.kernels.types import Codes
from offbeat.parallel import run_all

_STAND_IN = "\x1f"  # The parser takes one byte, so this replaces a longer separator.
#: A line, which a quoted break does not end: headers typed in a spreadsheet often have one.
_FIRST_LINES = re.compile(
    rb'((?<![^,;\t|\n])"[^"]{0,200}+"(?![^,;\t|\r\n])|[^\r\n])*+(\r\n?|\n|\Z)'
)
_PLAIN = re.compile(rb"[!-~]*+")  #: such text needs no tidying
_EPOCH = re.compile(r"[1-9]\d{8,18}(\.\d+)?")
_RATING = re.compile(r"\d\d?(\.\d\d?)?")
_DATE_AND_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+[T ]\d+:\d\d")


class _RaggedRowError(Exception):
    """Carries the parser's account of the row."""


class _Parsed(NamedTuple):
    frame: pl.DataFrame
    line_count: int
    lines: Codes | None  #: each row's line within the block; None if that is its own number


def read_delimited(data: Data, name: str, hints: Hints) -> Table:
    """A table from UTF-8 text."""
    if b"\n" not in data[: limits.MAX_LINE_BYTES].rstrip():
        data = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    check_line_lengths(data, 0, min(len(data), ROWS_SEARCHED * limits.MAX_LINE_BYTES), name)
    head = list(islice(_FIRST_LINES.finditer(data), ROWS_SEARCHED))
    layout = find_layout([line[0].decode().rstrip("\r\n") for line in head], name, hints)
    start = head[layout.start - 1].end() if layout.start else 0
    separator = layout.separator
    if layout.ragged:
        text = pl.Series([data[start:].decode().rstrip(PADDING + "`")])
        baskets = split_cells(text.str.split("\n")[0], separator)
        frame = baskets.to_frame("column_1")
        return Table(frame, name, hints, layout.start + 1, "line", False, separator)
    if len(separator.encode()) > 1:
        data = data[:start] + data[start:].replace(separator.encode(), _STAND_IN.encode())
        separator = _STAND_IN
    types = _column_types(layout, hints)
    may_be_baskets = hints.layout is None and count_known(layout.names) < 2

    def parse(block: TextBlock) -> _Parsed:
        try:
            return _parse(block.text, separator, layout.quoted, types)
        except _RaggedRowError as error:
            cure = "; if each line is a basket, set --layout baskets" * may_be_baskets
            raise InputError(_about_ragged(data, block.start, name, *error.args) + cure) from None

    blocks = list(cut_blocks(data, start, name, separator.encode(), layout.quoted))
    parsed = run_all(parse, blocks, "Reading")
    frames = [each.frame for each in parsed] or [pl.DataFrame(schema=dict.fromkeys(types, str))]
    frame = pl.concat(frames, how="vertical_relaxed", rechunk=False)
    lines = _lines(parsed, data[:start].count(b"\n") + 1)
    return Table(frame, name, hints, lines, "line", layout.named, layout.separator)


def _column_types(layout: Layout, hints: Hints) -> dict[str, Any]:
    """Ids and labels repeat, so they are kept as codes. Times seldom do."""
    types = {}
    plain_log = (
        layout.separator != ";" and not hints.decimal and matching(layout.names, USUAL["user"])
    )
    for at, name in enumerate(layout.names):
        cells = [row[at].strip() for row in layout.sample[:5] if at < len(row)]
        timed = matching([name], USUAL["time"]) if layout.named else at >= 2
        if (timed or name == hints.time_column) and any(map(_EPOCH.fullmatch, cells)):
            types[name] = pa.int64()
        elif plain_log and name_key(name) == "rating" and all(map(_RATING.fullmatch, cells)):
            types[name] = pa.float32()
        elif any(map(_DATE_AND_TIME.match, cells)):
            types[name] = pa.string()
        else:
            types[name] = pa.dictionary(pa.int32(), pa.string())
    return types


def _parse(
    text: bytes | memoryview, separator: str, quoted: bool, types: dict[str, Any]
) -> _Parsed:
    odd: list[Any] = []

    def on_odd_row(row: Any) -> str:
        odd.append(row)
        return "error" if row.text.strip(PADDING + "`" + separator) else "skip"

    try:
        table = parser.read_csv(
            pa.py_buffer(text),
            parser.ReadOptions(
                column_names=list(types), use_threads=False, block_size=len(text) + 1
            ),
            parser.ParseOptions(
                delimiter=separator,
                quote_char=quoted and '"',
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            parser.ConvertOptions(
                column_types=types,
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=pa.string() in types.values(),  # `tidy` sees to the rest
            ),
        )
    except pa.ArrowInvalid:
        if odd and on_odd_row(odd[-1]) == "error":
            raise _RaggedRowError(odd[-1]) from None
        texts = {name: pa.string() for name, each in types.items() if pa.types.is_primitive(each)}
        if not texts:
            raise
        # A time or rating that is no plain number stays text, to be read or refused with its line.
        return _parse(text, separator, quoted, types | texts)
    columns = [_column(name, table[name]) for name in types]
    frame = pl.DataFrame([column for column, _ in columns])
    breaks = [counts.to_numpy() for _, counts in columns if counts is not None]
    if not odd and not breaks:
        return _Parsed(frame, frame.height, None)
    records = frame.height + len(odd)
    lines = np.delete(np.arange(records, dtype=np.int32), [row.number - 1 for row in odd])
    within = np.sum(breaks, axis=0, dtype=np.int32)
    return _Parsed(
        frame, records + int(within.sum()), lines + within.cumsum(dtype=np.int32) - within
    )


def _column(name: str, cells: Any) -> tuple[pl.Series, pl.Series | None]:
    """One column of a block, and the line breaks within each cell if there are any."""
    if not pa.types.is_dictionary(cells.type):
        return pl.Series(name, cells), None
    cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    text, rows = pl.Series(name, cells.dictionary), pl.Series(cells.indices.view(pa.uint32()))
    # Named categories give every block and every part of a table the same codes.
    coded = pl.Categorical(pl.Categories(name_key(name) or name, "offbeat"))
    if _PLAIN.fullmatch(cells.dictionary.buffers()[2] or b""):
        return text.set(text == "", None).cast(coded).gather(rows), None
    breaks = text.str.count_matches("\n", literal=True)
    values = tidy(text).cast(coded)
    return values.gather(rows), breaks.gather(rows).fill_null(0) if breaks.sum() else None


def _lines(parsed: list[_Parsed], first: int) -> Codes | int:
    if all(each.lines is None for each in parsed):
        return first
    starts = accumulate((each.line_count for each in parsed), initial=first)
    lines = [
        start + (np.arange(each.line_count, dtype=np.int32) if each.lines is None else each.lines)
        for start, each in zip(starts, parsed, strict=False)
    ]
    return np.concatenate(lines, dtype=np.int32)


def _about_ragged(data: Data, start: int, name: str, row: Any) -> str:
    whole_line = re.compile(rb"(?<![^\r\n])%s(?![^\r\n])" % re.escape(row.text.encode()))
    found = whole_line.search(data, start)
    where = place(data, found.start() if found else start, name, 0 if found else row.number - 1)
    return (
        f"{where}: {counted(row.actual_columns, 'cell')} where the table has "
        f"{row.expected_columns}: {shorten(row.text.replace(_STAND_IN, '::'))!r}"
    )
