"""Out-of-fold usage features for the events of the fitted log, against label leakage.

Usage vectors remember which items shared a session. On the log that they came from, they would
give the session ends away. So each fitted event is also measured by vectors from the rest of the
log, and those values are filed under a hash of its last few items. Whoever meets the same run of
items again, be it a batch, a stream or a cluster's worker, uses them.
"""

from typing import NamedTuple

import numpy as np

from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned
from offbeat.kernels.simd import prefetch
from offbeat.kernels.types import Codes, Floats, Longs

#: The columns of `OutOfFold.values`. Those before `FOLLOWS` are `UsageFeatures.edges`. From there,
#: and again from `LAGS`, there is one for each item before: `expectedness`, then usage similarity.
OPENS, CLOSES, KIND_OPENS, KIND_CLOSES, PLAYS, FOLLOWS = range(6)
LAGS = FOLLOWS + 3
_GUESSES = 4


class OutOfFold(NamedTuple):
    keys: Longs  #: ascending
    values: Floats

    @classmethod
    def of(cls, offsets: Longs, item: Codes, values: Floats) -> OutOfFold:
        """From a row of values for each event."""
        keys = np.empty(len(item), np.int64)
        _keys(offsets, item, values.shape[1] - LAGS, keys)
        keys, first = np.unique(keys, return_index=True)
        return cls(keys, values[first])

    @classmethod
    def none(cls) -> OutOfFold:
        return cls(np.empty(0, np.int64), np.empty((0, LAGS), np.float32))


@kernel_step
def find(
    out_of_fold: OutOfFold,
    item: Codes,
    base: int,
    mask: int,
    position: Longs,
    hashes: Longs,
    rows: Longs,
) -> None:
    """Fill `rows` with that of the run which ends at each event from `base` on, or with -1.

    `hashes` is scratch space. Each step is taken for all events, so that their reads overlap.
    """
    keys, last, width = out_of_fold.keys, len(out_of_fold.keys) - 1, out_of_fold.values.shape[1]
    for event in range(len(rows)):
        rows[event] = last // 2 if len(keys) else -1
    if not len(keys):
        return
    for event in range(len(rows)):
        hashes[event] = _key(item, base + event, min(position[event], width - LAGS), mask)
    # Hashes are spread evenly, so their difference tells about how far apart two of them stand.
    rows_per_key = last / 2.0**64
    for _ in range(_GUESSES):
        for event in range(len(rows)):
            gap = float(hashes[event]) - float(keys[unsigned(rows[event])])
            rows[event] = min(max(rows[event] + int(gap * rows_per_key), 0), last)
            prefetch(keys, rows[event])
    for event in range(len(rows)):
        row, key = rows[event], hashes[event]
        while row > 0 and keys[row] > key:
            row -= 1
        while row < last and keys[row] < key:
            row += 1
        rows[event] = row if keys[row] == key and position[event] >= 0 else -1
        prefetch(out_of_fold.values, rows[event] * width)
        prefetch(out_of_fold.values, (rows[event] + 1) * width - 1)


@kernel_step
def _key(item: Codes, at: int, reach: int, mask: int) -> int:
    key = reach + 1
    for lag in range(reach + 1):
        key = (key ^ (key >> 29) ^ item[(at - lag) & mask]) * 0x5851F42D4C957F2D + 1
    return key


@kernel
def _keys(offsets: Longs, item: Codes, reach: int, keys: Longs) -> None:
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            keys[at] = _key(item, at, min(at - offsets[row], reach), signed(-1))
