"""MMR and DPP beside pyversity, and what joint assignment buys and costs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyversity

from benchmarks import logs
from benchmarks.harness import Table, best_time, data, duration
from offbeat.data.links import Links
from offbeat.data.scale import Scale
from offbeat.data.splits import random_split
from offbeat.diversity import DPP, MMR, Cover
from offbeat.fit.holdout import HoldOut
from offbeat.io.items import read_items
from offbeat.similarity import Similarity

N = 10


def run(quick):
    events = logs.load("ml-1m")
    liked = replace(events.take(events.rating >= 4), rating=None)
    tested = random_split(liked)
    holdout = HoldOut(liked.take(~tested), liked.take(tested), Scale.of(None))
    matrix = logs.csr(liked.take(~tested))
    weights = ease(matrix)
    items, scores = best_unseen(matrix[holdout.users], weights, 1_000)
    genres = read_items(data("ml-1m", "movies.dat")).aligned(events.items)
    rows = 200 if quick else 2_000
    yield within_lists(items[:rows, :100].copy(), scores[:rows, :100].copy(), genres, weights)
    yield cover_quality(items, scores, holdout)
    yield cover_speed(50_000 if quick else 1_000_000)


def ease(matrix, ridge=500):
    """EASE's weights (Steck 2019), so that the candidates come from a model that is not ours."""
    gram = (matrix.T @ matrix).toarray() + ridge * np.eye(matrix.shape[1], dtype=np.float32)
    inverse = np.linalg.inv(gram)
    return np.eye(len(gram), dtype=np.float32) - inverse / inverse.diagonal()


def best_unseen(matrix, weights, depth):
    scores = matrix @ weights
    scores[matrix.nonzero()] = -np.inf
    items = np.argsort(-scores)[:, :depth]
    return items.astype(np.int32), np.take_along_axis(scores, items, 1)


def within_lists(items, scores, catalog, weights):
    table = Table(
        f"MMR and DPP: time for a list of {N} from 100 of EASE's candidates on ml-1m, one thread",
        ["Method", "Items compared by", "Offbeat", "pyversity", "Ratio"],
    )
    lists = catalog.attributes["genres"].to_list()
    terms = sorted({term for genres in lists for term in genres or ()})
    one_hot = np.array([[term in (genres or ()) for term in terms] for genres in lists], np.float32)
    by_genre = Similarity.of(catalog, weights={name: name == "genres" for name in catalog.kinds})
    # pyversity takes dense vectors only, so it gets short ones rather than 3,706 mostly zeros.
    dense = weights @ np.random.default_rng(0).normal(size=(len(weights), 64)).astype(np.float32)
    kinds = {
        "genres": (by_genre, one_hot),
        "usage: 25 neighbours; for pyversity, 64 dimensions": (by_usage(weights, 25), dense),
    }
    for ours, theirs in ((MMR(), pyversity.mmr), (DPP(), pyversity.dpp)):
        for label, (similarity, vectors) in kinds.items():
            rerank = partial(ours.rerank, n=N, similarity=similarity)
            own = time_per_call(rerank, items[:, None], scores[:, None])
            peer = time_per_call(partial(theirs, k=N), vectors[items], scores)
            cells = duration(own), duration(peer), f"{peer / own:.1f}×"
            table.add(type(ours).__name__, label, *cells)
    return table


def by_usage(weights, size):
    nearest = np.argsort(-weights)[:, :size].astype(np.int32)
    strengths = np.take_along_axis(weights, nearest, 1).clip(1e-6)
    offsets = np.arange(len(weights) + 1) * size
    return Similarity.of(vectors=Links(offsets, nearest.ravel(), strengths.ravel()).normalized())


def time_per_call(function, *columns):
    calls = list(zip(*columns, strict=True))
    function(*calls[0])
    return best_time(lambda: [function(*arguments) for arguments in calls]) / len(calls)


def cover_quality(items, scores, holdout):
    table = Table(
        f"Cover on EASE's candidates: ml-1m, ratings of 4 and up, random 80/20, top {N}",
        ["Candidates", "nDCG", "Change", "Items shown", "Ratio", "Time"],
    )
    plain, usual = holdout.score(items[:, :N]), Cover().depth(N, len(items), items.max() + 1)
    table.add(f"{N} (plain lists)", plain["ndcg"], "", plain["coverage"], "", "")
    for depth in sorted({100, 300, usual, 1_000}):
        rerank = partial(Cover().rerank, items[:, :depth].copy(), scores[:, :depth].copy(), N)
        got = holdout.score(np.take_along_axis(items, rerank(), 1))
        ratio = got["coverage"] / plain["coverage"]
        table.add(
            f"{depth} (default)" if depth == usual else depth,
            got["ndcg"],
            f"{got['ndcg'] / plain['ndcg'] - 1:+.1%}",
            got["coverage"],
            f"{ratio:.1f}×",
            duration(best_time(rerank)),
        )
    return table


def cover_speed(most_users):
    table = Table(
        f"Cover on generated candidates, top {N}",
        ["Users", "Items", "Candidates", "Shown before", "Shown after", "Time"],
    )
    for users, size in ((most_users, 27_000), (most_users, 300_000), (most_users // 50, 300_000)):
        items, scores = skewed_candidates(users, size, Cover().depth(N, users, size))
        rerank = partial(Cover().rerank, items, scores, N)
        before, after = items[:, :N], np.take_along_axis(items, rerank(), 1)
        shown = (int(np.count_nonzero(np.bincount(lists.ravel()))) for lists in (before, after))
        table.add(users, size, items.shape[1], *shown, duration(best_time(rerank, runs=1)))
    return table


def skewed_candidates(users, size, depth):
    """Distinct items in each row, more obscure the further down, with falling scores."""
    rng = np.random.default_rng(0)
    draws = np.sort(rng.random((users, depth), np.float32))
    items = ((size - depth) ** draws).astype(np.int32) - 1 + np.arange(depth, dtype=np.int32)
    return items, (1 - draws) ** 4 * rng.lognormal(0, 0.5, (users, 1)).astype(np.float32)
