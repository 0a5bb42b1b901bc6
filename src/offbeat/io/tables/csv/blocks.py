"""Delimited text cut into blocks of whole rows, with quotes that the parser cannot misread.

Left to itself, the parser swallows the rows after an unclosed quote, and drops the quotes from
`"Heroes" (live)`.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat import limits
from offbeat.errors import InputError, LimitError
from offbeat.io.tables.files import Data
from offbeat.parallel import run_all, threads

#: Each block builds its own dictionary of values, so blocks are large; but each thread needs one.
BLOCK_BYTES = 16 << 20
_QUOTE, _SPACE = b'" '


class TextBlock(NamedTuple):
    """Whole rows, and where they start in the file."""

    text: bytes | memoryview
    start: int


def cut_blocks(
    data: Data, start: int, name: str, separator: bytes, quoted: bool
) -> Iterator[TextBlock]:
    """The blocks of `data` from `start` on."""

    def is_regular(span: tuple[int, int]) -> bool:
        check_line_lengths(data, *span, name)
        has_quotes = quoted and data.find(b'"', *span) >= 0
        return not has_quotes or _well_quoted(
            np.frombuffer(data, np.uint8)[slice(*span)], separator
        )

    rounds = math.ceil(len(data) / BLOCK_BYTES / threads()) or 1
    size = max(BLOCK_BYTES // 16, len(data) // (rounds * threads()), 1)
    ends = {_line_end(data, at) for at in range(start + size, len(data), size)}
    spans = list(pairwise(sorted({start, *ends, len(data)})))
    for (first, stop), regular in zip(spans, run_all(is_regular, spans), strict=True):
        if regular and first == start:
            yield TextBlock(memoryview(data)[start:stop], start)
            start = stop
        elif start < stop:
            text, stop = _requoted(data, start, stop, name, separator)
            yield TextBlock(text, start)
            start = stop


def check_line_lengths(data: Data, start: int, stop: int, name: str) -> None:
    """Refuse a line past the limit."""
    while stop - start > limits.MAX_LINE_BYTES:
        end = data.rfind(b"\n", start, start + limits.MAX_LINE_BYTES + 1)
        if end < 0:
            limit = f"{limits.MAX_LINE_BYTES:,} bytes"
            raise LimitError(f"{place(data, start, name)}: longer than the limit of {limit}")
        start = end + 1


def _well_quoted(text: NDArray[np.uint8], separator: bytes) -> bool:
    """Whether quotes open and close only at the edges of cells, or come doubled."""
    quotes = np.flatnonzero(text == _QUOTE)
    edge = np.zeros(256, np.bool_)
    edge[list(separator + b'\r\n"')] = True
    before, after = (
        text.take(quotes[::2] - 1, mode="clip"),
        text.take(quotes[1::2] + 1, mode="clip"),
    )
    return len(quotes) % 2 == 0 and bool(edge[before].all() and edge[after].all())


def _requoted(data: Data, start: int, stop: int, name: str, separator: bytes) -> tuple[bytes, int]:
    """The block with standard quoting, and its end, which moves if it fell inside a cell."""
    edges, other = separator + b"\r\n", b"[^%s\r\n]" % re.escape(separator)
    enclosed = re.compile(rb'("(?:[^"]++|"")*+") *?(?!%s)' % other)
    as_typed = re.compile(rb'"(?=%s*")%s*' % (other, other))
    pieces, copied, at = [], start, start
    while (quote := data.find(b'"', at, stop)) >= 0:
        cell, at = quote, quote + 1
        while cell > start and data[cell - 1] == _SPACE and _SPACE not in edges:
            cell -= 1
        if cell > start and data[cell - 1] not in edges:
            continue  # 12" vinyl
        if found := enclosed.match(data, quote):
            pieces += [data[copied:cell], found[1]]
        elif found := as_typed.match(data, quote):
            pieces += [data[copied:cell], b'"%s"' % found[0].replace(b'"', b'""')]
        else:
            raise InputError(f"{place(data, quote, name)}: a quote opens here and is not closed")
        copied = at = found.end()
        if at >= stop:
            stop = _line_end(data, at)
    return b"".join([*pieces, data[copied:stop]]), stop


def _line_end(data: Data, position: int) -> int:
    return data.find(b"\n", position) + 1 or len(data)


def place(data: Data, position: int, name: str, lines_further: int = 0) -> str:
    """The file and line of a byte."""
    line = data[:position].count(b"\n") + 1 + lines_further
    return f"{name}, line {line}"
