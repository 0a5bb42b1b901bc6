"""Where a table starts among the first rows of a file or sheet, and what its columns are called."""

import re
from collections import Counter

from offbeat import limits
from offbeat.errors import LimitError
from offbeat.io.columns.names import count_known
from offbeat.io.tables.table import Hints

Rows = list[list[str]]
ROWS_SEARCHED = 60
_LONGEST_NAME = 200
_NUMBER_OR_DATE = re.compile(r"[-+]?\d([\d.,:/ TZ+-]*|.* \d\d:\d\d)")


def first_row(rows: Rows, hints: Hints) -> int:
    """The row at which the table starts, below any title or export details."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [count_known(row, hints.columns) for row in rows]
    # Below the first row, known words beside a number are data: a film called "Time".
    known[1:] = [
        count * (not _has_number(row)) for count, row in zip(known[1:], rows[1:], strict=True)
    ]
    if hints.header is not False and max(known) >= 2:
        return known.index(max(known))
    candidates = [at for at, row in enumerate(rows) if filled[at] and not row[0].startswith("# ")]
    return next((at for at in candidates if filled[at] > 1), candidates[0] if candidates else 0)


def is_header(rows: Rows, hints: Hints) -> bool:
    """Whether the first of a table's rows names the columns."""
    if hints.header is not None:
        return hints.header
    first = [cell.strip() for cell in rows[0]]
    if count_known(first, hints.columns) >= 2 or count_known(first[:1], hints.columns):
        return True
    if len(first) == 1 and "," in first[0]:
        return False  # a basket in quotes
    recurs = any(a and a == b.strip() for row in rows[1:] for a, b in zip(first, row, strict=False))
    return not recurs and not _has_number(first)


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER_OR_DATE.fullmatch(cell[:_LONGEST_NAME].strip(' "')) for cell in row)


def column_names(source: str, cells: list[str]) -> list[str]:
    """Distinct names for the cells of a header. A blank one is numbered."""
    if len(cells) > limits.MAX_COLUMNS:
        raise LimitError(
            f"{source} has {len(cells):,} columns; the limit is {limits.MAX_COLUMNS:,}, "
            "so give a larger matrix as a NumPy or SciPy array, or with a row for each event"
        )
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for position, cell in enumerate(cells, 1):
        # Polars takes `*` and `^...$` for patterns, not names.
        name = base = (
            " ".join(cell[:_LONGEST_NAME].replace("\0", "").split()).lstrip("^*")
            or f"column_{position}"
        )
        while name in names:
            uses[base] += 1
            name = f"{base} ({uses[base] + 1})"
        names[name] = None
    return list(names)
