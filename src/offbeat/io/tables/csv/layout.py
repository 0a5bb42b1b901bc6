"""The separator and the columns of delimited text, from its first lines."""

import csv
import re
from dataclasses import dataclass

from offbeat.errors import InputError
from offbeat.io.columns.names import count_known
from offbeat.io.formats.downloads import HEADERLESS
from offbeat.io.tables.basket_lines import are_baskets
from offbeat.io.tables.header import Rows, column_names, first_row, is_header
from offbeat.io.tables.table import Hints

#: The rarer a separator is in ordinary text, the more it means when it is there.
_SEPARATORS = "\t;,| "
_PREAMBLE = re.compile(r"# |sep=|```|\s*$")
_ONE_CELL = re.compile('"[^"]*"')


@dataclass(frozen=True)
class Layout:
    """How the lines of a file make a table."""

    start: int  #: the first line of data, from 0
    separator: str
    names: list[str]
    sample: Rows
    named: bool = True
    quoted: bool = True
    ragged: bool = False  #: each line is a basket of any length, and there are no columns


def find_layout(lines: list[str], name: str, hints: Hints) -> Layout:
    """The layout of the file that begins with `lines`."""
    given = "\t" if hints.separator in ("tab", r"\t") else hints.separator
    marks = re.escape(given) if given else r"[\t;,|]|::"
    rough = [[line] if _ONE_CELL.fullmatch(line) else re.split(marks, line) for line in lines]
    start = first_row(rough, hints)
    if "\0" in lines[start].rstrip("\0") and lines[start].count("\0") * 4 > len(lines[start]):
        raise InputError(
            f"{name} is not a table of text; if it is UTF-16, set --encoding utf-16-le"
        )
    separator = given or _sniff(lines[start])
    rows = [_cells(line, separator) for line in lines[start:] if line.strip()] or [[""]]
    has_header = is_header(rows, hints)
    if not hints.header and not hints.separator and count_known(rough[start], hints.columns) < 2:
        first = "\n".join(lines[:2])[:2000].splitlines()[:2]
        for pattern, known, names in HEADERLESS:
            if any(re.fullmatch(pattern, line) for line in first):
                sample = [_cells(line, known) for line in lines]
                return Layout(0, known, names, sample, quoted=known == ",")
    if count_known(rough[start], hints.columns) < 2 and (baskets := _baskets(lines, given, hints)):
        return baskets
    cells = rows[0] if has_header else [""] * len(rows[0])
    if has_header and rows[1:] and all(row[len(cells) :] == [""] for row in rows[1:]):
        cells = [*cells, ""]  # Every row but the header ends in a separator.
    names = column_names(name, cells)
    return Layout(start + has_header, separator, names, rows[has_header:], named=has_header)


def _baskets(lines: list[str], separator: str | None, hints: Hints) -> Layout | None:
    """The layout of lines that each hold a basket, without padding."""
    start = next((at for at, line in enumerate(lines) if not _PREAMBLE.match(line)), 0)
    lines = [line.strip() for line in lines[start:] if line.strip(" \t`")]
    if not lines:
        return None
    common = (mark for mark in _SEPARATORS if sum(mark in line for line in lines) * 3 > len(lines))
    separator = separator or next(common, ",")
    rows = [_cells(line, separator) for line in lines]
    if hints.layout not in (None, "baskets") or len(set(map(len, rows))) < 2:
        return None
    if hints.layout is None and not are_baskets(rows):
        return None
    has_header = count_known(rows[0]) == len(rows[0]) if hints.header is None else hints.header
    return Layout(start + has_header, separator, [], rows, named=False, ragged=True)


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
    """One line of the sample, split."""
    edge = re.escape(separator)
    padding = "" if separator == " " else " *"
    cell = rf'{edge}(?:{padding}"((?:[^"]++|"")*+)"{padding}(?={edge}|$)|((?:(?!{edge}).)*))'
    return [
        quoted.replace('""', '"') or bare for quoted, bare in re.findall(cell, separator + line)
    ]
