"""The most similar items, without comparing every pair of a large catalogue.

Items are sorted several times, by their attributes in a different order each time, and only those
that land near each other are compared.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.data.links import Links
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.top_k import item_of, key_buffer, score_of, sort_best, top_k
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.parallel import run_blocks
from offbeat.similarity.equations import Packed, item_similarity
from offbeat.similarity.packing import set_rows

_EXACT_PAIRS = 10_000_000
_SORTS = 10
_WINDOW = 48
#: The width of a bin of numbers, as a share of their range.
_BIN = 0.25


def nearest(packed: Packed, items: Codes, among: Codes, k: int) -> Links:
    """See `Similarity.nearest`."""
    k = max(min(k, len(among)), 1)
    found, alike = np.zeros((len(items), k), np.int32), np.zeros((len(items), k), np.float32)

    def compare(order: Codes, first: Longs, width: int) -> None:
        def block(start: int, stop: int) -> None:
            rows = slice(start, stop)
            _keep_best(packed, items[rows], order, first[rows], width, found[rows], alike[rows])

        run_blocks(block, np.arange(len(items) + 1) * width, 5e5)

    width = max(_WINDOW, 2 * k)
    if len(among) <= _SORTS * width or len(items) * len(among) <= _EXACT_PAIRS:
        compare(among, np.zeros(len(items), np.int64), len(among))
    else:
        for order, place in _sorts(packed, items, among):
            compare(order, np.clip(place - width // 2, 0, len(among) - width), width)
    kept = alike > 0
    return Links(offsets_of(kept.sum(axis=1)), found[kept], alike[kept])


def _sorts(packed: Packed, items: Codes, among: Codes) -> Iterator[tuple[Codes, Longs]]:
    """`among` in one order after another, with the place where each of `items` would stand."""
    random, both = np.random.default_rng(0), np.concatenate([among, items])
    for _ in range(_SORTS):
        keys = [key[both] for key in _keys(packed, random)]
        # Heavy attributes tend to come first, which for `lexsort` is last.
        rank = np.argsort(-random.exponential(size=len(keys)) / packed.weights)
        direction = random.normal(size=packed.numbers.shape[1])
        finest = np.nan_to_num(packed.numbers[both]) @ direction
        order = np.lexsort([finest, *(keys[attribute] for attribute in rank)])
        candidate, place = order < len(among), np.empty(len(both), np.int64)
        place[order] = np.cumsum(candidate)
        yield among[order[candidate]], place[len(among) :]


def _keys(packed: Packed, random: np.random.Generator) -> Iterator[NDArray[Any]]:
    """Per attribute, a key that similar items are likely to share."""
    for values in packed.numbers.T:
        yield np.nan_to_num(values / _BIN + random.random(), nan=-1).clip(-1, 99).astype(np.int8)
    yield from packed.labels.T
    shuffled = random.permutation(int(packed.members.max(initial=0)) + 1)[packed.members]
    lowest = np.minimum.reduceat(np.append(shuffled, len(shuffled)), packed.bounds.ravel())
    for column in range(packed.bounds.shape[1] - 1):  # MinHash
        present = set_rows(packed, column)[1] > 0
        yield np.where(present, lowest.reshape(packed.bounds.shape)[:, column], -1)


@kernel
def _keep_best(
    packed: Packed,
    items: Codes,
    order: Codes,
    first: Longs,
    width: int,
    found: Codes,
    alike: Floats,
) -> None:
    """Merge each item's window of `order` into its row of `found` and `alike`."""
    k = found.shape[1]
    others, scores = np.empty(k + width, np.int32), np.empty(k + width, np.float32)
    keys, best = key_buffer(k), np.empty(k, np.int64)
    for row in range(len(items)):
        for at in range(k):
            others[at], scores[at] = found[row, at], alike[row, at]
        for at in range(k, k + width):
            others[at] = other = order[first[row] + at - k]
            scores[at] = item_similarity(packed, items[row], other) * (other != items[row])
            for earlier in range(k):
                scores[at] *= found[row, earlier] != other or alike[row, earlier] == 0
        size = top_k(scores, others, np.float32(1e-38), k, keys)
        sort_best(keys, size, best)
        for at in range(size):
            found[row, at], alike[row, at] = item_of(best[at]), score_of(best[at])
