"""A ridge regression of each item on its significant co-occurrences.

Each regression needs the co-counts among the item's k neighbours. Those are never looked up in an
items × items matrix: every item's counts are made once more, and dealt out to the regressions
that it takes part in.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from offbeat.cooccurrence.counting import ContextIndex, add_spans, clear_spans
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, unsigned, unsigned_code, vector_kernel
from offbeat.kernels.grouping import group, offsets_of, row_of_each
from offbeat.kernels.simd import prefetch
from offbeat.kernels.types import Codes, Flags, Floats, Longs
from offbeat.parallel import run_blocks

# Between 32 MB and 1 GB of equations are set up at a time.
_FEWEST_CELLS, _MOST_CELLS = 2**23, 2**28
_MOST_STEPS, _TOLERANCE = 50, 5e-3


class Equations(NamedTuple):
    """The normal equations of consecutive items. Their cells add up over parts of a log.

    Row a of an item holds neighbour a's co-counts with neighbours 0 to a, then with the item.
    """

    first: int
    #: The neighbours of the items from `first` on.
    neighbours: Links
    starts: Longs
    cells: Codes

    @classmethod
    def of(cls, usage: ContextIndex, neighbours: Links, start: int, stop: int) -> Equations:
        """For the items from `start` to `stop`."""
        block = neighbours.block(start, stop)
        return cls(start, block, cell_offsets(block), Rows.of(block).cells(usage, block, start))

    def solve(self, ridge: float, damping: float) -> Floats:
        """A weight for each neighbour, penalised by `ridge` plus `damping` times its own count."""
        offsets, weights = self.neighbours.offsets, np.zeros(len(self.neighbours.item), np.float32)

        def solve(start: int, stop: int) -> None:
            size = -(-int(np.diff(offsets[start : stop + 1]).max(initial=0)) // 32) * 32
            matrix, vectors = np.zeros(size * size, np.float32), np.zeros((5, size), np.float32)
            rows = offsets[start : stop + 1], self.starts[start:stop], self.cells
            _solve(*rows, ridge, damping, matrix, vectors, weights)

        run_blocks(solve, self.starts, 3e6, "Solving regressions")
        return weights


class Rows(NamedTuple):
    """Rows of equations, end to end. Each needs the counts of only one item, its neighbour."""

    #: The position of each row's neighbour among all the links, and the item that it predicts.
    link: Longs
    target: Codes
    offsets: Longs

    @classmethod
    def of(cls, neighbours: Links, chosen: Flags | None = None) -> Rows:
        """The rows of the `chosen` links, or of all."""
        link = np.arange(len(neighbours.item)) if chosen is None else np.flatnonzero(chosen)
        target = row_of_each(link.searchsorted(neighbours.offsets))
        return cls(link, target, offsets_of(link - neighbours.offsets[target] + 2))

    def cells(self, usage: ContextIndex, neighbours: Links, first_target: int = 0) -> Codes:
        """Their co-counts. `neighbours` are those of the items from `first_target` on."""
        items, cells = len(usage.work), np.empty(self.offsets[-1], np.int32)
        uses, order = group(neighbours.item[self.link], items)
        targets: Any = *neighbours[:2], *self, first_target, cells

        def deal(first: int, last: int) -> None:
            _deal(*usage[:4], first, last, np.zeros(items, np.int32), uses, order, *targets)

        cost = np.where(np.diff(uses) > 0, usage.work, 0) + 200 * np.diff(uses)
        run_blocks(deal, offsets_of(cost), max(2e7, 30 * items), "Setting up regressions")
        return cells


def cell_offsets(neighbours: Links) -> Longs:
    """Where each item's equations begin."""
    sizes = np.diff(neighbours.offsets)
    return offsets_of(sizes * (sizes + 3) // 2)


def item_blocks(neighbours: Links, work: int) -> list[tuple[int, int]]:
    """Ranges of items to set up together. Each counts the log again, at a cost of up to `work`."""
    offsets = cell_offsets(neighbours)
    # Small blocks recount the log more often; large ones touch more fresh memory, where a cell
    # costs as much as 20 counts. The square root balances the two.
    cells = min(max(int((work / 20 * offsets[-1]) ** 0.5), _FEWEST_CELLS), _MOST_CELLS)
    inner = offsets.searchsorted(np.arange(cells, offsets[-1], cells))
    return list(pairwise(sorted({0, neighbours.rows, *inner.tolist()})))


@kernel
def _deal(
    members: Codes,
    span_starts: Longs,
    spans: Codes,
    work: Longs,
    first: int,
    last: int,
    tally: Codes,
    uses: Longs,
    order: Codes,
    offsets: Longs,
    neighbour: Codes,
    link: Longs,
    target: Codes,
    starts: Longs,
    first_target: int,
    cells: Codes,
) -> None:
    end = len(order) - 1
    for item in range(first, last):
        if uses[item] == uses[item + 1]:
            continue
        add_spans(members, spans, span_starts[item], span_starts[item + 1], tally)
        for use in range(uses[item], uses[item + 1]):
            # Rows lie all over memory, so those to come are fetched while this one is dealt.
            row, near, far = order[use], order[min(use + 3, end)], order[min(use + 8, end)]
            prefetch(link, far), prefetch(target, far), prefetch(starts, far)
            for line in range(0, starts[near + 1] - starts[near] + 15, 16):
                prefetch(neighbour, link[near] - line), prefetch(cells, starts[near] + line)
            others, out = neighbour[offsets[target[row]] : link[row] + 1], cells[starts[row] :]
            for at in range(len(others)):
                out[at] = tally[unsigned_code(others[at])]
            out[len(others)] = tally[first_target + target[row]]
        clear_spans(members, spans, span_starts[item], span_starts[item + 1], work[item], tally)


@vector_kernel
def _solve(
    offsets: Longs,
    starts: Longs,
    cells: Codes,
    ridge: float,
    damping: float,
    matrix: Floats,
    vectors: Floats,
    weights: Floats,
) -> None:
    """Conjugate gradients. The penalty makes a few steps enough, far fewer than Cholesky's k/6."""
    residual, direction, product = vectors[0], vectors[1], vectors[2]
    inverse, solution = vectors[3], vectors[4]
    for row in range(len(starts)):
        size = offsets[row + 1] - offsets[row]
        width = -(-size // 32) * 32  # whole vectors; the padding meets zeros in `direction`
        for at in range(width):
            direction[at] = solution[at] = 0
        for at in range(size):
            counts = cells[starts[row] + at * (at + 3) // 2 :]
            for other in range(unsigned(at)):
                matrix[unsigned(at * width) + other] = counts[other]
            for other in range(unsigned(at)):
                matrix[other * unsigned(width) + unsigned(at)] = counts[other]
            matrix[at * width + at] = counts[at] * (1 + damping) + ridge
            inverse[at], residual[at] = 1 / matrix[at * width + at], counts[at + 1]
        previous = goal = np.float32(0)
        for step in range(_MOST_STEPS):
            error = np.float32(0)
            for at in range(size):
                error += residual[at] * residual[at] * inverse[at]
            goal = goal if step else error * np.float32(_TOLERANCE**2)
            if error <= goal:
                break
            carried, previous = error / previous if step else np.float32(0), error
            for at in range(size):
                direction[at] = residual[at] * inverse[at] + carried * direction[at]
            curvature = np.float32(0)
            for at in range(size):
                total = np.float32(0)
                for other in range(unsigned(width)):
                    total += matrix[unsigned(at * width) + other] * direction[other]
                product[at] = total
                curvature += total * direction[at]
            for at in range(size):
                solution[at] += error / curvature * direction[at]
                residual[at] -= error / curvature * product[at]
        for at in range(size):
            weights[offsets[row] + at] = solution[at]
