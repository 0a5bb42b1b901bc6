"""Kernels that score a profile with a sparse model, touching only the items that it reaches."""

from offbeat.arrays import (
    Codes,
    Floats,
    Longs,
    kernel,
    kernel_step,
    prefetch,
    signed,
    unsigned,
    unsigned_code,
)

# History older than this weighs too little to be worth following.
_FAINTEST = 1e-5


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
    """Add weight × links to `sums`. Return how many of `touched` list the places, or -1 for all."""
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
    return signed(count) if listed else -1


@kernel
def score_profile(
    starts: Longs,
    target: Codes,
    link: Floats,
    second_starts: Longs,
    second_target: Codes,
    second_link: Floats,
    item: Codes,
    weight: Floats,
    sums: Floats,
    touched: Codes,
) -> int:
    """`_spread` through one or two hops, into the first rows of `sums` and `touched`."""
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


@kernel_step
def clear(sums: Floats, touched: Codes, count: int) -> None:
    for at in range(count):
        sums[unsigned_code(touched[at])] = 0
    for at in range(len(sums) if count < 0 else 0):
        sums[at] = 0


@kernel
def split_scores(
    starts: Longs,
    target: Codes,
    link: Floats,
    second_starts: Longs,
    second_target: Codes,
    second_link: Floats,
    own: Codes,
    weight: Floats,
    items: Codes,
    sums: Floats,
    touched: Codes,
    parts: Floats,
) -> None:
    hops = starts, target, link, second_starts, second_target, second_link
    for at in range(len(own)):
        count = score_profile(*hops, own[at : at + 1], weight[at : at + 1], sums, touched)
        for column in range(len(items)):
            parts[at, column] = sums[0, items[column]]
        clear(sums[0], touched[0], count)
