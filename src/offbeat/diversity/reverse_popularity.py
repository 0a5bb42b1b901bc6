"""Section 5.3 of Niemann and Wolpers (2013): of the items that are good enough, the rarest."""

from typing import Annotated

import msgspec
import numpy as np

from offbeat.diversity.base import Reranker, ScoredCandidates
from offbeat.errors import InputError
from offbeat.kernels.types import Codes


class ReversePopularity(Reranker, frozen=True, kw_only=True):
    """Candidates that reach `threshold` come first, least popular first; the rest follow by score.

    Equally popular candidates keep their order.

    Args:
        threshold: In the model's scores, before boosts. By default the best 2n qualify.
        candidates: How many of each user's best items to choose from; by default 2n, or 300
            with a `threshold`.

    Example:
        >>> music = offbeat.load("demo/music.offbeat")
        >>> len(music.recommend(1, rerank=offbeat.ReversePopularity(candidates=15)))
        10
    """

    name = "reverse-popularity"

    threshold: Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)] | None = None

    def _usual_depth(self, n: int, rows: int, items: int) -> int:
        return 2 * n if self.threshold is None else max(300, 3 * n)

    def _choose(self, candidates: ScoredCandidates, chosen: Codes) -> None:
        item, popularity = candidates.item, candidates.popularity
        if popularity is None or item.max() >= len(popularity):
            raise InputError("reverse popularity needs the popularity of every candidate")
        if self.threshold is None:
            good = np.arange(item.shape[1]) < 2 * chosen.shape[1]
        else:
            good = candidates.score >= np.float32(self.threshold)
        rarity = np.where(good & (item >= 0), popularity[item], np.inf)
        order = np.argsort(rarity, axis=1, kind="stable")[:, : chosen.shape[1]]
        chosen[:, : order.shape[1]] = np.where(np.take_along_axis(item, order, 1) < 0, -1, order)
