"""Which items of a usage context were rated alike (section 3.2 of the UC-BCF paper).

Once a context is sorted by rating, those that agree with any one item stand next to each other,
so counting them needs no test per pair.
"""

from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import sort_span
from offbeat.kernels.top_k import sortable
from offbeat.kernels.types import Codes, Doubles, Floats, Longs
from offbeat.parallel import run_blocks

_BLANK = -(2**31)


class Agreement(NamedTuple):
    """Two ratings agree if they pass either test; None switches a test off.

    A blank rating agrees with every other.
    """

    #: They differ by at most this much.
    tolerance: float | None
    #: Both lie strictly above, or both strictly below, their context's entry here.
    means: Doubles | None

    def arrange(self, contexts: Profiles) -> tuple[Codes, Codes, Codes]:
        """Each context's items by rating, blanks first; and the span that agrees with each.

        A rated item's span leaves out the blanks, with which it agrees too.
        """
        members, first, last = (np.empty(len(contexts.item), np.int32) for _ in range(3))
        # The margin keeps 0.3 and 0.1 within 0.2 of each other in single precision.
        tolerance = -1.0 if self.tolerance is None else self.tolerance * (1 + 1e-5)
        means = np.full(contexts.rows, np.nan) if self.means is None else self.means

        def arrange(start: int, stop: int) -> None:
            offsets, item, rating = contexts.offsets[start : stop + 1], *contexts[1:3]
            _arrange(offsets, item, rating, tolerance, means[start:stop], members, first, last)

        run_blocks(arrange, contexts.offsets, 2e5)
        return members, first, last


@kernel
def _arrange(
    offsets: Longs,
    item: Codes,
    rating: Floats,
    tolerance: float,
    means: Doubles,
    members: Codes,
    first: Codes,
    last: Codes,
) -> None:
    longest = 0
    for row in range(len(means)):
        longest = max(longest, offsets[row + 1] - offsets[row])
    keys, order = np.empty(longest, np.int64), np.empty(longest, np.int64)
    scratch, ratings = np.empty(longest + 257, np.int64), np.empty(longest, np.float64)
    for row in range(len(means)):
        start, size, mean = offsets[row], offsets[row + 1] - offsets[row], means[row]
        for at in range(size):
            keys[at] = _BLANK if np.isnan(rating[start + at]) else sortable(rating[start + at])
        sort_span(keys, order, size, scratch)
        blanks = below = above = 0
        for at in range(size):
            members[start + at], ratings[at] = item[start + order[at]], rating[start + order[at]]
            blanks += np.isnan(ratings[at])
            below += ratings[at] < mean
            above += ratings[at] > mean
        low = high = blanks
        for at in range(size):
            value, begin, end = ratings[at], 0, size
            if at >= blanks:
                begin, end = at, at + 1
                if tolerance >= 0:
                    while value - ratings[low] > tolerance:
                        low += 1
                    while high < size and ratings[high] - value <= tolerance:
                        high += 1
                    begin, end = low, high
                if value < mean:
                    begin, end = blanks, max(end, blanks + below)
                elif value > mean:
                    begin, end = min(begin, size - above), size
            first[start + at], last[start + at] = start + begin, start + end
