"""Joint assignment: lists for many users that together show as many distinct items as possible.

Adomavicius and Kwon (2011) pose this as a maximum flow. Here the plain lists are the start, and
the items that nobody sees bid for slots in an auction (Bertsekas 1988), which keeps the loss of
score near its least. Augmenting paths then place whatever is left, so the coverage is exact.
An exact least loss takes time in proportion to items × candidates, because obscure items all want
the same few cheap slots. Where items outnumber slots, `item_auction.py` turns the auction round.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.diversity.base import PADDING, Reranker, ScoredCandidates
from offbeat.diversity.item_auction import auction_items
from offbeat.errors import LimitError
from offbeat.kernels.compile import kernel, kernel_step, unsigned
from offbeat.kernels.grouping import group
from offbeat.kernels.types import Codes, Doubles, Floats, Longs
from offbeat.parallel import progress
from offbeat.settings import NonNegative

#: The most candidates of all rows together.
_MAX_ENTRIES = 2**31 - 1
#: The share by which a bid tops its rival. Smaller is slower, and nearer the least loss.
_RAISE = 0.05
#: With more items than this for each slot, the slots do the bidding.
_CROWDED = 1.1
_BIDDERS_AT_ONCE = 256


class Cover(Reranker, frozen=True, kw_only=True):
    """For a mailing: every item that is among somebody's candidates gets shown, if there is room.

    Each list stays in order of relevance. Scores must mean the same in every row.

    Args:
        max_loss: The most of the model's score to give up for one more item; by default, whatever
            it takes.
        candidates: How many of each user's best items to choose from; by default up to 600.

    Example:
        >>> music = offbeat.load("demo/music.offbeat")
        >>> plain = music.recommend_all(users=range(1, 100))
        >>> wide = music.recommend_all(users=range(1, 100), rerank=offbeat.Cover())
        >>> wide["item"].n_unique() > plain["item"].n_unique()
        True
    """

    name = "cover"
    joint = True

    max_loss: NonNegative | None = None

    def _usual_depth(self, n: int, rows: int, items: int) -> int:
        return max(600, 10 * n)

    def _choose(self, candidates: ScoredCandidates, chosen: Codes) -> None:
        item = candidates.item
        if item.size > _MAX_ENTRIES:
            raise LimitError(f"Cover takes {_MAX_ENTRIES:,} candidates in all; ask for fewer each")
        if item.max() < 0:
            return
        score, n = candidates.falling_scores(), min(chosen.shape[1], item.shape[1])
        if self.max_loss is not None and candidates.boosted is not None:
            score = candidates.score
        lists = _Assignment.plain(item, score, n)
        spread = float(score.max()) - float(score.min()) or 1.0
        if self.max_loss is None:
            crowded = np.count_nonzero(np.diff(lists.offsets)) > _CROWDED * lists.slots.size
            if crowded and (won := auction_items(item, score, n, 2 * spread)) is not None:
                lists.show(won)
            else:
                _hold_auction(lists, 2 * spread)
            while _augment(lists, lists.unseen(), np.full(len(item), -1)):
                pass
        else:
            _hold_auction(lists, min(self.max_loss, spread * len(lists.showings)))
        position = np.sort(lists.slots, axis=1) % item.shape[1]
        chosen[:, :n] = np.where(np.take_along_axis(item, position, 1) < 0, PADDING, position)


class _Assignment(NamedTuple):
    """The lists as they stand. An entry is one candidate of one row, numbered row by row."""

    item: Codes  #: by entry
    score: Floats  #: by entry
    offsets: Longs  #: by item, into `entries` and `rows`
    entries: Codes
    rows: Codes
    slots: Codes  #: rows × n: the entries that are shown
    showings: Longs  #: by item

    @classmethod
    def plain(cls, item: Codes, score: Floats, n: int) -> _Assignment:
        items, width = int(item.max()) + 1, item.shape[1]
        offsets, entries = group(item.ravel(), items)
        shown = np.empty((len(item), n), np.int32), np.empty(items, np.int64)
        lists = cls(item.ravel(), score.ravel(), offsets, entries, entries // width, *shown)
        lists.show(np.arange(n))
        return lists

    def show(self, positions: Codes | Longs) -> None:
        """Fill the slots with these positions among each row's candidates."""
        firsts = np.arange(0, len(self.item), len(self.item) // len(self.slots))
        self.slots[:] = firsts[:, None] + positions
        shown = self.item[self.slots.ravel()]
        self.showings[:] = np.bincount(shown + 1, minlength=len(self.showings) + 1)[1:]

    def unseen(self) -> Longs:
        return np.flatnonzero((self.showings == 0) & (np.diff(self.offsets) > 0))


def _hold_auction(lists: _Assignment, worth: float) -> None:
    """Items bid up to `worth` each. A slot costs its item's score plus what that item bid."""
    bids, cheapest = np.zeros(len(lists.showings)), lists.score[lists.slots].min(1).astype(float)
    unseen, scores = lists.unseen(), lists.score[lists.entries]
    starts = range(0, len(unseen), _BIDDERS_AT_ONCE)
    with progress("Covering", len(starts)) as advance:
        for start in starts:
            _bid(lists, scores, bids, cheapest, unseen[start : start + _BIDDERS_AT_ONCE], worth)
            advance()


@kernel
def _bid(
    lists: _Assignment,
    scores: Floats,
    bids: Doubles,
    cheapest: Doubles,
    unseen: Longs,
    worth: float,
) -> None:
    item, score, offsets, entries, rows, slots, showings = lists
    for bidder in unseen:
        while showings[bidder] == 0:
            best, lowest, second = unsigned(0), worth, worth
            for at in range(unsigned(offsets[bidder]), unsigned(offsets[bidder + 1])):
                cost = cheapest[unsigned(rows[at])] - scores[at]
                if cost < second:
                    second = max(lowest, cost)
                    if cost < lowest:
                        best, lowest = at, cost
            # Without the second test, rounding lets two equal items outbid each other for ever.
            if lowest == worth or scores[best] + worth <= cheapest[rows[best]]:
                break
            # Small raises near 0 and near `worth`, where the bids crowd when slots are scarce.
            step = _RAISE * (abs(min(second, worth - second)) + worth / 1000)
            bids[bidder] = min(second + step, worth)
            row = slots[rows[best]]
            slot = _cheapest_slot(row, item, score, bids)[0]
            bidder = _swap(row, slot, entries[best], item, showings)
            cheapest[rows[best]] = _cheapest_slot(row, item, score, bids)[1]


@kernel_step
def _cheapest_slot(row: Codes, item: Codes, score: Floats, bids: Doubles) -> tuple[int, float]:
    cheapest, lowest = 0, math.inf
    for slot in range(len(row)):
        price = score[row[slot]] + bids[item[row[slot]]]
        if price <= lowest:
            cheapest, lowest = slot, price
    return cheapest, lowest


@kernel_step
def _swap(row: Codes, slot: int, entry: int, item: Codes, showings: Longs) -> int:
    """Show `entry` in a slot, and return the item that it displaces."""
    displaced, row[slot] = item[row[slot]], entry
    showings[displaced] -= 1
    showings[item[entry]] += 1
    return int(displaced)


@kernel
def _augment(lists: _Assignment, unseen: Longs, entering: Longs) -> int:
    """Place items by chains of swaps that end at an item shown twice, and return how many.

    Each row is visited once. `entering` comes as -1s, and records the entry that led to a row.
    """
    item, score, offsets, entries, rows, slots, showings = lists
    n, placed = slots.shape[1], 0
    queue, home = np.empty(len(showings), np.int64), np.empty(len(showings), np.int64)
    for newcomer in unseen:
        queue[0], home[newcomer], head, tail, spare = newcomer, -1, 0, 1, -1
        while head < tail and spare < 0:
            for at in range(offsets[queue[head]], offsets[queue[head] + 1]):
                row = rows[at]
                if spare >= 0 or entering[row] >= 0:
                    continue
                entering[row] = entries[at]
                for slot in range(n):
                    entry = slots[row, slot]
                    if showings[item[entry]] == 1:
                        queue[tail], home[item[entry]] = item[entry], row * n + slot
                        tail += 1
                    elif spare < 0 or score[entry] <= score[slots[row, spare % n]]:
                        spare = row * n + slot
            head += 1
        placed += spare >= 0
        while spare >= 0:
            entry = entering[spare // n]
            _swap(slots[spare // n], spare % n, entry, item, showings)
            spare = home[item[entry]]
    return placed
