"""Keeping each item's most significant co-occurrences (section 3.3 of the UC-BCF paper)."""

from typing import Literal, NamedTuple

import numpy as np

from offbeat.cooccurrence.counting import Counts
from offbeat.cooccurrence.measures import MEASURES, Measure, significance
from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, unsigned_code, vector_kernel
from offbeat.kernels.top_k import item_of, key_buffer, score_of, sort_best, top_k
from offbeat.kernels.types import Codes, Doubles, Floats, Longs


class Significance(NamedTuple):
    """At most `vector_size` positive scores that reach `threshold`, or else the item's mean."""

    measure: Measure | Literal["leverage"] = "chi2"
    vector_size: int = 25
    threshold: float | None = None
    #: A limit for each item, where that is below `vector_size`.
    sizes: Longs | None = None

    def select(self, counts: Counts, start: int, frequency: Longs, contexts: int) -> Links:
        """The vectors, best first, of the items from `start` on. Ties go to the lower code."""
        lengths = np.diff(counts.offsets)
        sizes = np.minimum(lengths, self.vector_size)
        if self.sizes is not None:
            sizes = np.minimum(sizes, self.sizes[start : start + len(sizes)])
        room = int(sizes.sum())
        offsets = np.zeros(len(counts.offsets), np.int64)
        item, weight = np.empty(room, np.int32), np.empty(room, np.float32)
        _select(
            *counts,
            start,
            frequency,
            float(contexts),
            MEASURES.index(self.measure),
            sizes,
            int(sizes.max(initial=0)),
            -1.0 if self.threshold is None else float(self.threshold),
            np.empty(lengths.max(initial=0), np.float32),
            offsets,
            item,
            weight,
        )
        return Links(offsets, item[: offsets[-1]], weight[: offsets[-1]])


@vector_kernel
def _score(
    measure: int,
    other: Codes,
    count: Codes,
    r1: float,
    frequency: Longs,
    n: float,
    margins: Doubles,
    scores: Floats,
) -> float:
    for at in range(len(other)):
        margins[at] = frequency[unsigned_code(other[at])]
    # The usual measure has a loop of its own: without the others' logarithms, it vectorises.
    for at in range(len(other) if measure == 0 else 0):
        scores[at] = significance(0, float(count[at]), r1, margins[at], n)
    for at in range(len(other) if measure != 0 else 0):
        scores[at] = significance(measure, float(count[at]), r1, margins[at], n)
    total = 0.0
    for at in range(len(other)):
        total += scores[at]
    return total


@kernel
def _select(
    starts: Longs,
    other: Codes,
    count: Codes,
    start: int,
    frequency: Longs,
    n: float,
    measure: int,
    sizes: Longs,
    largest: int,
    threshold: float,
    scores: Floats,
    offsets: Longs,
    item: Codes,
    weight: Floats,
) -> None:
    keys, ordered = key_buffer(largest), np.empty(largest, np.int64)
    margins = np.empty(len(scores))
    for row in range(len(offsets) - 1):
        others, counts = other[starts[row] : starts[row + 1]], count[starts[row] : starts[row + 1]]
        total = _score(
            measure, others, counts, float(frequency[start + row]), frequency, n, margins, scores
        )
        cut = threshold if threshold >= 0 else total / max(len(others), 1)
        size = top_k(scores[: len(others)], others, np.float32(max(cut, 1e-30)), sizes[row], keys)
        sort_best(keys, size, ordered)
        for at in range(size):
            item[offsets[row] + at] = item_of(ordered[at])
            weight[offsets[row] + at] = score_of(ordered[at])
        offsets[row + 1] = offsets[row] + size
