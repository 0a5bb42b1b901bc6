"""CSV and its relatives. Every cell is read as text, so that `007` stays `007`."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv as parser

from offbeat import limits
from offbeat.arrays import Codes
from offbeat.errors import InputError
from offbeat.io.blocks import Block, check_line_lengths, cut_blocks
from offbeat.io.header import ROWS_SEARCHED, Rows, column_names, first_row, is_header
from offbeat.io.names import GENRE_FLAGS, count_known, name_key
from offbeat.io.table import Hints, Table, counted, shorten
from offbeat.parallel import run_all

#: The rarer a separator is in ordinary text, the more it means when it is there.
_SEPARATORS = "\t;,| "
_STAND_IN = "\x1f"  # The parser takes one byte, so this replaces a longer separator.
_TIME = re.compile(r"^\d{9,}(\.\d+)?$|\d:\d\d")
_PADDING = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"

#: Published formats without a header: what a line looks like, the separator and the columns.
_FORMATS = [
    (r"\d+::\d+::[\d.]+::\d+", "::", "user item rating timestamp".split()),
    (r"\d+::.*\D::\D*", "::", "item title genres".split()),
    (r"\d+(\|[^|]*){4}(\|[01]){19}", "|", [*"item title released video url".split(), *GENRE_FLAGS]),
    (
        r"user_\d+\t[\d-]+T[\d:]+Z(\t[^\t]*){4}",
        "\t",
        "user timestamp artist_mbid artist track_mbid track".split(),
    ),
    (
        r'(?!\d+,\d+,)(("([^"]|"")*"|[^,]*),){3}"?\d\d? [A-Z][a-z]{2} \d{4},? \d\d:\d\d"?',
        ",",
        "artist album track date".split(),
    ),
]


@dataclass(frozen=True)
class _Layout:
    start: int  #: the first line of data, from 0
    separator: str
    names: list[str]
    sample: Rows
    named: bool = True
    quoted: bool = True


def read_delimited(data: bytes, name: str, hints: Hints) -> Table:
    """A table from UTF-8 text."""
    if b"\n" not in data[: limits.MAX_LINE_BYTES].rstrip():
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    check_line_lengths(data, 0, min(len(data), ROWS_SEARCHED * limits.MAX_LINE_BYTES), name)
    head = list(islice(re.finditer(rb"[^\r\n]*+(\r\n?|\n|\Z)", data), ROWS_SEARCHED))
    layout = _find_layout([line[0].decode().rstrip("\r\n") for line in head], name, hints)
    start = head[layout.start - 1].end() if layout.start else 0
    separator = layout.separator.encode()
    if len(separator) > 1:
        data = data[:start] + data[start:].replace(separator, _STAND_IN.encode())
        separator = _STAND_IN.encode()
    blocks = list(cut_blocks(data, start, name, separator, layout.quoted))
    parsed = run_all(lambda block: _parse(block, name, separator, layout), blocks, "Reading")
    if not parsed:
        parsed = [(pl.DataFrame(schema=dict.fromkeys(layout.names, pl.String)), np.empty(0, "i4"))]
    frames, lines = zip(*parsed, strict=True)
    frame = pl.concat(frames, rechunk=False)
    return Table(frame, name, hints, np.concatenate(lines), "line", layout.named, layout.separator)


def tidy(text: pl.Series) -> pl.Series:
    """Cells as they were meant: without padding, with one spelling of accents, null if blank."""
    text = text.str.strip_chars(_PADDING)
    if text.str.contains(r"[^ -~]").any():
        text = text.str.normalize("NFC").str.replace_many({"\r\n": "\n", "\xa0": " "})
    return text.replace("", None)


def _find_layout(lines: list[str], name: str, hints: Hints) -> _Layout:
    rough = [re.split(r"[\t;,|]|::", line) for line in lines]
    start = first_row(rough, hints)
    if "\0" in lines[start].rstrip("\0") and lines[start].count("\0") * 4 > len(lines[start]):
        raise InputError(
            f"{name} is not a table of text; if it is UTF-16, set --encoding utf-16-le"
        )
    separator = _given_separator(hints) or _sniff(lines[start])
    rows = [_cells(line, separator) for line in lines[start:] if line.strip()] or [[""]]
    has_header = is_header(rows, hints)
    if not hints.header and not hints.separator and count_known(rough[start], hints.columns) < 2:
        for pattern, known, names in _FORMATS:
            if any(len(line) < 2000 and re.fullmatch(pattern, line) for line in lines[:2]):
                sample = [_cells(line, known) for line in lines]
                return _Layout(0, known, names, sample, quoted=known == ",")
    cells = rows[0] if has_header else [""] * len(rows[0])
    if has_header and rows[1:] and all(row[len(cells) :] == [""] for row in rows[1:]):
        cells = [*cells, ""]  # Every row but the header ends in a separator.
    names = column_names(name, cells)
    return _Layout(start + has_header, separator, names, rows[has_header:], named=has_header)


def _given_separator(hints: Hints) -> str | None:
    return "\t" if hints.separator in ("tab", r"\t") else hints.separator


def _sniff(line: str) -> str:
    bare = re.sub(r"\"[^\"]*\"|['\"]", "x", line.strip(" ")[:10_000])
    if "::" in bare:
        return "::"
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(bare, _SEPARATORS).delimiter
    except csv.Error:
        return ","  # one column


def _cells(line: str, separator: str) -> list[str]:
    """One line of the sample, split. Quoted line breaks are left to the parser."""
    edge = re.escape(separator)
    padding = "" if separator == " " else " *"
    cell = rf'{edge}(?:{padding}"((?:[^"]++|"")*+)"{padding}(?={edge}|$)|((?:(?!{edge}).)*))'
    return [
        quoted.replace('""', '"') or bare for quoted, bare in re.findall(cell, separator + line)
    ]


def _parse(
    block: Block, name: str, separator: bytes, layout: _Layout
) -> tuple[pl.DataFrame, Codes]:
    odd: list[Any] = []

    def on_odd_row(row: Any) -> str:
        odd.append(row)
        return "error" if row.text.strip(_PADDING + "`" + separator.decode()) else "skip"

    # Ids and labels repeat, so they are kept as codes. Times seldom do.
    times = {at for row in layout.sample[:5] for at, cell in enumerate(row) if _TIME.search(cell)}
    coded = pa.dictionary(pa.int32(), pa.string())
    types = {each: pa.string() if at in times else coded for at, each in enumerate(layout.names)}
    try:
        table = parser.read_csv(
            pa.py_buffer(block.text),
            parser.ReadOptions(
                column_names=layout.names, use_threads=False, block_size=len(block.text) + 1
            ),
            parser.ParseOptions(
                delimiter=separator.decode(),
                quote_char=layout.quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            parser.ConvertOptions(column_types=types, check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        raise InputError(_ragged(block, name, odd[-1]) if odd else f"{name}: {error}") from None
    columns = [_column(each, table[each]) for each in layout.names]
    lines = np.arange(block.line, block.line + len(table) + len(odd), dtype=np.int32)
    if odd:
        lines = np.delete(lines, [row.number - 1 for row in odd])
    for _, breaks in columns:
        if breaks is not None:
            lines[1:] += breaks.cum_sum().to_numpy()[:-1].astype(np.int32)
    return pl.DataFrame([column for column, _ in columns]), lines


def _column(name: str, cells: Any) -> tuple[pl.Series, pl.Series | None]:
    """One column of a block, and the line breaks within each cell if there are any."""
    cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    coded = pa.types.is_dictionary(cells.type)
    text = pl.Series(name, cells.dictionary if coded else cells)
    breaks = (
        text.str.count_matches("\n", literal=True)
        if text.str.contains("\n", literal=True).any()
        else None
    )
    if not coded:
        return tidy(text), breaks
    rows = pl.Series(cells.indices).cast(pl.UInt32)
    # Named categories give every block and every part of a table the same codes.
    values = tidy(text).cast(pl.Categorical(pl.Categories(name_key(name), "offbeat")))
    return values.gather(rows), None if breaks is None else breaks.gather(rows)


def _ragged(block: Block, name: str, row: Any) -> str:
    text = b"\n" + bytes(block.text)
    found = re.search(rb"[\r\n]%s(?![^\r\n])" % re.escape(row.text.encode()), text)
    line = block.line + text.count(b"\n", 0, found.start() if found else 0)
    return (
        f"{name}, line {line}: {counted(row.actual_columns, 'cell')} where the table has "
        f"{row.expected_columns}: {shorten(row.text)!r}"
    )
