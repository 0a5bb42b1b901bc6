"""Exposure boosts: one number per item, which spreads the hits over more of the catalogue.

The goal is expected hits plus `strength` times the expected number of distinct items with a hit.
If H is the hits that an item can expect over all lists, one more showing with chance p adds
p · (1 + strength · exp(-H)) to that. The factor is the boost. It changes the lists, and so H,
so the two are solved together, by damped iteration.
"""

from typing import Annotated, Any

import msgspec
import numpy as np

from offbeat.diversity.base import Reranker, ScoredCandidates
from offbeat.kernels.compile import kernel
from offbeat.kernels.top_k import item_of, key_buffer, sort_best, top_k
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.parallel import progress, run_blocks
from offbeat.settings import NonNegative

#: The strengths that a model keeps boosts for. `adventure` runs over them in even steps.
STRENGTHS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_ROUNDS = 12


def rough_boosts(popularity: Longs) -> Floats:
    """Factors that favour rare items about as strong boosts do.

    Candidates are drawn with these before any boost is known. Boosts that were solved without the
    rare candidates would show them far too often.
    """
    factors: Floats = (popularity / popularity.max() + 1e-3).astype(np.float32) ** -0.4
    return factors


def solve_boosts(
    item: Codes,
    log_score: Floats,
    chance: Floats,
    slope: float,
    n: int,
    items: int,
    users: float,
    strengths: tuple[float, ...] = STRENGTHS,
) -> Floats:
    """Strengths × items: what to add to each item's log score.

    The three arrays are lists × candidates, best first, and each list stands for so many `users`.
    `slope` is the rise of log chance with log score.
    """
    boosts = np.zeros((len(strengths), items), np.float32)
    row_starts = np.arange(0, item.size, item.shape[1])[:, None]

    def expected_hits(boost: Floats) -> Any:
        place = pick(item, log_score, boost, n)
        shown = (row_starts + place)[place >= 0]
        return users * np.bincount(item.take(shown), chance.take(shown), items)

    hits = expected_hits(boosts[0])
    with progress("Solving boosts", len(strengths)) as advance:
        for boost, strength in zip(boosts, strengths, strict=True):
            for done in range(_ROUNDS if strength else 0):
                boost[:] = np.log1p(strength * np.exp(-hits)) / slope
                # Ever smaller steps, or an item would swing between being shown to all and to none.
                hits += (expected_hits(boost) - hits) / (done + 3)
            boost[:] = np.log1p(strength * np.exp(-hits)) / slope
            advance()
    return boosts


def pick(item: Codes, log_score: Floats, boost: Floats, n: int) -> Codes:
    """The positions of each row's `n` best candidates once boosted, in their plain order."""
    chosen, highest = np.full((len(item), n), -1, np.int32), boost.max()

    def block(start: int, stop: int) -> None:
        _pick(item[start:stop], log_score[start:stop], boost, highest, chosen[start:stop])

    run_blocks(block, np.arange(len(item) + 1), 4000)
    return chosen


def boosts_at(boosts: Floats, adventure: float) -> Floats:
    """The boosts for any `adventure` from 0 to 1, between those of the two nearest strengths."""
    position = adventure * (len(boosts) - 1)
    below = min(int(position), len(boosts) - 2)
    boost: Floats = boosts[below] + np.float32(position - below) * (
        boosts[below + 1] - boosts[below]
    )
    return boost


class Boosts(Reranker, frozen=True, kw_only=True):
    """Exposure boosts for candidates that come with no validation, such as another tool's.

    The chance of a hit is taken to be in proportion to the score, and `hit_rate` in the plain
    lists. Where a score is 0 or less, scores count from the lowest.

    Args:
        strength: How many hits one more distinct item with a hit is worth.
        hit_rate: The share of the plain lists' entries that would be hits.
        candidates: How many of each user's best items to choose from; by default 300.

    Example:
        >>> candidates = offbeat.load("demo/music.offbeat").recommend_all(50, users=[1, 2])
        >>> offbeat.rerank(candidates, offbeat.Boosts(strength=2), n=5).height
        10
    """

    name = "boosts"
    joint = True

    strength: NonNegative = 1.0
    hit_rate: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.2

    def _usual_depth(self, n: int, rows: int, items: int) -> int:
        return max(300, 3 * n)

    def _choose(self, candidates: ScoredCandidates, chosen: Codes) -> None:
        item, n = candidates.item, chosen.shape[1]
        if not (present := item >= 0).any():
            return
        score = candidates.falling_scores()
        score -= score.min(where=present, initial=0)
        score /= score[:, :n].mean(where=present[:, :n], dtype=np.float64) or 1
        log_score = np.log(np.maximum(score, 1e-9, out=score), out=score)
        log_score[~present] = -np.inf
        chance = np.minimum(np.float32(self.hit_rate) * np.exp(log_score), 1)
        steps = (0.0, self.strength / 4, self.strength / 2, self.strength)
        boosts = solve_boosts(item, log_score, chance, 1, n, int(item.max()) + 1, 1, steps)
        chosen[:] = pick(item, log_score, boosts[-1], n)


@kernel
def _pick(
    item: Codes, log_score: Floats, boost: Floats, highest: np.float32, chosen: Codes
) -> None:
    n, boosted = chosen.shape[1], np.empty(item.shape[1], np.float32)
    keys, ordered = key_buffer(n), np.empty(n, np.int64)
    for row in range(len(item)):
        least, reach = np.float32(np.inf), 0
        # The first n set a floor, which no candidate from `reach` on can meet with any boost.
        while reach < len(boosted) and (reach < n or log_score[row, reach] + highest >= least):
            boosted[reach] = log_score[row, reach] + boost[item[row, reach]]
            least = max(min(least, boosted[reach]), np.float32(-3e38)) if reach < n else least
            reach += 1
        size = top_k(boosted[:reach], item[row, :0], least, n, keys)
        for at in range(size):
            keys[at] = -item_of(keys[at])
        sort_best(keys, size, ordered)
        for at in range(size):
            chosen[row, at] = -ordered[at]
