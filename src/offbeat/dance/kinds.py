"""The plain cases, which need no learning: the kind of item changes, or it goes on."""

from offbeat.kernels.compile import kernel_step, signed
from offbeat.kernels.types import Codes, Flags
from offbeat.similarity.equations import MISSING, Packed

#: A plain change has so many items of one kind on each side.
RUN = 4


@kernel_step
def changes_kind(packed: Packed, kinds: Flags, rows: Codes, at: int) -> bool:
    """Whether `RUN` items with one value give way at `rows[at]` to `RUN` with another.

    `kinds` flags the categories and term lists that count. One item may have the other side's term.
    """
    first, labels = packed.numbers.shape[1], packed.labels
    for column in range(labels.shape[1]):
        old, new = labels[rows[at - 1], column], labels[rows[at], column]
        if kinds[first + column] and old != new and min(old, new) != MISSING:
            alike = 0
            for step in range(1, RUN):
                alike += labels[rows[at - 1 - step], column] == old
                alike += labels[rows[at + step], column] == new
            if alike == 2 * (RUN - 1):
                return True
    for column in range(packed.term_lists):
        if (
            kinds[first + labels.shape[1] + column]
            and _has_own_term(packed, column, rows, at, signed(1))
            and _has_own_term(packed, column, rows, at - 1, signed(-1))
        ):
            return True
    return False


@kernel_step
def keeps_kind(packed: Packed, fine: Flags, rows: Codes, at: int, behind: int, ahead: int) -> bool:
    """Whether three of the items `behind` `rows[at]` and two of those `ahead` share a value.

    `fine` flags the categories that count, such as the artist, where that is seldom chance.
    """
    for column in range(packed.labels.shape[1]):
        if not fine[packed.numbers.shape[1] + column]:
            continue
        for last in range(at - behind + 2, at):  # the third item with the value
            value, before, after = packed.labels[rows[last], column], 0, 0
            for place in range(at - behind, at + ahead):
                same = packed.labels[rows[place], column] == value
                before, after = before + (same & (place < at)), after + (same & (place >= at))
            if value != MISSING and before >= 3 and after >= 2:
                return True
    return False


@kernel_step
def _has_own_term(packed: Packed, column: int, rows: Codes, at: int, direction: int) -> bool:
    """Whether the run from `at` on all has a term that the run behind it lacks."""
    for entry in range(packed.bounds[rows[at], column], packed.bounds[rows[at], column + 1]):
        term, behind, step = packed.members[entry], 0, 1
        while step <= RUN and behind <= 1:
            if step < RUN and not _holds(packed, column, rows[at + step * direction], term):
                break
            behind += _holds(packed, column, rows[at - step * direction], term)
            step += 1
        if step > RUN and behind <= 1:
            return True
    return False


@kernel_step
def _holds(packed: Packed, column: int, row: int, term: int) -> bool:
    found = False
    for entry in range(packed.bounds[row, column], packed.bounds[row, column + 1]):
        found |= packed.members[entry] == term
    return found
