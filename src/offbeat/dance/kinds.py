"""A plain change of kind: four items with a value in common, then four with another."""

from offbeat.kernels.compile import kernel_step, signed
from offbeat.kernels.types import Codes, Flags
from offbeat.similarity.equations import MISSING, Packed

RUN = 4


@kernel_step
def changes_kind(packed: Packed, kinds: Flags, rows: Codes, at: int) -> bool:
    """Whether one does so at `rows[at]`, in a category or term list that `kinds` flags.

    One item may have the other side's term too.
    """
    first, labels = packed.numbers.shape[1], packed.labels
    for column in range(labels.shape[1]):
        old, new = labels[rows[at - 1], column], labels[rows[at], column]
        plain = kinds[first + column] & (old != new) & (min(old, new) != MISSING)
        for step in range(1, RUN):
            plain &= labels[rows[at - 1 - step], column] == old
            plain &= labels[rows[at + step], column] == new
        if plain:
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
