"""A table as it was found, which knows where each of its rows came from."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from offbeat.data.ids import is_coded
from offbeat.errors import InputError, SettingsError
from offbeat.kernels.types import Codes, Flags, Longs

PADDING = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Hints:
    """What the user said about how a file is written. None means: find out."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    header: bool | None = None
    columns: tuple[str | None, ...] = ()  #: names that the user gave, which help to find the header
    time_column: str | None = None
    layout: str | None = "events"  #: only a log may have another

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise SettingsError(f"--decimal is . or , and not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise SettingsError(f"--date-order is dmy, mdy or ymd, and not {self.date_order!r}")
        if self.separator is not None and (
            not self.separator or set(self.separator) & set('"\r\n')
        ):
            raise SettingsError(f"{self.separator!r} cannot be a --separator")


@dataclass(frozen=True, eq=False)
class Table:
    """Text is String or Categorical, and a blank cell is null. Typed sources keep their types."""

    frame: pl.DataFrame
    name: str
    hints: Hints
    lines: Codes | int = 1  #: each row's line in its file, or the first if they run on
    unit: str = "row"
    named: bool = True  #: False if the columns are only numbered
    separator: str | None = None
    parts: tuple[tuple[int, str], ...] = ()  #: first row and name of each file, if several
    notes: list[str] = field(default_factory=list)
    #: The columns that were made for a role, where the table had another shape.
    made: dict[str, str] = field(default_factory=dict)

    def numbering(self) -> Codes:
        """The number by which a message calls each row."""
        if isinstance(self.lines, int):
            return np.arange(self.lines, self.lines + self.frame.height, dtype=np.int32)
        return self.lines

    def filter(self, keep: Flags) -> Table:
        """Some of the rows."""
        parts = tuple((int(keep[:start].sum()), name) for start, name in self.parts)
        frame = self.frame.filter(pl.Series(keep))
        return replace(self, frame=frame, lines=self.numbering()[keep], parts=parts)

    def take(self, rows: Longs) -> Table:
        """The rows at some ascending positions, which may repeat."""
        lines = self.lines + rows if isinstance(self.lines, int) else self.lines[rows]
        parts = tuple((int(rows.searchsorted(start)), name) for start, name in self.parts)
        return replace(self, frame=self.frame[rows], lines=lines.astype(np.int32), parts=parts)

    def place(self, row: int) -> str:
        """The file and line of a row."""
        part = bisect_right([start for start, _ in self.parts], row) - 1
        name = self.parts[part][1] if self.parts else self.name
        return f"{name}, {self.unit} {self.numbering()[row]}"

    def refuse(self, bad: pl.Series, column: str, problem: str) -> None:
        """Raise for the first row that is `bad`, if any, with its file, line and value."""
        if bad.any():
            row = bad.arg_true()[0]
            value = self.frame[column][row]
            shown = "" if value is None else f"{shorten(str(value))!r} in "
            raise InputError(f"{self.place(row)}: {shown}column {column!r} {problem}")


def is_text(column: pl.Series) -> bool:
    """Whether a column holds text, in any of the types that do."""
    return column.dtype == pl.String or is_coded(column)


def tidy(text: pl.Series) -> pl.Series:
    """Cells as they were meant: without padding, with one spelling of accents, null if blank."""
    text = text.str.strip_chars(PADDING)
    if text.str.contains(r"[^ -~]").any():
        text = text.str.normalize("NFC").str.replace_many({"\r\n": "\n", "\xa0": " "})
    return text.replace("", None)


def shorten(text: str, length: int = 60) -> str:
    """Users' text at a length that suits a message."""
    return text if len(text) <= length else text[:length] + "…"


def some(names: list[str], count: int = 12) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - count:,} more" if len(names) > count else ""
    return ", ".join(map(shorten, names[:count])) + rest


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
