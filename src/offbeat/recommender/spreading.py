"""Kernels that score a profile with a sparse model, touching only the items that it reaches."""

from offbeat.arrays import (
    Codes,
    Floats,
    Longs,
    kernel,
    kernel_step,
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
        links += starts[source + 1] - starts[source]
    listed, count = 6 * links < len(sums), unsigned(0)
    for at in range(len(item)):
        strength = weight[at]
        if strength > _FAINTEST:
            first, last = unsigned(starts[item[at]]), unsigned(starts[item[at] + 1])
            for edge in range(first, last):
                sums[unsigned_code(target[edge])] += strength * link[edge]
            for edge in range(first, last if listed else first):
                touched[count] = target[edge]
                count += unsigned(1)
    return signed(count) if listed else -1  # type: ignore[no-any-return]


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
    reached = 0
    for at in range(count if count >= 0 else sums.shape[1]):
        middle = touched[1, at] if count >= 0 else at
        touched[1, reached], sums[2, reached] = middle, sums[1, middle]
        reached += sums[1, middle] != 0
        sums[1, middle] = 0
    middles, weights = touched[1][:reached], sums[2][:reached]
    return _spread(second_starts, second_target, second_link, middles, weights, sums[0], touched[0])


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
