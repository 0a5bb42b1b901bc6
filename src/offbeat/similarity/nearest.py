"""The items with the highest cosines, without comparing every pair of a large catalogue.

Both searches give a row for each of `items`, with up to `k` of `among`, best first. Ties go to
the one that comes first in `among`.
"""

from collections.abc import Iterator

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.top_k import item_of, key_buffer, score_of, sort_best, top_k
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.parallel import run_all, run_blocks

#: A term leads to no more than its first so many holders.
_MOST_HOLDERS = 400
#: So many pairs of dense vectors are compared at once. More are split up, in several ways.
_PAIRS_AT_ONCE, _TREES = 4_000_000, 4


def nearest_sparse(vectors: Links, items: Codes, among: Codes, k: int) -> Links:
    """Candidates come from an inverted index, and the best of them get their exact cosines."""
    asked, others = vectors.take(items), vectors.take(among)
    terms = int(vectors.item.max(initial=0)) + 1
    holders = others.transposed(terms).first(_MOST_HOLDERS)
    found, alike = np.zeros((len(items), k), np.int32), np.zeros((len(items), k), np.float32)

    def block(start: int, stop: int) -> None:
        rows = slice(start, stop)
        _search(asked.block(start, stop), holders, others, found[rows], alike[rows])

    cost = offsets_of(np.diff(holders.offsets)[asked.item])[asked.offsets]
    run_blocks(block, cost, max(2e6, 4 * (terms + len(among))))
    return _as_links(among[found] if len(among) else found, alike)


def nearest_dense(vectors: Floats, items: Codes, among: Codes, k: int) -> Links:
    """Exact for a few items. Many are compared within the leaves of random projection trees."""
    found, alike = np.zeros((len(items), k), np.int32), np.zeros((len(items), k), np.float32)

    def compare(leaf: tuple[Longs, Longs]) -> None:
        rows, others = leaf
        cosines = vectors[items[rows]] @ vectors[among[others]].T
        _keep_best(cosines, rows, others.astype(np.int32), found, alike)

    def leaves(rows: Longs, others: Longs) -> Iterator[tuple[Longs, Longs]]:
        if len(rows) * len(others) <= _PAIRS_AT_ONCE or min(len(rows), len(others)) <= k:
            yield rows, others
            return
        direction = np.subtract(*vectors[among[random.choice(others, 2, replace=False)]])
        order = np.argsort(
            np.append(*(vectors[each] @ direction for each in (items[rows], among[others])))
        )
        for half in np.array_split(order, 2):
            is_row = half < len(rows)
            yield from leaves(rows[half[is_row]], others[half[~is_row] - len(rows)])

    random, given = np.random.default_rng(0), vectors.any(axis=1)
    for _ in range(_TREES):
        parts = list(leaves(np.flatnonzero(given[items]), np.flatnonzero(given[among])))
        run_all(compare, parts)
        if len(parts) == 1:
            break
    return _as_links(among[found] if len(among) else found, alike)


def extended(found: Links, proposed: list[Links], vectors: Links | Floats, items: Codes) -> Links:
    """A search's rows for `items`, each followed by the further items in its `proposed` rows."""
    most = max(int(each.item.max(initial=0)) for each in (found, *proposed)) + 1
    own, *others = (each.row_of_each() * np.int64(most) + each.item for each in (found, *proposed))
    row, item = np.divmod(np.setdiff1d(np.concatenate(others), own), most)
    item, alike = item.astype(np.int32), np.zeros(len(row), np.float32)
    if isinstance(vectors, Links):
        _sparse_cosines(vectors, items[row], item, alike)
    else:
        _dense_cosines(vectors, items[row], item, alike)
    row = np.append(found.row_of_each(), row)
    order, offsets = np.argsort(row, kind="stable"), offsets_of(np.bincount(row, None, len(items)))
    return Links(offsets, np.append(found.item, item)[order], np.append(found.weight, alike)[order])


def _as_links(found: Codes, alike: Floats) -> Links:
    kept = alike > 0
    return Links(offsets_of(kept.sum(axis=1)), found[kept], alike[kept])


@kernel
def _search(asked: Links, holders: Links, others: Links, found: Codes, alike: Floats) -> None:
    k, least = found.shape[1], np.float32(1e-30)
    sums, weight_of = (
        np.zeros(len(others.offsets), np.float32),
        np.zeros(len(holders.offsets), np.float32),
    )
    reached, scores = np.empty(len(sums) + 1, np.int32), np.empty(len(sums), np.float32)
    keys, best = key_buffer(4 * k), np.empty(k, np.int64)
    for row in range(len(found)):
        count, own = 0, range(asked.offsets[row], asked.offsets[row + 1])
        for at in own:
            term, weight_of[asked.item[at]] = asked.item[at], asked.weight[at]
            for link in range(holders.offsets[term], holders.offsets[term + 1]):
                reached[count] = other = holders.item[link]
                count += sums[other] == 0
                sums[other] += asked.weight[at] * holders.weight[link] + least
        for at in range(count):
            scores[at], sums[reached[at]] = sums[reached[at]], 0
        count = top_k(scores[:count], reached[:count], least, 4 * k, keys)
        for at in range(count):
            reached[at], scores[at] = item_of(keys[at]), 0
            for entry in range(others.offsets[reached[at]], others.offsets[reached[at] + 1]):
                scores[at] += weight_of[others.item[entry]] * others.weight[entry]
        size = top_k(scores[:count], reached[:count], least, k, keys)
        sort_best(keys, size, best)
        for at in range(size):
            found[row, at], alike[row, at] = item_of(best[at]), score_of(best[at])
        for at in own:
            weight_of[asked.item[at]] = 0


@kernel
def _keep_best(cosines: Floats, rows: Longs, others: Codes, found: Codes, alike: Floats) -> None:
    """Merge each row of `cosines` into that one of `rows` of `found` and `alike`."""
    k, least = found.shape[1], np.float32(1e-30)
    keys, best = key_buffer(k), np.empty(k, np.int64)
    items, scores = np.empty(2 * k, np.int32), np.empty(2 * k, np.float32)
    for place, row in enumerate(rows):
        size = top_k(cosines[place], others, least, k, keys)
        for at in range(size):
            items[at], scores[at] = item_of(keys[at]), score_of(keys[at])
        for at in range(k):
            items[size + at], scores[size + at] = found[row, at], alike[row, at]
            for earlier in range(size):
                scores[size + at] *= items[earlier] != found[row, at]
        size = top_k(scores[: size + k], items[: size + k], least, k, keys)
        sort_best(keys, size, best)
        for at in range(size):
            found[row, at], alike[row, at] = item_of(best[at]), score_of(best[at])


@kernel
def _sparse_cosines(vectors: Links, first: Codes, second: Codes, alike: Floats) -> None:
    offsets, term, weight = vectors
    for pair in range(len(alike)):
        for one in range(offsets[first[pair]], offsets[first[pair] + 1]):
            for other in range(offsets[second[pair]], offsets[second[pair] + 1]):
                if term[one] == term[other]:
                    alike[pair] += weight[one] * weight[other]


@kernel
def _dense_cosines(vectors: Floats, first: Codes, second: Codes, alike: Floats) -> None:
    for pair in range(len(alike)):
        total = np.float32(0)
        for dimension in range(vectors.shape[1]):
            total += vectors[first[pair], dimension] * vectors[second[pair], dimension]
        alike[pair] = total
