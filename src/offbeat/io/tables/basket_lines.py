"""Lines that each list the items of a basket."""

import re
from collections import defaultdict

import polars as pl

from offbeat.io.columns.attributes import MISSING, TRUTH
from offbeat.io.tables.table import tidy

_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+.*|[189]\d{8,9}(\d{3})?")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


def are_baskets(rows: list[list[str]]) -> bool | None:
    """Whether the first rows of a table are baskets; None if they may be.

    Baskets differ in length, hold no gaps and no item twice, and an item turns up at any place.
    """
    rows = [["" if cell.lower() in MISSING else cell.strip() for cell in row] for row in rows]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    rows = [row for row in rows if row]
    later = [cell for row in rows for cell in row[2:]]
    odd = sum(not all(row) or len(set(row[1:])) < len(row) - 1 for row in rows)
    timed = sum(any(map(_TIME.fullmatch, row[1:])) for row in rows)
    if not later or timed * 2 > len(rows):
        return False
    items = [cell for row in rows for cell in row[1:]]
    numeric = sum(bool(_NUMBER.fullmatch(cell)) for cell in items) / len(items)
    if 0.1 < numeric < 0.9 or {cell.lower() for cell in items} <= {*TRUTH, "x", ""}:
        return False
    places = defaultdict(set)
    for row in rows:
        for at, cell in enumerate(row):
            places[cell].add(at)
    wander = sum(len(places[cell]) > 1 for cell in later) * 4 >= len(later)
    lengths, worded = len(set(map(len, rows))), numeric <= 0.1
    if odd * 5 > len(rows):
        return None if worded and wander else False
    if lengths + wander + (wander and worded) >= 4:
        return True
    return None if worded and (wander or lengths > 2) else False


def split_cells(text: pl.Series, separator: str, quotes: str = '"') -> pl.Series:
    """Each line's cells as a list, without the blank ones."""
    other = f"[^{re.escape(separator[0])}]"
    quoted = "|".join(f" *{quote}(?:[^{quote}]|{quote}{quote})*{quote}" for quote in quotes)
    lists = text.str.extract_all(f"(?:{quoted}){other}*|{other}+")
    cell = pl.element().str.strip_chars()
    for quote in quotes:
        bare = cell.str.slice(1).str.head(-1).str.replace_all(quote * 2, quote, literal=True)
        cell = pl.when(cell.str.contains(f"^{quote}.*{quote}$")).then(bare).otherwise(cell)
    cell = cell.map_batches(tidy, pl.String, is_elementwise=True)
    return lists.list.eval(cell).list.drop_nulls()
