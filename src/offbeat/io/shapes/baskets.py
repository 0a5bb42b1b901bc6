"""Tables with a basket in each row: as a list in one cell, or spread over the columns."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from offbeat.data.ids import id_column
from offbeat.errors import InputError
from offbeat.io.columns.names import LAST_RESORT, USUAL, count_known, matching, name_key, name_words
from offbeat.io.formats.exporters import exporter_of
from offbeat.io.options import Options
from offbeat.io.roles.choices import find_column
from offbeat.io.shapes.nested import LIST_NAMES, exploded
from offbeat.io.tables.basket_lines import are_baskets, split_cells
from offbeat.io.tables.table import Table, is_text

_ROWS_JUDGED, _COLUMNS_JUDGED = 1_000, 100
_MANY_LINES = 20
_BRACKETED = r"^\s*(\[.*\]|\{.*\}|\(.*,.*\))\s*$"
_ITEM_WORDS = ("item", "product", "sku", "article", "lineitem")
_BESIDE_ITEMS = set("rating ratings scores timestamps times dates quantities prices".split())
#: As in "2x Tea" and "Tea x 2".
_TIMES_BOUGHT = r"^\d+ ?[x×] +| +\(?[x×] ?\d+\)?$"
_NUMBERED = re.compile(rf"(({'|'.join(_ITEM_WORDS)}|unnamed)(id|name)?)?\d+")


def unfolded(table: Table, options: Options) -> Table | None:
    """A row for each item of each basket; None if the rows are not baskets."""
    name = _item_column(table, options.item_col)
    if name and (lists := _lists(table, name, options.layout)) is not None:
        table = replace(table, frame=table.frame.with_columns(lists))
    elif spread := _spread_columns(table, options):
        table, name = _gathered(table, spread), "item"
    elif options.layout == "baskets":
        raise InputError(f"{table.name}: no column holds lists; name it with --item-col")
    else:
        return None
    if not table.named and table.frame.width == 1:
        table = _with_owners(table, name)
    # Lists as long as the items' hold their ratings or times.
    lengths = table.frame[name].list.len()
    beside = [
        each
        for other in table.frame.drop(name)
        if (each := _lists_beside(other)) is not None and each.list.len().equals(lengths)
    ]
    table = replace(table, frame=table.frame.with_columns(beside))
    made, table = table.made, exploded(table, [name, *(each.name for each in beside)])
    if is_text(items := table.frame[name]) and _few(items).str.contains(_TIMES_BOUGHT).all():
        items = items.cast(pl.String).str.replace(_TIMES_BOUGHT, "")
        table = replace(table, frame=table.frame.with_columns(items))
    table.notes.append("Read each row as a list of items.")
    return replace(table, made=made | table.made | {"item": name})


def _item_column(table: Table, given: str | None) -> str | None:
    """The column that would hold the lists."""
    columns = table.frame.columns
    if given:
        return find_column(table, given, "--item-col")
    if own := matching(columns, exporter_of(columns).roles.get("item", "").split()):
        return own[0]
    if not table.named or len(columns) == 1:
        return columns[:2][-1]
    for names in USUAL["item"], LIST_NAMES, LAST_RESORT["item"]:
        if found := matching(columns, names):
            return found[0]
    head = table.frame.head(_ROWS_JUDGED)
    found = [each.name for each in head if _evident_lists(each) is not None]
    found = [name for name in found if not _is_beside_items(name)]
    if len(found) > 1:
        raise InputError(
            f"{table.name}: {found[0]!r} and {found[1]!r} could both list the items; "
            "choose one with --item-col"
        )
    return next(iter(found), None)


def _evident_lists(column: pl.Series) -> pl.Series | None:
    """A column of typed lists, or of text such as `[5, 6]`, as lists."""
    if isinstance(column.dtype, pl.List | pl.Array):
        inner = column.dtype.inner
        return None if inner.is_nested() else column.cast(pl.List(inner))
    if not is_text(column):
        return None
    few = _few(column)
    if few.is_empty() or not few.str.contains(_BRACKETED).all():
        return None
    inside = column.cast(pl.String).str.replace(r"^\s*[\[{(](.*)[\]})]\s*$", "${1}")
    separator = (
        "," if few.str.contains(",").any() or not few.str.contains(r"\d \d|' '").any() else " "
    )
    return split_cells(inside, separator, "\"'")


def _is_beside_items(name: str) -> bool:
    return bool(_BESIDE_ITEMS & {*name_words(name)[-1:]})


def _lists_beside(column: pl.Series) -> pl.Series | None:
    if (lists := _evident_lists(column)) is not None or not _is_beside_items(column.name):
        return lists
    separator = next(
        (mark for mark in "|;, " if _few(column).str.contains(mark, literal=True).any()), None
    )
    return split_cells(column.cast(pl.String), separator) if separator else None


def _lists(table: Table, name: str, layout: str | None) -> pl.Series | None:
    """A column as lists, if it holds them."""
    column = table.frame[name]
    if (lists := _evident_lists(column)) is not None or not is_text(column):
        return lists
    few = _few(column)
    counts = {mark: few.str.contains(mark, literal=True).sum() for mark in "|;, "}
    plural = name_key(name) in LIST_NAMES
    for separator in (mark for mark, count in counts.items() if count * 10 > len(few)):
        # Names hold spaces, and ids do not.
        if separator == " " and not few.str.contains(r"^(\S*\d\S* *)+$").all():
            break
        if plural or (layout == "baskets" and (table.named or table.frame.width <= 2)):
            return split_cells(column.cast(pl.String), separator)
        if not layout and _recombine(split_cells(few.unique(), separator).to_list()):
            if table.frame.width == 1:
                return split_cells(column.cast(pl.String), separator)
            raise InputError(
                f"{table.name}: the cells of column {name!r} may be lists of items, as in "
                f"{few.filter(few.str.contains(separator, literal=True))[0]!r}; "
                "set --layout baskets if they are, or else --layout events"
            )
    return None


def _few(column: pl.Series) -> pl.Series:
    return column.gather_every(len(column) // _ROWS_JUDGED + 1).drop_nulls().cast(pl.String)


def _recombine(lists: list[list[str]]) -> bool:
    """Whether the same parts turn up at any place, as items do and the parts of a name do not."""
    first = Counter(parts[0] for parts in lists if parts)
    later = [part for parts in lists for part in parts[1:]]
    return bool(later) and sum(part in first for part in later) * 4 >= len(later)


def _spread_columns(table: Table, options: Options) -> list[str]:
    """The columns that each hold one item of a basket."""
    frame, columns = table.frame, table.frame.columns
    if options.item_col or any(dtype.is_nested() or dtype == pl.Object for dtype in frame.dtypes):
        return []
    if len(spread := [name for name in columns if _NUMBERED.fullmatch(name_key(name))]) > 1:
        spread *= not [each for each in matching(columns, USUAL["item"]) if "(s)" not in each]
    else:
        spread = columns[len(matching(columns[:1], USUAL["user"] + USUAL["session"])) :]
        spread *= count_known(spread, table.hints.columns) * 3 < len(spread)
    if not spread or options.layout:
        return spread
    rows = _as_text(frame.head(_ROWS_JUDGED), spread[:_COLUMNS_JUDGED]).fill_null("").rows()
    evident = are_baskets([list(row) for row in rows if not _is_numbering(list(row))])
    of_items = name_key(spread[0]).startswith(_ITEM_WORDS)
    if of_items and all(row[0] for row in rows) and not all(row[-1] for row in rows):
        return spread
    if evident is None and not of_items:
        raise InputError(
            f"{table.name} may hold one basket per line; "
            "set --layout baskets if it does, or else --layout events"
        )
    return [] if evident is False else spread


def _as_text(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame([id_column(frame[name]).cast(pl.String) for name in names])


def _is_numbering(cells: list[str]) -> bool:
    """Whether a row is the header that pandas writes for columns without names."""
    return cells == [str(at) for at in range(len(cells))]


def _gathered(table: Table, spread: list[str]) -> Table:
    """With a list `item` in place of the `spread` columns."""
    cells = pl.concat_list(pl.all().replace(["NA", "NaN", "nan"], None)).list.drop_nulls()
    lists = _as_text(table.frame, spread).select(item=cells)
    if len(spread) < table.frame.width:
        return replace(table, frame=table.frame.drop(spread).hstack(lists))
    if _is_numbering(lists["item"][0].to_list()):
        return replace(table, frame=lists[1:], lines=table.numbering()[1:], named=False)
    header = [name for name in spread if not re.fullmatch(r"column_\d+", name)]
    guessed = table.unit == "line" and not table.hints.header and count_known(header) < len(header)
    if guessed and not any(_NUMBERED.fullmatch(name_key(name)) for name in header):
        # It is the first basket, in which `column_names` numbered any repeated item.
        bare = (re.sub(r" \(\d+\)$", "", name) for name in header)
        first = [a if a in header else b for a, b in zip(bare, header, strict=True)]
        lists = pl.concat([pl.DataFrame({"item": [first]}), lists])
        return replace(table, frame=lists, lines=1, named=False)
    return replace(table, frame=lists, named=False)


def _with_owners(table: Table, name: str) -> Table:
    """With the first cell of each line as its user, if that is a label and no item."""
    lists = table.frame[name]
    first, rest = lists.list.first().drop_nulls(), lists.list.slice(1)
    if len(first) < 3 or not first.is_unique().all():
        return table
    steps = first.cast(pl.String).str.extract(r"^\D*(\d+)$").cast(pl.Int64, strict=False).diff()[1:]
    counted = (steps == 1).fill_null(False).all()
    if not counted and len(first) < _MANY_LINES:
        return table
    rising = (steps > 0).fill_null(False).all()
    if not rising and first.is_in(rest.explode(empty_as_null=False).implode()).any():
        return table
    frame = pl.DataFrame({"user": lists.list.first(), name: rest})
    table.notes.append("Took the first cell of each line for its user.")
    return replace(table, frame=frame, made={"user": "user"})
