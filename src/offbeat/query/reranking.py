"""Stage 4: choose each list from a longer one."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.diversity.base import Basis, Reranker
from offbeat.diversity.within_list import MMR
from offbeat.errors import SettingsError
from offbeat.kernels.types import Codes, Doubles, Floats
from offbeat.models.usage_context import usage_vectors
from offbeat.parallel import before_polars, run_blocks
from offbeat.query.boosts import Booster
from offbeat.query.lists import FALLBACK, Batch, Lists
from offbeat.query.weights import context_starts
from offbeat.similarity import Similarity
from offbeat.stored.fitted import Fitted

# After a change of context, the extra diversity halves every so many events.
_HALF_LIFE = 3


def check_reranker(reranker: Any) -> Reranker:
    if not isinstance(reranker, Reranker):
        raise SettingsError(f"rerank must be a re-ranker such as offbeat.MMR(), not {reranker!r}")
    return reranker


class Reranking:
    """Runs re-rankers for one fitted model, and remembers how they compare its items."""

    def __init__(self, fitted: Fitted, booster: Booster, profiles: Callable[[], Profiles]) -> None:
        """`profiles` gives all users', from which a model without usage vectors gets some."""
        self._fitted, self._booster = fitted, booster
        self.similarity = lru_cache(2)(partial(_similarity, fitted, profiles))
        #: What varies a list after a change of context, where no re-ranker is asked for.
        self.default = None
        if fitted.weighting.change_diversity:
            self.default = MMR(diversity=0, on="attributes" if fitted.has_attributes else "usage")

    def __call__(
        self, reranker: Reranker, lists: Lists, batch: Batch, boost: Floats, n: int
    ) -> Lists:
        order, ranked, boosted = self._by_boosted_score(lists, boost)
        chosen = reranker.rerank(
            ranked.item,
            ranked.score,
            n,
            boosted=boosted,
            popularity=self._fitted.popularity,
            similarity=reranker.basis and self.similarity(reranker.basis),
            diversity=self._diversity(batch, reranker),
        )
        # Only a short list has gaps, and the last of its entries is one.
        place = np.where(chosen < 0, order.shape[1] - 1, np.take_along_axis(order, chosen, 1))
        place = np.sort(place) if reranker.joint else place  # those keep to plain relevance
        return Lists._make(np.take_along_axis(column, place, 1) for column in lists)

    def _by_boosted_score(self, lists: Lists, boost: Floats) -> tuple[Codes, Lists, Floats]:
        """Each list's positions, entries and boosted scores, in the order of the last."""
        order, boosted = np.empty_like(lists.item), np.empty_like(lists.score)
        ranked = lists._replace(item=np.empty_like(order), score=np.empty_like(boosted))

        def arrange(start: int, stop: int) -> None:
            some, rows = lists.block(start, stop), slice(start, stop)
            scores = self._booster.boosted(some.score, boost[some.item])
            scores[some.source == FALLBACK] = -np.inf
            order[rows] = places = np.argsort(-scores, axis=1, kind="stable")
            places += scores.shape[1] * np.arange(stop - start)[:, None]
            ranked.item[rows], ranked.score[rows] = some.item.take(places), some.score.take(places)
            boosted[rows] = scores.take(places)

        run_blocks(arrange, np.arange(len(order) + 1) * order.shape[1], 2e5)
        return order, ranked, boosted

    def _diversity(self, batch: Batch, reranker: Reranker) -> Doubles | None:
        """Each list's diversity: highest just after a change of context."""
        if not (reranker.basis and (rise := self._fitted.weighting.change_diversity)):
            return None
        histories = batch.histories.take(batch.rows).in_time_order()
        since = histories.offsets[1:] - context_starts(self._fitted, histories)
        usual = getattr(reranker, "diversity", 0.0)
        return usual + (1 - usual) * rise * 0.5 ** (np.maximum(since - 1, 0) / _HALF_LIFE)


def _similarity(fitted: Fitted, profiles: Callable[[], Profiles], basis: Basis) -> Similarity:
    before_polars("a first MMR or DPP")
    if basis == "attributes":
        return Similarity.of(fitted.catalog)
    vectors = fitted.scorer.vectors or usage_vectors(profiles(), len(fitted.items))
    return Similarity.of(vectors=vectors)
