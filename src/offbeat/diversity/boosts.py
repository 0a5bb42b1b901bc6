"""Exposure boosts: one number per item, which spreads the hits over more of the catalogue.

The goal is expected hits plus `strength` times the expected number of distinct items with a hit.
If H is the hits that an item can expect over all lists, one more showing with chance p adds
p · (1 + strength · exp(-H)) to that. The factor is the boost. It changes the lists, and so H,
until the two settle.
"""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from offbeat.diversity.base import Reranker, ScoredCandidates
from offbeat.kernels.compile import kernel
from offbeat.kernels.top_k import item_of, key_buffer, sort_best, top_k
from offbeat.kernels.types import Codes, Doubles, Flags, Floats
from offbeat.parallel import progress, run_blocks
from offbeat.settings import NonNegative

#: The strengths that a model keeps boosts for. `adventure` runs over them in even steps.
STRENGTHS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_ROUNDS = 12


def candidate_depth(n: int) -> int:
    return max(300, 3 * n)


class Calibration(NamedTuple):
    """How the chance of a hit follows from a candidate's level, which rises with its score.

    Its logarithm is `intercept`, plus `slope` times the level's distance from the usual level of
    that user's list, plus `between_users` times that usual level. The two slopes differ widely: a
    long history raises all of its scores, and hardly its chances.
    """

    intercept: float
    slope: float
    between_users: float

    @classmethod
    def of(cls, level: Floats, hit: Flags, n: int) -> "Calibration | None":
        """By Poisson regression. None if a higher score makes a hit no likelier."""
        scored = np.isfinite(level)
        if not (hit := hit[scored]).any():
            return None
        usual = np.broadcast_to(_usual_level(level, n)[:, None], level.shape)[scored]
        features = np.stack([np.ones(len(hit)), level[scored] - usual, usual - usual.mean()])
        spread = np.append(1, features[1:].std(axis=1) + 1e-9)
        features /= spread[:, None]
        weights = np.array([np.log(hit.mean()), 0, 0])
        for _ in range(25):
            chance = np.exp(np.minimum(np.einsum("f,fi", weights, features), 3))
            curvature = np.einsum("fi,gi", features * chance, features) + np.eye(3)
            step = np.linalg.solve(curvature, np.einsum("fi,i", features, hit - chance))
            weights += step / max(1, 2 * np.abs(step).max())
            if np.abs(step).max() < 1e-2:
                break
        intercept, slope, between = (weights / spread).tolist()
        return (
            cls(intercept - between * usual.mean(), slope, between) if weights[1] > 0.01 else None
        )

    def chances(self, level: Floats, n: int) -> Floats:
        """For rows of candidates, best first."""
        offset = self.intercept + (self.between_users - self.slope) * _usual_level(level, n)
        logarithm = np.float32(self.slope) * level + offset.astype(np.float32)[:, None]
        return np.exp(np.minimum(logarithm, 0, out=logarithm), out=logarithm)


def _usual_level(level: Floats, n: int) -> Doubles:
    scored = np.isfinite(level[:, :n])
    total: Doubles = level[:, :n].sum(axis=1, where=scored, dtype=np.float64)
    total /= np.maximum(scored.sum(axis=1), 1)
    return total


def solve_boosts(
    item: Codes,
    level: Floats,
    calibration: Calibration,
    n: int,
    items: int,
    audience: float,
    strengths: tuple[float, ...] = STRENGTHS,
) -> Floats:
    """For each strength, what to add to each item's level.

    `item` and `level` are rows of candidates, best first. Each row stands for `audience` users.
    """
    lifts = np.zeros((len(strengths), items), np.float32)
    chance = calibration.chances(level, n)
    row_starts = np.arange(0, item.size, item.shape[1])[:, None]

    def expected_hits(lift: Floats) -> Any:
        place = pick(item, level, lift, n)
        shown = (row_starts + place)[place >= 0]
        return audience * np.bincount(item.take(shown), chance.take(shown), items)

    hits = expected_hits(lifts[0])
    with progress("Settling boosts", len(strengths)) as advance:
        for lift, strength in zip(lifts, strengths, strict=True):
            for done in range(_ROUNDS if strength else 0):
                lift[:] = np.log1p(strength * np.exp(-hits)) / calibration.slope
                # Ever smaller steps, or an item would swing between being shown to all and to none.
                hits += (expected_hits(lift) - hits) / (done + 3)
            lift[:] = np.log1p(strength * np.exp(-hits)) / calibration.slope
            advance()
    return lifts


def pick(item: Codes, level: Floats, lift: Floats, n: int) -> Codes:
    """The positions of each row's `n` best candidates once lifted, in their plain order."""
    chosen, highest = np.full((len(item), n), -1, np.int32), lift.max()

    def block(start: int, stop: int) -> None:
        _pick(item[start:stop], level[start:stop], lift, highest, chosen[start:stop])

    run_blocks(block, np.arange(len(item) + 1), 4000)
    return chosen


def boosts_at(lifts: Floats, adventure: float) -> Floats:
    """The boosts for any `adventure` from 0 to 1, between those of the two nearest strengths."""
    position = adventure * (len(lifts) - 1)
    below = min(int(position), len(lifts) - 2)
    lift: Floats = lifts[below] + np.float32(position - below) * (lifts[below + 1] - lifts[below])
    return lift


class Boosts(Reranker, frozen=True, kw_only=True):
    """Exposure boosts for candidates that come with no validation, such as another tool's.

    The chance of a hit is taken to be in proportion to the score, and `hit_rate` in the plain
    lists. Where a score is 0 or less, scores count from the lowest.
    """

    name = "boosts"
    joint = True

    strength: NonNegative = 1.0
    #: The share of the plain lists' entries that would be hits.
    hit_rate: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.2

    def _usual_depth(self, n: int, rows: int, items: int) -> int:
        return candidate_depth(n)

    def _choose(self, candidates: ScoredCandidates, chosen: Codes) -> None:
        item, n = candidates.item, chosen.shape[1]
        if not (present := item >= 0).any():
            return
        score = candidates.falling_scores()
        score -= score.min(where=present, initial=0)
        score /= score[:, :n].mean(where=present[:, :n], dtype=np.float64) or 1
        level = np.log(np.maximum(score, 1e-9, out=score), out=score)
        level[~present] = -np.inf
        calibration = Calibration(np.log(self.hit_rate), 1, 1)
        steps = (0.0, self.strength / 4, self.strength / 2, self.strength)
        lifts = solve_boosts(item, level, calibration, n, item.max() + 1, 1, steps)
        chosen[:] = pick(item, level, lifts[-1], n)


@kernel
def _pick(item: Codes, level: Floats, lift: Floats, highest: np.float32, chosen: Codes) -> None:
    n, lifted = chosen.shape[1], np.empty(item.shape[1], np.float32)
    keys, ordered = key_buffer(n), np.empty(n, np.int64)
    for row in range(len(item)):
        least, reach = np.float32(np.inf), 0
        # The first n set a floor, which no candidate from `reach` on can meet with any boost.
        while reach < len(lifted) and (reach < n or level[row, reach] + highest >= least):
            lifted[reach] = level[row, reach] + lift[item[row, reach]]
            least = max(min(least, lifted[reach]), np.float32(-3e38)) if reach < n else least
            reach += 1
        size = top_k(lifted[:reach], item[row, :0], least, n, keys)
        for at in range(size):
            keys[at] = -item_of(keys[at])
        sort_best(keys, size, ordered)
        for at in range(size):
            chosen[row, at] = -ordered[at]
