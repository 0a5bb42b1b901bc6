"""Keeping the best k of many scored items, inside a kernel.

A score and an item are packed into one integer key, so that the larger key is the higher score
and, between equal scores, the lower code.
"""

import numpy as np

from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned
from offbeat.kernels.types import Codes, Floats, Longs

#: In place of a number of listed items: every item, in the order of their codes.
ALL = -1
_STRIDE = 32
_LOW_HALF = 0xFFFFFFFF


@kernel_step
def sortable(value: np.float32) -> int:
    """An integer that orders as the float does."""
    bits = signed(np.float32(value).view(np.int32))
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@kernel_step
def pack(score: np.float32, item: int) -> int:
    return (sortable(score) << 32) | (_LOW_HALF - item)


@kernel_step
def item_of(key: int) -> int:
    return _LOW_HALF - (key & _LOW_HALF)


@kernel_step
def score_of(key: int) -> np.float32:
    bits = key >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@kernel_step
def key_buffer(k: int) -> Longs:
    """Room for `top_k` to work in."""
    return np.empty(2 * k + 2 * _STRIDE, np.int64)


@kernel
def top_k(scores: Floats, items: Codes, least: np.float32, k: int, keys: Longs) -> int:
    """Write the keys of the `k` highest `scores` that reach `least` to `keys`, in any order.

    Returns how many there are. `items` has a distinct code for each score; if it is empty, a
    score's position is its code. `keys` is a `key_buffer`.

    Keys are appended until the buffer fills, and then cut to the best k, which raises the floor.
    That beats a heap, whose branches cannot be predicted.
    """
    floor, size = sortable(least) << 32, signed(0)
    for begin in range(0, len(scores) if k else 0, _STRIDE):
        stretch = range(unsigned(begin), unsigned(min(begin + _STRIDE, len(scores))))
        lowest, contenders = score_of(floor), np.int32(0)
        for at in stretch:  # most stretches hold no contender, which one vector test shows
            contenders |= np.int32(scores[at] >= lowest)
        if contenders:
            for at in stretch:
                key = pack(scores[at], items[at] if len(items) else signed(at))
                keys[unsigned(size)] = key
                size += (key > floor) & (scores[at] >= lowest)  # the second fails for NaN
            if size >= 2 * k + _STRIDE:
                floor, size = _keep_best(keys, size, k), k
    if size > k:
        _keep_best(keys, size, k)
    return min(size, k)


@kernel
def _keep_best(keys: Longs, size: int, k: int) -> int:
    """Move the `k` largest of `size` >= `k` distinct keys to the front; return their least."""
    low, high = 0, size
    while True:
        # A pivot from a scattered place, so that sorted input is no worst case.
        chosen = low + ((low * 40503 + high * 2654435761) & 0xFFFF) * (high - low) // 0x10000
        pivot = keys[chosen]
        keys[chosen] = keys[high - 1]
        split = unsigned(low)
        for at in range(unsigned(low), unsigned(high - 1)):
            key = keys[at]
            keys[at], keys[split] = keys[split], key
            split += unsigned(key > pivot)
        keys[high - 1], keys[split] = keys[split], pivot
        if signed(split) == k - 1:
            return signed(pivot)
        if signed(split) < k:
            low = signed(split) + 1
        else:
            high = signed(split)


@kernel
def sort_best(keys: Longs, size: int, ordered: Longs) -> None:
    """Write `size` distinct keys to `ordered`, largest first. `keys` is rearranged."""
    while size:
        # Counting larger keys is quadratic, but vectorises; long lists are halved first.
        start = size // 2 if size > 128 else 0
        if start:
            _keep_best(keys, size, start)
        part = keys[start:size]
        for first in range(len(part)):
            place = start
            for other in range(len(part)):
                place += part[other] > part[first]
            ordered[place] = part[first]
        size = start
