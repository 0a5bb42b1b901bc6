"""A command's result: to a file, as a table on a terminal, or as CSV in a pipe."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import polars as pl
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from offbeat.cli.terminal import printable, say
from offbeat.errors import SettingsError
lazy from offbeat.io.atomic import check_output
lazy from offbeat.io.tables.files import file_mode_of, find_files
lazy from offbeat.io.write import check_table_path, flattened, write_delimited, write_table

Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Write a .csv, .tsv, .parquet, .json or .jsonl file."
    ),
]
_ROWS_ON_A_TERMINAL = 100
_CHARACTERS_IN_A_CELL = 200


def check_outputs(
    inputs: Iterable[str | Path | None], *tables: Path | None, report: Path | None = None
) -> int | None:
    """Refuse, before any work, an output that is an input, is named twice or has no format.

    Returns the most open mode that the outputs may have, given their inputs'.
    """
    inputs = [name for name in inputs if name]
    files = [path for name in inputs for path in find_files(name)]
    if report is not None:
        check_output(report, files)
    for table in filter(None, tables):
        check_output(table, files)
        check_table_path(table)
        if report is not None and table.resolve() == report.resolve():
            raise SettingsError(f"{table} is named for both the table and the report")
    return file_mode_of(*inputs)


def present(
    frame: pl.DataFrame, output: Path | None, mode: int | None = None, title: str | None = None
) -> None:
    """Write `frame` to `output`, no more open than `mode`, or else to standard output."""
    if output is not None:
        write_table(frame, output, mode)
        say(f"Wrote {frame.height:,} row{'s' * (frame.height != 1)} to {output}.")
    elif sys.stdout.isatty():
        _print_table(flattened(frame.head(_ROWS_ON_A_TERMINAL)), title)
        if frame.height > _ROWS_ON_A_TERMINAL:
            say(f"The first {_ROWS_ON_A_TERMINAL} of {frame.height:,} rows; -o FILE writes all.")
    else:
        sys.stdout.flush()
        write_delimited(frame, sys.stdout.buffer)
        sys.stdout.flush()


def _print_table(frame: pl.DataFrame, title: str | None) -> None:
    # Rich reads markup in a plain string, but not in a Text.
    heading = Text(printable(title), style="bold") if title else None
    table = Table(title=heading, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, dtype in frame.schema.items():
        numeric = dtype.is_numeric()
        table.add_column(
            Text(printable(name)),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            overflow="fold",
        )
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    Console().print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:,.3f}"
    text = "" if value is None else printable(str(value))
    return text if len(text) <= _CHARACTERS_IN_A_CELL else text[:_CHARACTERS_IN_A_CELL] + "…"
