"""Variety within one list: maximal marginal relevance, and the greedy determinantal point process.

Both pick, again and again, the candidate with the highest `(1 - diversity) × relevance +
diversity × novelty`. Relevance is the score, scaled to run from 0 to 1 over the row's candidates.
They differ in how the earlier picks lower a candidate's novelty.
"""

import math
from typing import ClassVar

import numpy as np

from offbeat.diversity.base import Basis, Reranker, ScoredCandidates
from offbeat.errors import InputError, SettingsError
from offbeat.kernels.compile import kernel, kernel_step
from offbeat.kernels.types import Codes, Doubles, Floats
from offbeat.parallel import run_blocks
from offbeat.settings import Share
from offbeat.similarity import Packed, item_similarity

#: A candidate with no more than this left of its vector is a blend of the earlier picks.
_SPANNED = 1e-4


class WithinList(Reranker, frozen=True, kw_only=True):
    """What MMR and DPP share.

    Two items that cannot be compared count as being as alike as the row's candidates usually are,
    so a lack of attributes earns an item nothing.
    """

    determinantal: ClassVar[bool]

    diversity: Share = 0.5
    on: Basis = "attributes"

    @property
    def basis(self) -> Basis:
        return self.on

    def _choose(self, candidates: ScoredCandidates, chosen: Codes) -> None:
        item, similarity = candidates.item, candidates.similarity
        if similarity is None or not similarity.names:
            cure = "give the items' attributes, or set on='usage'"
            cure = cure if self.on == "attributes" else "this model has no usage vectors"
            raise InputError(f"{type(self).__name__} has nothing to compare items by: {cure}")
        if item.max() >= len(similarity):
            raise InputError(f"{type(self).__name__} needs the similarity of every candidate")
        diversity, score = self._diversities(candidates), candidates.falling_scores()

        def block(start: int, stop: int) -> None:
            rows = slice(start, stop)
            arrays = item[rows], score[rows], diversity[rows], chosen[rows]
            _pick_greedily(similarity.packed, self.determinantal, *arrays)

        run_blocks(block, np.arange(len(item) + 1), 1e6 / (item.shape[1] * chosen.shape[1]))

    def _diversities(self, candidates: ScoredCandidates) -> Doubles:
        rows = len(candidates.item)
        if candidates.diversity is None:
            return np.full(rows, self.diversity)
        given = np.asarray(candidates.diversity, np.float64)
        if given.shape not in ((), (rows,)) or not 0 <= given.min() <= given.max() <= 1:
            raise SettingsError("diversity must be from 0 to 1: one value, or one for each list")
        return np.full(rows, given)


class MMR(WithinList, frozen=True, kw_only=True):
    """Maximal marginal relevance: each item is unlike the nearest earlier one in its list.

    Novelty is minus the highest similarity to an earlier pick (Carbonell and Goldstein 1998).
    The best candidate always comes first.

    Args:
        diversity: From 0, which leaves the list as it is, to 1, where only variety counts.
        on: Whether items are compared by their `attributes` or by their `usage`.
        candidates: How many of each user's best items to choose from; by default 100.

    Example:
        >>> music = offbeat.load("demo/music.offbeat")
        >>> len(music.recommend(1, rerank=offbeat.MMR(diversity=0.7)))
        10
    """

    name = "mmr"
    determinantal = False


class DPP(WithinList, frozen=True, kw_only=True):
    """A greedy determinantal point process: each item is unlike all earlier ones together.

    Novelty is the gain in the log-determinant of the list's similarities (Chen et al. 2018).
    The best candidate always comes first.

    Args:
        diversity: From 0, which leaves the list as it is, to 1, where only variety counts.
        on: Whether items are compared by their `attributes` or by their `usage`.
        candidates: How many of each user's best items to choose from; by default 100.

    Example:
        >>> music = offbeat.load("demo/music.offbeat")
        >>> len(music.recommend(1, rerank=offbeat.DPP(on="usage")))
        10
    """

    name = "dpp"
    determinantal = True


@kernel
def _pick_greedily(
    packed: Packed,
    determinantal: bool,
    items: Codes,
    scores: Floats,
    diversities: Doubles,
    chosen: Codes,
) -> None:
    width = items.shape[1]
    n = min(chosen.shape[1], width)
    relevance, novelty, residual = np.empty(width), np.empty(width), np.empty(width)
    compared = np.empty(width, np.int64)  # with how many of the picks
    factor = np.empty((width, n if determinantal else 0))
    for row in range(len(items)):
        item, score, diversity, size = items[row], scores[row], diversities[row], 0
        while size < width and item[size] >= 0:
            size += 1
        low, usual = np.float64(score[width - 1]), math.nan
        scale = (1 - diversity) / (score[0] - low) if score[0] > low else 0.0
        for at in range(size):
            relevance[at] = (score[at] - low) * scale
            novelty[at], residual[at], compared[at] = 0.0, 1.0, 0
        for picks in range(min(n, size)):
            best, highest = 0, -math.inf
            for at in range(size):
                if relevance[at] <= highest:
                    break
                # Novelty only falls, so a candidate is compared only while it could still win.
                while compared[at] < picks and relevance[at] + diversity * novelty[at] > highest:
                    pick = chosen[row, compared[at]]
                    alike = item_similarity(packed, item[at], item[pick])
                    if math.isnan(alike):
                        if math.isnan(usual):
                            usual = _usual_similarity(packed, item, size)
                        alike = usual
                    if determinantal:
                        novelty[at] = _project(factor, residual, at, pick, compared[at], alike)
                    else:
                        novelty[at] = min(novelty[at], -alike)
                    compared[at] += 1
                gain = relevance[at] + diversity * novelty[at]
                if gain > highest:
                    best, highest = at, gain
            chosen[row, picks] = best
            novelty[best] = math.nan  # never wins again


@kernel_step
def _project(
    factor: Doubles, residual: Doubles, at: int, pick: int, column: int, alike: float
) -> float:
    """One entry of the Cholesky factor, and the log of what the picks leave unexplained."""
    for earlier in range(column):
        alike -= factor[at, earlier] * factor[pick, earlier]
    entry = alike / math.sqrt(residual[pick]) if residual[pick] > _SPANNED else 0.0
    factor[at, column] = entry
    # The floor also absorbs similarities that are not positive definite, such as overlaps.
    residual[at] = max(residual[at] - entry * entry, _SPANNED)
    return math.log(residual[at])


@kernel
def _usual_similarity(packed: Packed, item: Codes, size: int) -> float:
    """The mean similarity of consecutive candidates; 0 if none can be compared."""
    total, count = 0.0, 0
    for at in range(1, size):
        alike = item_similarity(packed, item[at - 1], item[at])
        if not math.isnan(alike):
            total, count = total + alike, count + 1
    return total / max(count, 1)
