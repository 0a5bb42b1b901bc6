"""Result tables, written in the format that a file's suffix names."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import polars as pl
lazy import pyarrow

from offbeat.errors import OutputError
from offbeat.io.atomic import StrPath, replacing

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_ROWS_AT_ONCE = 500_000


def write_table(frame: pl.DataFrame, path: StrPath, mode: int | None = None) -> None:
    """Write csv, tsv, parquet, json or jsonl, whole or not at all, no more open than `mode`."""
    check_table_path(path)
    with replacing(path, mode) as draft, draft.open("wb") as file:
        try:
            _WRITERS[Path(path).suffix.lower()](frame, file)
        except pl.exceptions.ComputeError as error:  # How the Parquet writer reports a full disk.
            raise OSError(str(error)) from error


def check_table_path(path: StrPath) -> None:
    """Refuse a name whose suffix is no table format."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise OutputError(f"cannot tell a format from {path}: end it in {', '.join(_WRITERS)}")


def write_delimited(frame: pl.DataFrame, file: IO[bytes], separator: str = ",") -> None:
    """CSV in which no cell is a formula."""
    frame = _without_formulas(flattened(frame))
    for start in range(0, max(frame.height, 1), _ROWS_AT_ONCE):
        rows = frame.slice(start, _ROWS_AT_ONCE)
        # Python does the writing, so that a closed pipe or a full disk raises what it should.
        file.write(rows.write_csv(separator=separator, include_header=not start).encode())


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """One plain value a cell: lists are joined with `|`, and deeper values become JSON."""

    def flat(name: str, dtype: pl.DataType) -> pl.Expr:
        column = pl.col(name)
        if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
            return column.cast(pl.List(pl.String)).list.join("|")
        if dtype.is_nested():
            wrapped = pl.struct(v=column).struct.json_encode()
            return pl.when(column.is_not_null()).then(wrapped.str.head(-1).str.slice(len('{"v":')))
        if dtype == pl.Duration:
            return column.dt.total_microseconds() / 1e6
        return column.cast(pl.String) if isinstance(dtype, pl.Categorical | pl.Enum) else column

    return frame.select(flat(name, dtype).alias(name) for name, dtype in frame.schema.items())


def arrow_table(frame: pl.DataFrame, **options: Any) -> Any:
    """`frame.to_arrow()`, a column at a time: the whole at once would hang in a forked worker."""
    return pyarrow.table({column.name: column.to_arrow(**options) for column in frame})


def without_guard(cells: pl.Series) -> pl.Series:
    """Cells from CSV, without the apostrophe that `write_delimited` puts before a formula."""
    return cells.str.replace(r"^'([=+\-@])", "${1}")


def _without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    def guarded(cells: pl.Series) -> pl.Series:
        runs = cells.str.contains(_FORMULA)
        if runs.any():
            runs &= ~cells.str.contains(_PLAIN_NUMBER)
        changed.append(int(runs.sum()))
        return ("'" + cells).zip_with(runs.fill_null(False), cells) if changed[-1] else cells

    changed: list[int] = []
    names = guarded(pl.Series(frame.columns, dtype=pl.String))
    columns = [guarded(column) if column.dtype == pl.String else column for column in frame]
    if sum(changed):
        logging.getLogger("offbeat").info(
            f"Cells that a spreadsheet would run as formulas ({sum(changed):,}) got a leading "
            "apostrophe. Parquet and JSON keep them exact."
        )
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".csv": write_delimited,
    ".tsv": lambda frame, file: write_delimited(frame, file, "\t"),
    ".parquet": pl.DataFrame.write_parquet,
    ".json": lambda frame, file: file.write(frame.write_json().encode()),
    ".jsonl": pl.DataFrame.write_ndjson,
}
