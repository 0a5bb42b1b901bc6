"""Matrices with a row for each user and a column for each item."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
lazy from scipy import sparse

from offbeat.data.ids import Ids, id_column
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError
from offbeat.io.columns.names import LAST_RESORT, USUAL, count_known, matching, name_key
from offbeat.io.columns.numbers import as_flags, is_blank, numbers_among, read_flags, read_numbers
from offbeat.io.columns.ratings import looks_like_ratings, unrated_value
from offbeat.io.options import NONE, Options
from offbeat.io.tables.table import Table, is_text
from offbeat.kernels.types import Flags, Floats

#: What `--rating-col` calls the cells.
VALUES = "values"
_ROWS_JUDGED, _COLUMNS_JUDGED = 200, 50
_OWNERS = USUAL["user"] + LAST_RESORT["user"] + USUAL["session"]
_ITEMS = USUAL["item"] + [name for name in LAST_RESORT["item"] if name != "name"]
_INDEX = re.compile(r"column1|unnamed0|index|id|rowlabels")
_MARGIN = r"(?i)^((grand )?totals?|sum|all)$"
#: What people type into a grid for a yes, and for a gap.
_TYPED = {"x": "1", "X": "1", "✓": "1", "✔": "1", "?": None}


def is_matrix(table: Table, options: Options) -> bool:
    """Whether a table is evidently a matrix. One that only may be is refused."""
    table = _tidied(table)
    head, labels = table.frame.head(_ROWS_JUDGED), _label_column(table)
    names = [name for name in head.columns if name != labels][:_COLUMNS_JUDGED]
    if len(names) < 2 or count_known(names) * 3 >= len(names):
        return False
    if (labels and not head[labels].is_unique().all()) or (cells := _cells(table, names)) is None:
        return False
    empty = np.nan_to_num(cells) == 0
    small = bool((np.abs(cells[~empty]) <= 10).all() or empty.mean() >= 0.5)
    if table.named:
        numbered = sum(bool(re.search(r"\d", name)) for name in names) * 2 > len(names)
        flags = bool((cells[~empty] == 1).all() and empty.any())
        by_item = bool(matching([labels or ""], USUAL["item"]))
        gaps = len(names) > 2 and empty.mean() >= 0.1
        possible = small and (numbered or (not by_item and (flags or gaps)))
        evident = possible and not options.item_col
        possible = possible and (not options.item_col or name_key(options.item_col).isdecimal())
    else:
        # As ids, the first two columns would be whole numbers, and seldom blank or 0.
        no_ids = min(empty[:, :2].mean(0)) >= 0.25 or bool((np.nan_to_num(cells[:, :2]) % 1).any())
        on_a_scale = bool((np.abs(cells[~empty]) <= 10).all())
        wide = len(names) > 3 or (len(names) == 3 and (no_ids and empty[:, 2].any()))
        possible = wide and (on_a_scale or (small and no_ids)) and not options.item_col
        evident = possible and len(names) > 3 and no_ids
    if possible and not evident:
        raise InputError(
            f"{table.name} looks like a matrix of users × items; "
            "set --layout matrix if it is one, or else --layout events"
        )
    return evident


def melted(table: Table, rating_col: str | None) -> Table:
    """A row for each cell that holds an event."""
    table = _tidied(table)
    labels = _label_column(table)
    names = [name for name in table.frame.columns if name != labels]
    if not names:
        raise InputError(f"{table.name} has one column, so it is no matrix; leave out --layout")
    cells = np.column_stack([_numbers(table, name).to_numpy() for name in names])
    rows, columns = np.nonzero(_are_events(cells, table.name))
    owners = table.frame[labels] if labels else pl.Series(np.arange(len(cells)))
    items = pl.Series(names if table.named else np.arange(len(names)))
    owner = "session" if matching([labels or ""], USUAL["session"]) else "user"
    across, down = ("user", "item") if matching([labels or ""], _ITEMS) else ("item", owner)
    events = pl.DataFrame({down: owners.gather(rows), across: items.gather(columns)})
    table.notes.append(f"Read a matrix with a row for each {down} and a column for each {across}.")
    made = {name: name for name in events.columns}
    if (ratings := _ratings(cells[rows, columns], rating_col, table.notes)) is not None:
        events, made["rating"] = events.with_columns(pl.Series(VALUES, ratings)), VALUES
    placed = replace(table, frame=owners.to_frame()).take(rows)
    return replace(placed, frame=events, named=True, made=made)


def from_sparse(matrix: Any, rating_col: str | None) -> Interactions:
    """From a SciPy or NumPy matrix. Users and items are its row and column numbers."""
    cells = sparse.coo_array(np.ma.filled(matrix, 0) if np.ma.is_masked(matrix) else matrix)
    values = cells.data.astype(np.float32)
    stored = np.nan_to_num(values) != 0
    if cells.ndim != 2 or not stored.any():
        raise InputError("the matrix needs a row for each user and at least one value")
    if np.isinf(values).any():
        raise InputError("the matrix holds an infinite value")
    notes = ["Left out the cells that hold NaN."] * bool(np.isnan(values).any())
    ratings = _ratings(values[stored], rating_col, notes)
    users, items = (Ids(pl.Series("id", np.arange(size))) for size in cells.shape)
    user, item = (each[stored].astype(np.int32) for each in (cells.row, cells.col))
    return Interactions(users, items, user, item, ratings, notes=tuple(notes))


def _are_events(cells: Floats, name: str) -> Flags:
    """A blank cell is no event. Nor is a 0, unless blanks are what the matrix is filled with."""
    blank, zero = np.isnan(cells), cells == 0
    events: Flags = ~blank if blank.sum() > zero.sum() else ~blank & ~zero
    if (cells == -1).any() and unrated_value(pl.Series(cells[events])) == -1:
        events &= cells != -1
    if not events.any():
        raise InputError(f"{name}: the matrix holds no value")
    return events


def _ratings(values: Floats, rating_col: str | None, notes: list[str]) -> Floats | None:
    """The events' values, if they are ratings and not counts or weights."""
    if rating_col is not None or (values == values[0]).all():
        return None if rating_col in (None, NONE) else values
    if looks_like_ratings(pl.Series(values)) or np.isin(values, (0, 1)).all():
        notes.append("Took the values for ratings; --rating-col none makes them counts.")
        return values
    if (values < 0).any():
        notes.append("Took the negative values for dislikes, and the others for likes.")
        return np.sign(values)
    notes.append(f"Took the values for counts; --rating-col {VALUES} makes them ratings.")
    return None


def _tidied(table: Table) -> Table:
    """With the items' ids as its header, and without the totals that a pivot table adds."""
    table = _with_header(table)
    frame = table.frame
    if not table.named or frame.height < 2 or frame.width < 3:
        return table
    corner, *cells = frame.row(0)
    if isinstance(corner, str) and count_known([corner]) and not any(cells):
        # pandas writes the name of the rows on a line of its own.
        frame = frame.rename({frame.columns[0]: corner}) if corner not in frame else frame
        table = replace(table, frame=frame).take(np.arange(1, frame.height))
    if re.match(_MARGIN, frame.columns[-1]):
        table = replace(table, frame=table.frame.drop(frame.columns[-1]))
    if re.match(_MARGIN, str(frame[-1, 0])):
        table = replace(table, frame=table.frame[:-1])
    return table


def _with_header(table: Table) -> Table:
    """Numeric ids above a blank corner were not recognised as a header."""
    if table.named or table.frame.height < 2 or table.frame.width < 3:
        return table
    corner, *ids = table.frame.row(0)
    labels = table.frame.to_series()[1:]
    if corner is not None or None in ids or len(set(ids)) < len(ids) or labels.null_count():
        return table
    if not labels.is_unique().all() or table.hints.header is False:
        return table
    frame = table.frame[1:]
    frame.columns = ["column_1", *id_column(pl.Series(list(map(str, ids))))]
    return replace(table, frame=frame, lines=table.numbering()[1:], named=True)


def _label_column(table: Table) -> str | None:
    """The first column, if it names the rows."""
    first = table.frame.columns[0]
    named = matching([first], _OWNERS + USUAL["item"]) or _INDEX.fullmatch(name_key(first))
    return first if (table.named and named) or _cells(table, [first]) is None else None


def _cells(table: Table, names: list[str]) -> Floats | None:
    """The first rows of some columns; None unless each cell is a number, a flag or blank."""
    columns = []
    for column in table.frame.head(_ROWS_JUDGED).select(names):
        if column.dtype.is_nested() or column.dtype == pl.Object:
            return None
        column = _as_typed(column)
        mark = table.hints.decimal or (",", ".")[table.separator != ";"]
        numbers = numbers_among(table, column, mark).fill_null(numbers_among(table, column, "."))
        numbers = numbers.fill_null(as_flags(column).cast(pl.Float64))
        if (numbers.is_null() & ~is_blank(column)).any():
            return None
        columns.append(numbers.to_numpy())
    return np.column_stack(columns)


def _as_typed(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).replace(_TYPED) if is_text(column) else column


def _numbers(table: Table, name: str) -> pl.Series:
    table = replace(table, frame=_as_typed(table.frame[name]).to_frame())
    first = table.frame[name].drop_nulls().first()
    if isinstance(first, str) and first.isalpha() and as_flags(pl.Series([first])).count():
        return read_flags(table, name).cast(pl.Float32)
    return read_numbers(table, name, dtype=pl.Float32)
