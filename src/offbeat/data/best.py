"""Kernel steps that keep the best k of many scored items.

A score and an item are packed into one integer key, so that the larger key is the higher score
and, between equal scores, the lower code. Callers append keys to a buffer, call `keep_best` when
it is full, and skip whatever falls below the floor that it returns. That beats a heap, whose
branches cannot be predicted.
"""

import numpy as np

from offbeat.arrays import Longs, kernel, kernel_step, signed, unsigned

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


@kernel
def keep_best(keys: Longs, size: int, k: int) -> int:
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
            keep_best(keys, size, start)
        part = keys[start:size]
        for first in range(len(part)):
            place = start
            for other in range(len(part)):
                place += part[other] > part[first]
            ordered[place] = part[first]
        size = start
