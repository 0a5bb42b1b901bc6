"""The scores of a model with `hops`: a profile times one or two sparse matrices.

The kernels add into `sums` (3 × items, all zero), and list the items that they reach in `touched`
(2 × items), so that their cost does not grow with the catalogue. The scores are in `sums[0]`.
"""

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned, unsigned_code
from offbeat.kernels.simd import prefetch
from offbeat.kernels.top_k import ALL
from offbeat.kernels.types import Codes, Floats, Longs

#: The arrays of two `Links`. The second's are empty for a model with one hop.
Hops = tuple[Longs, Codes, Floats, Longs, Codes, Floats]
# History older than this weighs too little to be worth following.
_FAINTEST = 1e-5


def flat(hops: tuple[Links, ...]) -> Hops:
    """A scorer's `hops` as the kernels take them."""
    none = Links(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
    return (*hops[0], *(hops[1] if len(hops) > 1 else none))


@kernel
def _spread(
    starts: Longs,
    target: Codes,
    link: Floats,
    item: Codes,
    weight: Floats,
    sums: Floats,
    touched: Codes,
) -> int:
    """Add weight × links to `sums`. Return how many items `touched` lists, or `ALL`."""
    links = 0
    for source in item:
        links += starts[unsigned_code(source) + 1] - starts[unsigned_code(source)]
    # Listing the places costs more per link, and pays while a pass over all items costs more yet.
    listed, count = 3 * links < len(sums), unsigned(0)
    for at in range(len(item)):
        ahead = starts[unsigned_code(item[min(at + 4, len(item) - 1)])]
        for line in range(0, 64, 16):
            prefetch(target, ahead + line)
            prefetch(link, ahead + line)
        strength, source = weight[at], unsigned_code(item[at])
        if strength <= _FAINTEST:
            continue
        edges = range(unsigned(starts[source]), unsigned(starts[source + 1]))
        if listed:
            for edge in edges:
                place = unsigned_code(target[edge])
                touched[count], before = place, sums[place]
                count += unsigned(before == 0)
                sums[place] = before + strength * link[edge]
        else:
            for edge in edges:
                sums[unsigned_code(target[edge])] += strength * link[edge]
    return signed(count) if listed else ALL


@kernel
def link_scores(hops: Hops, item: Codes, weight: Floats, sums: Floats, touched: Codes) -> int:
    """Score one profile. Return how many items `touched[0]` lists, some maybe twice, or `ALL`."""
    starts, target, link, second_starts, second_target, second_link = hops
    if not len(second_starts):
        return _spread(starts, target, link, item, weight, sums[0], touched[0])
    count = _spread(starts, target, link, item, weight, sums[1], touched[1])
    middle_sums, middles, weights, reached = sums[1], touched[1], sums[2], unsigned(0)
    for at in range(unsigned(count if count >= 0 else len(middle_sums))):
        middle = unsigned_code(middles[at] if count >= 0 else at)
        middles[reached], weights[reached] = middle, middle_sums[middle]
        reached += unsigned(middle_sums[middle] != 0)
        middle_sums[middle] = 0
    second = second_starts, second_target, second_link
    return _spread(*second, middles[:reached], weights[:reached], sums[0], touched[0])


@kernel
def add_repeats(
    scores: Floats, touched: Codes, count: int, own: Codes, use: Floats, repeat_weight: float
) -> int:
    """The most used of `own` gains `repeat_weight` times the best score, the others in proportion.

    Returns the new `count`.
    """
    if repeat_weight == 0:
        return count
    best, most = 0.0, 1e-30
    for at in range(len(scores) if count == ALL else count):
        score = scores[at if count == ALL else touched[at]]
        best = score if score > best else best
    for used in use:
        most = max(most, used)
    gain = repeat_weight * (best if best > 0 else 1.0) / most
    listed = 0 <= count < len(scores) - len(own)
    for at in range(len(own)):
        scores[own[at]] = (scores[own[at]] if scores[own[at]] > 0 else 0) + gain * use[at]
        if listed:
            touched[count + at] = own[at]
    return count + len(own) if listed else ALL


@kernel_step
def clear(sums: Floats, touched: Codes, count: int) -> None:
    """Set one row of `sums` back to zero."""
    for at in range(count):
        sums[unsigned_code(touched[at])] = 0
    for at in range(len(sums) if count < 0 else 0):
        sums[at] = 0


@kernel
def split_scores(
    hops: Hops,
    own: Codes,
    weight: Floats,
    items: Codes,
    sums: Floats,
    touched: Codes,
    parts: Floats,
) -> None:
    """Fill `parts` (own × items) with what each item of a profile adds to each of `items`."""
    for at in range(len(own)):
        count = link_scores(hops, own[at : at + 1], weight[at : at + 1], sums, touched)
        for column in range(len(items)):
            parts[at, column] = sums[0, items[column]]
        clear(sums[0], touched[0], count)
