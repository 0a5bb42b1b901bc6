"""Section 5.3 of Niemann and Wolpers (2013): of the items that are good enough, the rarest."""

from typing import Annotated

import msgspec
import numpy as np

from offbeat.arrays import Codes, Doubles, kernel
from offbeat.diversity.base import Candidates, Reranker
from offbeat.errors import InputError


class ReversePopularity(Reranker, frozen=True, kw_only=True):
    """Candidates that reach `threshold` come first, least popular first; the rest follow by score.

    Equally popular candidates keep their order.
    """

    name = "reverse-popularity"

    #: In the units of the scores, such as a predicted rating. By default the best 2n qualify.
    threshold: Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)] | None = None

    def _usual_depth(self, n: int, rows: int, items: int) -> int:
        return 2 * n if self.threshold is None else max(300, 3 * n)

    def _choose(self, candidates: Candidates, chosen: Codes) -> None:
        item, popularity = candidates.item, candidates.popularity
        if popularity is None or item.max() >= len(popularity):
            raise InputError("reverse popularity needs the popularity of every candidate")
        if self.threshold is None:
            good = np.arange(item.shape[1]) < 2 * chosen.shape[1]
        else:
            good = candidates.score >= np.float32(self.threshold)
        _lowest_first(item, np.where(good, popularity[item].astype(float), np.inf), chosen)


@kernel
def _lowest_first(item: Codes, key: Doubles, chosen: Codes) -> None:
    n = chosen.shape[1]
    for row in range(len(item)):
        for at in range(item.shape[1]):
            if item[row, at] < 0:
                break
            place = min(at, n)
            while place and key[row, at] < key[row, chosen[row, place - 1]]:
                if place < n:
                    chosen[row, place] = chosen[row, place - 1]
                place -= 1
            if place < n:
                chosen[row, place] = at
