"""`Cover`'s auction where items outnumber slots: the slots bid for items.

An auction is quick when the bidders are the fewer side. Otherwise every price must climb, in small
raises, until the bidders that are too many drop out.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned_code
from offbeat.kernels.top_k import item_of, key_buffer, score_of, top_k
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs
from offbeat.parallel import progress

#: The share by which a bid tops its rival. Smaller is slower, and nearer the least loss.
_RAISE = 0.05
#: Past so many bids for each slot, it is the items that are scarce for many of the lists.
_MOST_BIDS = 25
#: A list watches so many candidates beside those that it holds.
_WATCHED = 24
_BIDDERS_AT_ONCE = 256


class _Market(NamedTuple):
    """A position is a place among one row's candidates."""

    item: Codes  #: rows × candidates
    score: Floats
    slots: Codes  #: rows × n: the positions held, or -1
    watched: Codes  #: rows × more than n: the positions that were best when last compared, or -1
    unwatched: Doubles  #: by row: the most that any other can gain, since prices only rise
    prices: Doubles  #: by item
    holder: Longs  #: by item: its slot, numbered row by row, or -1


def auction_items(item: Codes, score: Floats, n: int, worth: float) -> Codes | None:
    """Rows × `n` positions; None if prices do not settle soon. Each row's scores fall.

    An item whose price reaches `worth` may be shown any number of times.
    """
    rows, items = len(item), int(item.max()) + 1
    watched = np.full((rows, n + _WATCHED), -1, np.int32)
    state = watched, np.full(rows, np.inf), np.zeros(items), np.full(items, -1)
    market = _Market(item, score, np.full((rows, n), -1, np.int32), *state)
    wanted = np.flatnonzero(item[:, :n] >= 0)
    starts, bids = range(0, len(wanted), _BIDDERS_AT_ONCE), _MOST_BIDS * len(wanted)
    with progress("Covering", len(starts)) as advance:
        for start in starts:
            bids = _bid(market, wanted[start : start + _BIDDERS_AT_ONCE], worth, bids)
            if not bids:
                return None
            advance()
    return np.where(market.slots < 0, np.arange(n, dtype=np.int32), market.slots)


@kernel
def _bid(market: _Market, wanted: Longs, worth: float, bids: int) -> int:
    """Fill the `wanted` slots, and those that they outbid. Return how many `bids` are left."""
    item, score, slots, watched, unwatched, prices, holder = market
    n, gains, keys = slots.shape[1], np.empty_like(score[0]), key_buffer(watched.shape[1])
    held = np.zeros(item.shape[1] + 1, np.bool_)  # -1 is always held
    for slot in wanted:
        while slot >= 0 and bids:
            row, bids = slot // n, bids - 1
            for place in range(n):
                held[slots[row, place]] = True
            best, highest, second = _best_watched(market, row, held)
            if highest < unwatched[row]:
                _watch(market, row, gains, keys)
                best, highest, second = _best_watched(market, row, held)
            for place in range(n):
                held[slots[row, place]] = False
            won, slots[row, slot % n] = item[row, best], best
            price = max(score[row, best] - max(second, unwatched[row]), prices[won])
            # Small raises near 0, and near `worth`, which the items that are scarce all reach.
            step = _RAISE * (abs(min(price, worth - price)) + worth / 1000)
            prices[won] = min(price + step, worth)
            holder[won], slot = slot if prices[won] < worth else -1, holder[won]
            if slot >= 0:
                slots[slot // n, slot % n] = -1
    return bids


@kernel_step
def _best_watched(market: _Market, row: int, held: Flags) -> tuple[int, float, float]:
    """Among the watched that are not held: the best position, its gain, and the next best gain."""
    best, highest, second = signed(0), -math.inf, -math.inf
    for place in range(market.watched.shape[1]):
        at = market.watched[row, place]
        if not held[at]:
            gain = market.score[row, at] - market.prices[unsigned_code(market.item[row, at])]
            second = max(second, min(highest, gain))
            if gain > highest:
                best, highest = at, gain
    return best, highest, second


@kernel
def _watch(market: _Market, row: int, gains: Floats, keys: Longs) -> None:
    """Compare all of a row's candidates, and watch the best."""
    item, score, most = market.item[row], market.score[row], market.watched.shape[1]
    for at in range(len(item)):
        gains[at] = score[at] - market.prices[item[at]] if item[at] >= 0 else np.nan
    size = top_k(gains, item[:0], np.float32(-3e38), most, keys)
    market.unwatched[row] = math.inf if size == most else -math.inf
    for place in range(size):
        market.watched[row, place] = item_of(keys[place])
        market.unwatched[row] = min(market.unwatched[row], score_of(keys[place]))
