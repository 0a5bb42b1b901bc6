"""What item-kNN and user-kNN share. Each is the other on the transposed matrix.

A query is a sparse vector. `holders` lists, for each of its dimensions, the possible neighbours
that have it. Similarities are worked out for one query at a time, so no square matrix is kept.
"""

from typing import NamedTuple

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.compile import kernel, kernel_step, signed, unsigned, unsigned_code
from offbeat.kernels.grouping import group, offsets_of
from offbeat.kernels.top_k import item_of, key_buffer, score_of, sort_best, top_k
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.parallel import run_blocks

_BLOCK_COST = 5e6
_POSITIVE = np.finfo(np.float32).tiny


class Neighbourhood(NamedTuple):
    """Finds the `k` nearest of `size` possible neighbours."""

    holders: Links
    size: int
    k: int
    #: Whether query i is neighbour i, which then does not count.
    skip_self: bool

    def nearest(self, queries: Links) -> Links:
        """For each query: the neighbours with the largest dot products, best first."""
        k, work = min(self.k, self.size), self._work(queries)

        def search(start: int, stop: int) -> Links:
            room = int(np.minimum(work[start:stop], k).sum())
            offsets = np.zeros(stop - start + 1, np.int64)
            found = Links(offsets, np.empty(room, np.int32), np.empty(room, np.float32))
            _nearest(queries, start, self._replace(k=k), found)
            return Links(offsets, found.item[: offsets[-1]], found.weight[: offsets[-1]])

        cost = max(_BLOCK_COST, 10 * self.size)
        return Links.stack(run_blocks(search, offsets_of(work), cost, "Finding neighbours"))

    def deviations(
        self, queries: Links, query: Codes, votes: Links, voters: Codes, shrinkage: float
    ) -> Floats:
        """For each pair of a `query` and a row of `votes`: the mean vote of the nearest voters.

        Votes weigh by the cosine over the dimensions shared with the query, times
        shared / (shared + `shrinkage`). NaN if no voter is positively correlated.
        """
        asked, order = group(query, queries.rows)
        means = np.full(len(query), np.nan, np.float32)

        def average(start: int, stop: int) -> None:
            pairs = asked[start : stop + 1], order, voters
            _deviations(queries, start, self, *pairs, votes, float(shrinkage), means)

        cost = offsets_of(self._work(queries) * (np.diff(asked) > 0))
        cost += 4 * offsets_of(np.diff(votes.offsets)[voters[order]])[asked]
        run_blocks(average, cost, max(_BLOCK_COST, 10 * self.size), "Predicting")
        return means

    def _work(self, queries: Links) -> Longs:
        """How many entries of `holders` each query meets."""
        starts = self.holders.offsets
        return np.diff(offsets_of(starts[queries.item + 1] - starts[queries.item])[queries.offsets])


@kernel
def _nearest(queries: Links, start: int, among: Neighbourhood, found: Links) -> None:
    starts, holder, value = among.holders
    products, touched = np.zeros(among.size, np.float32), np.empty(among.size + 1, np.int32)
    keys, ordered = key_buffer(among.k), np.empty(among.k, np.int64)
    scores = np.empty(among.size, np.float32)
    for row in range(len(found.offsets) - 1):
        reached = unsigned(0)
        for entry in range(queries.offsets[start + row], queries.offsets[start + row + 1]):
            shared, weight = queries.item[entry], queries.weight[entry]
            for at in range(unsigned(starts[shared]), unsigned(starts[shared + 1])):
                other = unsigned_code(holder[at])
                before = products[other]
                products[other] = after = before + weight * value[at]
                touched[reached] = other
                reached += unsigned((before == 0) & (after > 0))
        if among.skip_self:
            products[start + row] = 0
        for at in range(reached):
            scores[at], products[unsigned_code(touched[at])] = (
                products[unsigned_code(touched[at])],
                0,
            )
        size = top_k(scores[:reached], touched[:reached], _POSITIVE, among.k, keys)
        sort_best(keys, size, ordered)
        filled = found.offsets[row]
        for at in range(size):
            found.item[filled + at] = item_of(ordered[at])
            found.weight[filled + at] = score_of(ordered[at])
        found.offsets[row + 1] = filled + size


@kernel
def _deviations(
    queries: Links,
    start: int,
    among: Neighbourhood,
    asked: Longs,
    order: Codes,
    voters: Codes,
    votes: Links,
    shrinkage: float,
    means: Floats,
) -> None:
    sums, touched = np.zeros((among.size, 4), np.float32), np.empty(among.size + 1, np.int32)
    alike, keys = np.zeros(among.size, np.float32), key_buffer(min(among.k, among.size))
    scores = np.empty(among.size, np.float32)
    for row in range(len(asked) - 1):
        if asked[row] == asked[row + 1]:
            continue
        reached = _add_shared(queries, start + row, among.holders, sums, touched)
        for other in touched[:reached]:
            cosine = sums[other, 0] / np.sqrt(sums[other, 1] * sums[other, 2])
            alike[other] = cosine * sums[other, 3] / (sums[other, 3] + shrinkage)
            sums[other, 0] = sums[other, 1] = sums[other, 2] = sums[other, 3] = 0
        if among.skip_self:
            alike[start + row] = 0
        for pair in order[asked[row] : asked[row + 1]]:
            span = slice(votes.offsets[voters[pair]], votes.offsets[voters[pair] + 1])
            voter, vote = votes.item[span], votes.weight[span]
            means[pair] = _mean_vote(voter, vote, alike, min(among.k, among.size), scores, keys)
        for other in touched[:reached]:
            alike[other] = 0


@kernel_step
def _add_shared(queries: Links, row: int, holders: Links, sums: Floats, touched: Codes) -> int:
    """Sum xy, x², y² and 1 over the dimensions that each neighbour shares with the query."""
    reached = unsigned(0)
    for entry in range(queries.offsets[row], queries.offsets[row + 1]):
        shared, x = queries.item[entry], queries.weight[entry]
        for at in range(unsigned(holders.offsets[shared]), unsigned(holders.offsets[shared + 1])):
            other, y = unsigned_code(holders.item[at]), holders.weight[at]
            touched[reached] = other
            reached += unsigned(sums[other, 3] == 0)
            sums[other, 0] += x * y
            sums[other, 1] += x * x
            sums[other, 2] += y * y
            sums[other, 3] += np.float32(1)
    return int(signed(reached))


@kernel_step
def _mean_vote(
    voter: Codes, vote: Floats, alike: Floats, k: int, scores: Floats, keys: Longs
) -> float:
    total, weight = 0.0, 0.0
    for at in range(len(voter)):
        scores[at] = alike[unsigned_code(voter[at])]
    for key in keys[: top_k(scores[: len(voter)], voter[:0], _POSITIVE, k, keys)]:
        total += score_of(key) * vote[item_of(key)]
        weight += float(score_of(key))
    return total / weight
