"""The contract: a `Reranker` is settings, and picks which of each row's candidates to show."""

import math
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat.errors import InputError, SettingsError
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Codes, Floats, Longs
from offbeat.settings import Count, Settings
from offbeat.similarity import Similarity

PADDING = -1
_USUAL_ENTRIES = 30_000_000
Basis = Literal["attributes", "usage"]


class ScoredCandidates(NamedTuple):
    """The arguments of `Reranker.rerank`, in the form that kernels take."""

    item: Codes
    score: Floats
    #: The scores by which a row was ordered, where those are not the model's own.
    boosted: Floats | None
    popularity: Longs | None
    similarity: Similarity | None
    diversity: ArrayLike | None

    def falling_scores(self) -> Floats:
        """The scores that ordered each row, made non-increasing by a running minimum."""
        falling = np.empty_like(self.score)
        _fall(self.item, self.score if self.boosted is None else self.boosted, falling)
        return falling


class Reranker(Settings, frozen=True, kw_only=True):
    """One way to choose a list from more candidates than it has room for.

    A subclass sets `name`, its name on the command line and over HTTP. It sets `joint` if one
    row's list depends on the others, so that all rows must come in one call.
    """

    name: ClassVar[str]
    joint: ClassVar[bool] = False

    candidates: Count | None = None

    @property
    def basis(self) -> Basis | None:
        """Which similarity `rerank` needs, if any."""
        return None

    def depth(self, n: int, rows: int, items: int) -> int:
        """How many candidates each list should be chosen from.

        Args:
            n: Items in a list.
            rows: The number of lists.
            items: The size of the catalogue.

        Returns:
            The setting `candidates` or its default, but at least `n`, and else at most `items`.

        Example:
            >>> offbeat.MMR().depth(n=10, rows=1, items=3000)
            100
        """
        usual = self._usual_depth(n, rows, items)
        if self.joint:
            # Rare items need deep lists to be anybody's candidate; many users make up for depth.
            usual = max(3 * n, min(usual, _USUAL_ENTRIES // max(rows, 1)))
        return max(n, min(items, self.candidates or usual))

    def rerank(
        self,
        items: Codes,
        scores: Floats,
        n: int,
        *,
        boosted: Floats | None = None,
        popularity: Longs | None = None,
        similarity: Similarity | None = None,
        diversity: ArrayLike | None = None,
    ) -> Codes:
        """Choose lists from arrays of candidates. `offbeat.rerank` does it for a table with ids.

        What a method does not use is ignored.

        Args:
            items: Rows × candidates: distinct item codes, best first, padded with -1.
            scores: The model's score for each.
            n: Items in a list. A list is full if its row has that many candidates.
            boosted: The scores that ordered the rows, if those are not `scores`.
            popularity: Each item code's number of users.
            similarity: An `offbeat.similarity.Similarity` of the item codes.
            diversity: One value, or one for each row, in place of the setting of that name.

        Returns:
            Rows × `n`: the positions of the candidates to show, in order, padded with -1.

        Example:
            >>> offbeat.Cover().rerank([[0, 1], [0, 1]], [[9, 1], [9, 8]], n=1).tolist()
            [[0], [1]]
        """
        items = np.require(items, np.int32, ("C", "W"))
        scores = np.require(scores, np.float32, ("C", "W"))
        if items.ndim != 2 or items.shape != scores.shape:
            raise InputError(
                f"candidates {items.shape} and scores {scores.shape} must be tables of one shape"
            )
        if n < 0:
            raise SettingsError(f"n must be 0 or more, not {n}")
        chosen = np.full((len(items), n), PADDING, np.int32)
        if items.size and n:
            given = boosted, popularity, similarity, diversity
            self._choose(ScoredCandidates(items, scores, *given), chosen)
        return chosen

    def _usual_depth(self, n: int, rows: int, items: int) -> int:
        return max(100, 3 * n)

    def _choose(self, candidates: ScoredCandidates, chosen: Codes) -> None:
        """Fill `chosen`, which comes padded."""
        raise NotImplementedError


@kernel
def _fall(item: Codes, score: Floats, falling: Floats) -> None:
    for row in range(len(score)):
        lowest = np.float32(0)
        for at in range(score.shape[1]):
            if item[row, at] >= 0 and math.isfinite(score[row, at]):
                lowest = score[row, at]
                break
        for at in range(score.shape[1]):
            if item[row, at] >= 0 and -math.inf < score[row, at] < lowest:
                lowest = score[row, at]
            falling[row, at] = lowest
