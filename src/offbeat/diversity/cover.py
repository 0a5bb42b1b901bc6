"""Joint assignment: lists for many users that together show as many distinct items as possible.

This is the maximum flow of Adomavicius and Kwon (2011), at the least loss of score. It is solved
exactly by the Hungarian method. Starting from the plain lists, each item that nobody sees takes
the cheapest chain of swaps: it displaces an item from some list, which, unless another list shows
it too, displaces one from a further list, and so on.

Prices keep the searches short. A list shows the candidates whose score plus the item's `price`
reaches the list's `bar`, so no swap has a negative cost, and Dijkstra's method applies.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from offbeat.arrays import Codes, Doubles, Flags, Floats, Longs, kernel
from offbeat.data.grouping import group
from offbeat.diversity.base import PADDING, Candidates, Reranker
from offbeat.errors import LimitError
from offbeat.parallel import progress
from offbeat.settings import NonNegative

#: The candidates of all rows together, by default and at most.
_USUAL_ENTRIES, _MAX_ENTRIES = 30_000_000, 2**31 - 1
_ITEMS_AT_ONCE = 256


class Cover(Reranker, frozen=True, kw_only=True):
    """For a mailing: every item that is among somebody's candidates gets shown, if there is room.

    Each list stays in order of relevance. Scores must mean the same in every row.
    """

    name = "cover"
    joint = True

    #: The most score to give up for one more distinct item; by default, whatever it takes.
    max_loss: NonNegative | None = None

    def _usual_depth(self, n: int, rows: int, items: int) -> int:
        # An obscure item is far down even for its keenest user, and less so the more users.
        return max(3 * n, min(max(500, 10 * n), _USUAL_ENTRIES // max(rows, 1)))

    def _choose(self, candidates: Candidates, chosen: Codes) -> None:
        item = candidates.item
        if item.size > _MAX_ENTRIES:
            raise LimitError(f"Cover takes {_MAX_ENTRIES:,} candidates in all; ask for fewer each")
        if item.max() < 0:
            return
        score, n = candidates.falling_scores(), min(chosen.shape[1], item.shape[1])
        lists = _plain_lists(item, score, n)
        # No chain has more swaps than there are items.
        enough = (float(score.max()) - float(score.min()) or 1) * (len(lists.price) + 1)
        worth = enough if self.max_loss is None else min(self.max_loss, enough)
        unseen = np.flatnonzero((lists.showings == 0) & (np.diff(lists.offsets) > 0))
        nodes = len(lists.price) + len(item)
        search = _Search(np.full(nodes, np.inf), np.empty(nodes, np.int64), np.zeros(nodes, bool))
        starts = range(0, len(unseen), _ITEMS_AT_ONCE)
        with progress("Covering", len(starts)) as advance:
            for start in starts:
                _place(lists, search, unseen[start : start + _ITEMS_AT_ONCE], worth)
                advance()
        position = np.sort(lists.slots, axis=1) % item.shape[1]
        chosen[:, :n] = np.where(np.take_along_axis(item, position, 1) < 0, PADDING, position)


class _Lists(NamedTuple):
    """The lists as they stand. An entry is one candidate of one row, numbered row by row."""

    item: Codes  #: by entry
    score: Floats  #: by entry
    width: int
    offsets: Longs  #: by item, into `entries`
    entries: Codes
    slots: Codes  #: rows × n: the entries that are shown
    showings: Longs  #: by item
    price: Doubles  #: by item; 0 unless the item is shown once or never
    bar: Doubles  #: by row


class _Search(NamedTuple):
    """Dijkstra's state by node: the items, then the rows."""

    distance: Doubles
    via: Longs  #: the entry that an item leaves, or that a row takes in
    settled: Flags


def _plain_lists(item: Codes, score: Floats, n: int) -> _Lists:
    items, width = int(item.max()) + 1, item.shape[1]
    slots = np.add.outer(np.arange(0, item.size, width), np.arange(n)).astype(np.int32)
    showings = np.bincount(item[:, :n].ravel() + 1, minlength=items + 1)[1:]
    by_item, bar = group(item.ravel(), items), score[:, n - 1].astype(np.float64)
    return _Lists(
        item.ravel(), score.ravel(), width, *by_item, slots, showings, np.zeros(items), bar
    )


@kernel
def _place(lists: _Lists, search: _Search, unseen: Longs, worth: float) -> None:
    items = len(lists.price)
    for newcomer in unseen:
        reached = [newcomer]
        last, cost = _cheapest_chain(lists, search, reached, worth)
        lists.showings[newcomer] += 1
        lists.showings[last] -= 1
        while last != newcomer:
            leaving = search.via[last]
            row = leaving // lists.width
            entering = search.via[items + row]
            for slot in range(lists.slots.shape[1]):
                if lists.slots[row, slot] == leaving:
                    lists.slots[row, slot] = entering
            last = lists.item[entering]
        for node in reached:
            rise = max(cost - search.distance[node], 0.0)
            if node < items:
                lists.price[node] += rise
            else:
                lists.bar[node - items] += rise
            search.distance[node], search.settled[node] = math.inf, False


@kernel
def _cheapest_chain(
    lists: _Lists, search: _Search, reached: list[int], worth: float
) -> tuple[int, float]:
    """From `reached[0]`: the item that loses a showing at the chain's end, and the cost."""
    item, score, width, offsets, entries, slots, showings, price, bar = lists
    distance, via, settled = search
    items, last, cost = len(price), reached[0], worth
    distance[last] = 0.0
    heap = [(0.0, last)]
    while heap and heap[0][0] < cost:
        so_far, node = heapq.heappop(heap)
        if settled[node]:
            continue
        settled[node] = True
        is_item = node < items
        steps = entries[offsets[node] : offsets[node + 1]] if is_item else slots[node - items]
        for entry in steps:
            # An item steps into another row; a row pushes out one of the items that it shows.
            row = entry // width
            above_bar = score[entry] + price[item[entry]] - bar[row]
            onward = items + row if is_item else item[entry]
            total = so_far + max(-above_bar if is_item else above_bar, 0.0)
            if total >= min(cost, distance[onward]):
                continue
            if distance[onward] == math.inf:
                reached.append(onward)
            distance[onward], via[onward] = total, entry
            heapq.heappush(heap, (total, onward))
            if not is_item:
                # The chain can end here: freely if the item is shown elsewhere, else at its loss.
                ending = total + (0.0 if showings[onward] > 1 else max(worth - price[onward], 0.0))
                if ending < cost:
                    last, cost = onward, ending
    return last, cost
