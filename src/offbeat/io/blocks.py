"""Delimited text cut into blocks of whole rows, with quotes that the parser cannot misread.

Left to itself, the parser swallows the rows after an unclosed quote, and drops the quotes from
`"Heroes" (live)`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offbeat import limits
from offbeat.errors import InputError, LimitError

BLOCK_BYTES = 4 << 20
_QUOTE, _SPACE = b'" '


class Block(NamedTuple):
    """Whole rows, and the line on which the first stands."""

    text: bytes | memoryview
    line: int


def cut_blocks(
    data: bytes, start: int, name: str, separator: bytes, quoted: bool
) -> Iterator[Block]:
    """The blocks of `data` from `start` on."""
    line, array = data.count(b"\n", 0, start) + 1, np.frombuffer(data, np.uint8)
    while start < len(data):
        stop = _line_end(data, start + BLOCK_BYTES)
        check_line_lengths(data, start, stop, name)
        text: bytes | memoryview = memoryview(data)[start:stop]
        has_quotes = quoted and data.find(b'"', start, stop) >= 0
        if has_quotes and not _well_quoted(array[start:stop], separator):
            text, stop = _requoted(data, start, stop, name, separator)
        yield Block(text, line)
        line += int(np.count_nonzero(array[start:stop] == ord("\n")))
        start = stop


def check_line_lengths(data: bytes, start: int, stop: int, name: str) -> None:
    """Refuse a line past the limit."""
    while stop - start > limits.MAX_LINE_BYTES:
        end = data.rfind(b"\n", start, start + limits.MAX_LINE_BYTES + 1)
        if end < 0:
            limit = f"{limits.MAX_LINE_BYTES:,} bytes"
            raise LimitError(f"{_place(data, start, name)}: longer than the limit of {limit}")
        start = end + 1


def _well_quoted(text: "np.typing.NDArray[np.uint8]", separator: bytes) -> bool:
    """Whether quotes open and close only at the edges of cells, or come doubled."""
    quotes = np.flatnonzero(text == _QUOTE)
    edge = np.zeros(256, np.bool_)
    edge[list(separator + b'\r\n"')] = True
    before, after = (
        text.take(quotes[::2] - 1, mode="clip"),
        text.take(quotes[1::2] + 1, mode="clip"),
    )
    return len(quotes) % 2 == 0 and bool(edge[before].all() and edge[after].all())


def _requoted(data: bytes, start: int, stop: int, name: str, separator: bytes) -> tuple[bytes, int]:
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
            raise InputError(f"{_place(data, quote, name)}: a quote opens here and is not closed")
        copied = at = found.end()
        if at >= stop:
            stop = _line_end(data, at)
    return b"".join([*pieces, data[copied:stop]]), stop


def _line_end(data: bytes, position: int) -> int:
    return data.find(b"\n", position) + 1 or len(data)


def _place(data: bytes, position: int, name: str) -> str:
    line = data.count(b"\n", 0, position) + 1
    return f"{name}, line {line}"
