"""Matrices with a row for each user and a column for each item."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
lazy from scipy import sparse

from offbeat.data.ids import Ids, coded, id_column, per_distinct
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError
from offbeat.io.columns.names import LAST_RESORT, USUAL, count_known, matching, name_key
from offbeat.io.columns.numbers import as_flags, is_blank, numbers_among
from offbeat.io.columns.ratings import looks_like_ratings, unrated_value
from offbeat.io.options import NONE, Options
from offbeat.io.roles.choices import find_column
from offbeat.io.tables.table import Table
from offbeat.kernels.types import Flags, Floats

#: What `--rating-col` calls the cells.
VALUES = "values"
_ROWS_JUDGED, _COLUMNS_JUDGED = 200, 50
_OWNERS = USUAL["user"] + LAST_RESORT["user"] + USUAL["session"]
_ITEMS = USUAL["item"] + [name for name in LAST_RESORT["item"] if name != "name"]
_INDEX = re.compile(r"column1|unnamed0|index|id|rowlabels")
_CURE = " (in a matrix, --user-col names the one column that is no item)"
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


def melted(table: Table, options: Options) -> Table:
    """A row for each cell that holds an event."""
    table, rating_col = _tidied(table), options.rating_col
    given = options.user_col not in (None, NONE)
    labels = (
        find_column(table, str(options.user_col), "--user-col") if given else _label_column(table)
    )
    dated = matching(table.frame.columns[:2], USUAL["time"])  # as a form's answers are
    names = [name for name in table.frame.columns if name not in (labels, *dated)]
    if not names:
        raise InputError(f"{table.name} has one column, so it is no matrix; leave out --layout")
    cells = _numbers(table, names)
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
    if unrated := unrated_value(pl.Series(cells[events])):
        events &= cells != unrated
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
    named = matching([first], _OWNERS + _ITEMS) or _INDEX.fullmatch(name_key(first))
    return first if (table.named and named) or _cells(table, [first]) is None else None


def _cells(table: Table, names: list[str]) -> Floats | None:
    """The first rows of some columns; None unless each cell is a number, a flag or blank."""
    try:
        return _numbers(replace(table, frame=table.frame.head(_ROWS_JUDGED)), names)
    except InputError:
        return None


def _numbers(table: Table, names: list[str]) -> Floats:
    """Some columns as an array, with NaN for a blank. Text is read in one go: columns are many."""
    frame = table.frame.select(names)
    if odd := [
        name for name, each in frame.schema.items() if each.is_nested() or each == pl.Object
    ]:
        raise InputError(f"{table.name}: column {odd[0]!r} does not hold numbers{_CURE}")
    if all(each.is_numeric() or each == pl.Boolean for each in frame.dtypes):
        cells: Floats = frame.cast(pl.Float32).to_numpy()
    else:
        text = coded(pl.concat([each.cast(pl.String) for each in frame]))
        mark = table.hints.decimal or (",", ".")[table.separator != ";"]

        def read(typed: pl.Series) -> pl.Series:
            typed = typed.cast(pl.String).replace(_TYPED)
            numbers = numbers_among(table, typed, mark).fill_null(numbers_among(table, typed, "."))
            numbers = numbers.fill_null(as_flags(typed).cast(pl.Float64)).fill_null(np.inf)
            return numbers.set(is_blank(typed), None).cast(pl.Float32)

        cells = per_distinct(text, read).to_numpy().reshape(len(names), -1).T
    bad = np.isinf(cells)
    if len(columns := np.flatnonzero(bad.any(axis=0))):
        table.refuse(pl.Series(bad[:, columns[0]]), names[columns[0]], f"is not a number{_CURE}")
    return cells
