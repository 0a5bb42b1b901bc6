"""Any source as one `Table`: a file, a folder, a glob, a zip, standard input or a frame."""

import io
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from offbeat import limits
from offbeat.data.ids import as_text, id_text, per_distinct
from offbeat.errors import EmptyTableError, InputError, LimitError
from offbeat.io.columns.names import count_known, name_key
from offbeat.io.columns.plays import unit_of
from offbeat.io.tables import documents
from offbeat.io.tables.by_user import from_users
from offbeat.io.tables.csv.decoding import to_utf8
from offbeat.io.tables.files import Part, Purpose, find_parts
from offbeat.io.tables.header import column_names
from offbeat.io.tables.table import Hints, Table, is_text, some, tidy
from offbeat.parallel import before_polars
lazy from offbeat.io.tables.arrow import from_arrow
lazy from offbeat.io.tables.csv.delimited import read_delimited

_UNIT = r"[-–$€£%]|[(\[].*[)\]]"
_TOTAL = r"(?i)(grand )?(totals?|sum|summe|gesamt):?"


def read_table(source: Any, hints: Hints, purpose: Purpose = "log") -> Table:
    """The table in `source`, which has at least one row."""
    before_polars("reading a table")
    if isinstance(source, str | os.PathLike):
        parts = [_read_part(part, hints, purpose) for part in find_parts(source, purpose)]
        table = parts[0] if len(parts) == 1 else _joined(parts, os.fspath(source))
    elif isinstance(source, io.IOBase):
        data = source.read()
        opener = partial(io.BytesIO, data.encode() if isinstance(data, str) else data)
        table = _read_part(Part("the open file", opener), hints, purpose)
    else:
        table = flat(_from_memory(source, hints))
    if not table.frame.width:
        raise InputError(f"{table.name} is empty")
    if not table.frame.height:
        raise EmptyTableError(f"{table.name} has a header but no rows")
    if table.frame.height > limits.MAX_EVENTS:
        raise LimitError(f"{table.name} has more rows than the limit of {limits.MAX_EVENTS:,}")
    return table


def _read_part(part: Part, hints: Hints, purpose: Purpose) -> Table:
    name = part.name
    if name.lower().endswith(".parquet") and os.path.isfile(name):
        return _with_partitions(flat(documents.read_parquet(os.path.abspath(name), name, hints)))
    data = part.read()
    if data[:4] == b"PAR1":
        return _with_partitions(flat(documents.read_parquet(data[:], name, hints)))
    notes: list[str] = []
    if data[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        table = documents.read_workbook(data[:], name, hints, purpose)
        table = replace(table, frame=pl.DataFrame([tidy(column) for column in table.frame]))
    else:
        data = to_utf8(data, name, hints.encoding, notes)
        if re.fullmatch(rb"\s*+(\[\s*+\]\s*+)?", data):
            return Table(pl.DataFrame(), name, hints)
        if re.match(rb'\s*+((\[\s*+){1,2}\{|\{\s*+")', data) or re.search(
            r"(?i)\.(nd)?jsonl?$", name
        ):
            table = flat(documents.read_json(data[:], name, hints))
            return _with_partitions(replace(table, notes=notes))
        table = read_delimited(data, name, hints)
        if table.frame.dtypes == [pl.List(pl.String)]:
            return replace(table, notes=notes)
    return _with_partitions(_data_rows(replace(table, notes=notes)))


def _data_rows(table: Table) -> Table:
    """Without empty rows, repeats of the header, a row of units and a row of totals."""
    frame = table.frame
    if all(column.null_count() for column in frame):
        table = _without(table, pl.all_horizontal(pl.all().is_null()))
    same = [pl.col(each.name).eq_missing(each.name) for each in frame if is_text(each)]
    if table.named and same and frame.select(same[0].any()).item():
        table = _without(table, pl.all_horizontal(same))
    if table.frame.height < 2:
        return table
    first, last = ([str(cell) for cell in table.frame.row(at) if cell] for at in (0, -1))
    keep = np.ones(table.frame.height, np.bool_)
    keep[0] = len(first) == frame.width or not all(re.fullmatch(_UNIT, cell) for cell in first)
    keep[-1] = len(last) == frame.width or not (
        re.fullmatch(_TOTAL, last[0]) and not any(re.search(r"[^\W\d]", cell) for cell in last[1:])
    )
    if not keep[-1]:
        table.notes.append(f"Left out the totals at {table.place(len(keep) - 1)}.")
    return table if keep[0] and keep[-1] else table.filter(keep)


def _without(table: Table, unwanted: pl.Expr) -> Table:
    return table.filter(table.frame.select(~unwanted).to_series().to_numpy())


def _with_partitions(table: Table) -> Table:
    """With a column for each folder named like `date=2024-01-31`, as Spark writes them."""
    folders = (re.fullmatch(r"(\w+)=(.*)", step) for step in Path(table.name).parts[:-1])
    values = {found[1]: unquote(found[2]) for found in folders if found and table.named}
    columns = [
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in values.items()
        if name not in table.frame.columns
    ]
    return replace(table, frame=table.frame.with_columns(columns)) if columns else table


def _joined(parts: list[Table], name: str) -> Table:
    parts = [part for part in parts if part.frame.height] or parts[:1]
    first = parts[0]
    spelling = {name_key(column): column for column in first.frame.columns}
    frames = []
    for part in parts:
        theirs = {name_key(column): column for column in part.frame.columns}
        shared = theirs.keys() & spelling.keys()
        # JSON leaves out what is blank, so its parts need only have most keys in common.
        needed = len(spelling) // 2 + 1 if part.unit == "record" else len(spelling | theirs)
        if len(shared) < needed and part is not first:
            raise InputError(
                f"{part.name} has other columns ({some(part.frame.columns)}) than {first.name} "
                f"({some(first.frame.columns)}); name one file, or a glob of like parts"
            )
        frames.append(part.frame.rename({theirs[key]: spelling[key] for key in shared}))
    with documents.reading_as("one table", name):
        frame = pl.concat(frames, how="diagonal_relaxed")
    notes = [note for part in parts for note in part.notes]
    starts = accumulate((part.frame.height for part in parts), initial=0)
    return replace(
        first,
        frame=frame,
        name=name,
        lines=np.concatenate([part.numbering() for part in parts]),
        parts=tuple(zip(starts, (part.name for part in parts), strict=False)),
        notes=[f"Read {len(parts):,} of the files in {name}.", *notes[:5]],
    )


def _from_memory(source: Any, hints: Hints) -> Table:
    with documents.reading_as("a table", f"this {type(source).__name__}"):
        if by_user := from_users(source, "the table", hints):
            return by_user
        if isinstance(source, pl.LazyFrame):
            frame = source.collect()
        elif hasattr(source, "reset_index") and hasattr(source, "index"):
            frame = _from_pandas(source, hints)
        elif hasattr(source, "__arrow_c_stream__") and not isinstance(source, pl.DataFrame):
            frame = from_arrow(source)
        elif isinstance(source, list) and source and isinstance(source[0], tuple | list | set):
            frame = _from_rows(source)
        elif isinstance(source, np.ndarray) and source.ndim == 2:
            cells = (
                np.ma.filled(source.astype(float), np.nan) if np.ma.is_masked(source) else source
            )
            frame = pl.DataFrame(np.asarray(cells), orient="row")
        else:
            frame = pl.DataFrame(source, infer_schema_length=None, strict=False)
    numbered = all(name in (str(at), f"column_{at}") for at, name in enumerate(frame.columns))
    if numbered:
        frame.columns = column_names("the table", [""] * frame.width)
    return Table(frame, "the table", hints, named=not numbered)


def _from_rows(rows: list[Any]) -> pl.DataFrame:
    if isinstance(rows[0], set) or len(set(map(len, rows))) > 1:  # baskets
        return pl.Series("column_0", [*map(list, rows)], strict=False).to_frame()
    return pl.DataFrame(rows, orient="row", infer_schema_length=None, strict=False)


def _from_pandas(source: Any, hints: Hints) -> pl.DataFrame:
    source = source.to_frame() if source.ndim == 1 else source
    labelled = any(source.index.names) or (hints.layout != "events" and _is_pivot(source, hints))
    source = source.reset_index(drop=not labelled or source.index.name in source)
    columns, names = [], column_names("the table", list(map(str, source.columns)))
    with suppress(TypeError, ValueError):  # All at once is far quicker, if Arrow takes them all.
        return from_arrow(source.set_axis(names, axis=1).reset_index(drop=True))
    for at, name in enumerate(names):
        values = source.iloc[:, at]
        values = values.sparse.to_dense() if hasattr(values, "sparse") else values
        try:
            columns.append(from_arrow({name: values}).to_series())
        except TypeError, ValueError:  # Numbers and text in one column, as `read_excel` gives.
            columns.append(pl.Series(name, values.map(id_text, na_action="ignore")))
    return pl.DataFrame(columns)


def _is_pivot(source: Any, hints: Hints) -> bool:
    """Whether a pandas frame's index, though it has no name, holds the ids of a matrix's rows."""
    names = list(map(str, source.columns))
    if (
        hints.columns
        or count_known(names)
        or any(each.kind not in "biuf" for each in source.dtypes)
    ):
        return False
    numbered = names == list(map(str, range(len(names))))
    return not (numbered and source.index.dtype.kind in "iu" and hints.layout is None)


def flat(table: Table) -> Table:
    """With the fields of a nested record as columns, such as `user.id`."""
    columns, pending = [], table.frame.get_columns()[::-1]
    while pending:
        column = pending.pop()
        if column.dtype == pl.Struct:
            fields = column.struct.unnest().get_columns()
            if len(fields) == 1 and fields[0].name.startswith("$"):  # MongoDB's {"$oid": ...}
                pending.append(fields[0].alias(column.name))
                continue
            pending += [field.alias(f"{column.name}.{field.name}") for field in fields[::-1]]
        else:
            columns.append(_plain(column))
    names = column_names(table.name, [column.name for column in columns])
    return replace(table, frame=pl.DataFrame(dict(zip(names, columns, strict=True))))


def _plain(column: pl.Series) -> pl.Series:
    """Bytes and UUIDs as text, a length of time as a number, and blank text as null."""
    column = as_text(column)
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / unit_of(column.name)
    if is_text(column) and per_distinct(column, lambda text: text == "").any():
        return column.cast(pl.String).replace("", None)
    return column
