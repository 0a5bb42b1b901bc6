"""Sorting by small integer keys, in linear time."""

from typing import Any

import numpy as np

from offbeat.kernels.compile import kernel, kernel_step
from offbeat.kernels.types import Codes, Flags, Floats, Longs


def offsets_of(lengths: Codes | Longs | Flags) -> Longs:
    """Where each of consecutive rows starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def group(keys: Codes, groups: int) -> tuple[Longs, Codes]:
    """Offsets, and the stable order that brings equal keys together. Negative keys are left out."""
    offsets, order = np.zeros(groups + 2, np.int64), np.empty(len(keys), np.int32)
    _counting_sort(keys, offsets, order)
    return offsets[:-1], order[: offsets[-1]]


def evenly_spaced(length: int, most: int) -> Longs:
    """At most `most` positions out of `length`."""
    return np.linspace(0, length, min(most, length), endpoint=False, dtype=np.int64)


def pieces(length: int, least: int = 0) -> list[slice]:
    """Slices so short that NumPy's temporary arrays stay in the cache; one, if there is nothing."""
    step = max(2**18, least)
    return [slice(start, start + step) for start in range(0, max(length, 1), step)]


def tally(keys: Codes, size: int, weights: Floats | None = None) -> Any:
    """`np.bincount`, without its full-length copies in 64 bits."""
    return sum(
        np.bincount(keys[piece], None if weights is None else weights[piece], size)
        for piece in pieces(len(keys), size)
    )


def spans(offsets: Longs, rows: Codes | Longs) -> tuple[Longs, Longs]:
    """New offsets, and the positions of the entries of `rows`. A negative row is empty."""
    starts = offsets[rows]
    lengths = np.where(rows < 0, 0, offsets[rows + 1] - starts)
    taken = offsets_of(lengths)
    return taken, np.repeat(starts - taken[:-1], lengths) + np.arange(taken[-1])


def row_of_each(offsets: Longs) -> Codes:
    """The row that each entry belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


@kernel_step
def place_in(ascending: Codes, value: int) -> int:
    """The last place in a sorted array that holds no more than `value`, or else 0."""
    low, size = 0, len(ascending)
    while size > 1:
        half = size >> 1
        low += half * (ascending[np.uint64(low + half)] <= value)
        size -= half
    return low


@kernel_step
def holds(ascending: Codes, value: int) -> bool:
    """Whether a sorted array holds `value`."""
    return bool(len(ascending) > 0 and ascending[place_in(ascending, value)] == value)


@kernel
def _counting_sort(keys: Codes, offsets: Longs, order: Codes) -> None:
    for key in keys:
        if key >= 0:
            offsets[key + 2] += 1
    for slot in range(2, len(offsets)):
        offsets[slot] += offsets[slot - 1]
    for row in range(len(keys)):
        key = keys[row]
        if key >= 0:
            order[offsets[key + 1]] = row
            offsets[key + 1] += 1


@kernel
def sort_span(keys: Longs, order: Longs, size: int, scratch: Longs) -> None:
    """Fill `order[:size]` with the stable ascending order of `keys[:size]`.

    `scratch` holds `size + 257` entries. Numba's own sort is several times slower on short rows.
    """
    ascending, varying = True, 0
    for at in range(size):
        order[at] = at
        varying |= keys[at] ^ keys[0]
        ascending &= at == 0 or keys[at - 1] <= keys[at]
    if ascending:
        return
    if size <= 24:
        for at in range(size):
            place = 0
            for other in range(size):
                place += (keys[other] < keys[at]) | ((keys[other] == keys[at]) & (other < at))
            order[place] = at
        return
    for shift in range(0, 64, 8):
        if (varying >> shift) & 255:
            _radix_pass(keys, order, size, scratch, shift)


@kernel_step
def _radix_pass(keys: Longs, order: Longs, size: int, scratch: Longs, shift: int) -> None:
    sign = 128 if shift == 56 else 0
    for digit in range(257):
        scratch[digit] = 0
    for at in range(size):
        scratch[((keys[at] >> shift) & 255 ^ sign) + 1] += 1
        scratch[257 + at] = order[at]
    for digit in range(256):
        scratch[digit + 1] += scratch[digit]
    for at in range(size):
        entry = scratch[257 + at]
        digit = (keys[entry] >> shift) & 255 ^ sign
        order[scratch[digit]] = entry
        scratch[digit] += 1
