"""The one ranking path: scores × boosts, less the seen and the filtered, top n, then the fill."""

import threading
from typing import Any, NamedTuple

import numpy as np

from offbeat.arrays import (
    Bytes,
    Codes,
    Flags,
    Floats,
)
from offbeat.data.grouping import offsets_of
from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.models.base import Scorer
from offbeat.parallel import run_blocks
from offbeat.recommender.spreading import split_scores
from offbeat.recommender.top import FALLBACK, MODEL, NEW, rank_rows

_NO_LINKS = Links(np.zeros(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
_NO_SCORES: Floats = np.empty((0, 0), np.float32)


class Lists(NamedTuple):
    """One list per row, best first. `item` is -1 where the items ran out."""

    item: Codes
    score: Floats
    source: Bytes


class Selection(NamedTuple):
    """What a query's boosts and filters come to."""

    #: Multiplies a sparse model's scores, and is added to any other's. NaN bars the item.
    boost: Floats
    #: The permitted items, in the order in which they fill a short list.
    fill: Codes


class Ranker:
    """Turns profiles into lists. Safe to share between threads."""

    def __init__(
        self, scorer: Scorer, fallback: Floats, new: Flags, hops: tuple[Links, ...] | None = None
    ) -> None:
        """`hops` stands in for the scorer's own, once the `new` items have borrowed links."""
        self.scorer, self.items, self._fallback = scorer, len(fallback), fallback
        self.hops = scorer.hops if hops is None else hops
        first, second = (*self.hops, _NO_LINKS, _NO_LINKS)[:2]
        self._hop_arrays = (*first, *second)
        self._dense = not self.hops and scorer.common is None
        self._common = np.empty(0, np.float32) if scorer.common is None else scorer.common
        order = fallback if scorer.common is None else scorer.common
        self._fill = np.argsort(-order, kind="stable").astype(np.int32)
        self._source = np.where(new, NEW, MODEL).astype(np.uint8)
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Ranker, (self.scorer, self._fallback, self._source == NEW, self.hops)

    def selection(self, lift: Floats | None = None, allowed: Flags | None = None) -> Selection:
        """`lift` is each item's boost, on the scale of `level`."""
        boost = np.zeros(self.items, np.float32) if lift is None else lift
        boost = np.exp(boost) if self.hops else boost
        if allowed is None:
            return Selection(boost, self._fill)
        return Selection(np.where(allowed, boost, np.nan), self._fill[allowed[self._fill]])

    def level(self, lists: Lists) -> Floats:
        """Scores on the scale where boosts add: the logarithm, for a sparse model.

        It is -inf for the entries that the model did not score.
        """
        scored = lists.source != FALLBACK
        if not self.hops:
            return np.where(scored, lists.score, -np.inf)
        return np.log(lists.score, out=np.full_like(lists.score, -np.inf), where=scored)

    def boosted(self, lists: Lists, selection: Selection) -> Floats:
        """The scores by which the entries were chosen; -inf for those that only fill a list."""
        boost = selection.boost[lists.item]
        boosted = lists.score * boost if self.hops else lists.score + boost
        return np.where(lists.source == FALLBACK, -np.inf, boosted)

    def rank(
        self,
        profiles: Profiles,
        rows: Codes,
        n: int,
        selection: Selection,
        repeat_weight: float | None = None,
        scores: Floats | None = None,
    ) -> Lists:
        """The top `n` for each of `profiles[rows]`; a negative row is an empty profile.

        With a `repeat_weight`, seen items may return.
        """
        shape = len(rows), min(n, self.items)
        item, score = np.empty(shape, np.int32), np.empty(shape, np.float32)
        source = np.empty(shape, np.uint8)
        repeats = -1.0 if repeat_weight is None else repeat_weight

        def rank_block(start: int, stop: int) -> None:
            block, given = rows[start:stop], _NO_SCORES
            if scores is not None:
                given = scores[start:stop]
            elif self._dense and len(block):
                given = np.ascontiguousarray(self.scorer.scores(profiles.take(block)), np.float32)
            sums, touched, marks = self._scratch()
            rank_rows(
                *self._hop_arrays,
                given,
                profiles.offsets,
                profiles.item,
                profiles.weight,
                profiles.habit,
                block,
                repeats,
                selection.boost,
                selection.fill,
                self._common if scores is None else self._common[:0],
                self._source,
                sums,
                touched,
                marks,
                item[start:stop],
                score[start:stop],
                source[start:stop],
            )

        if len(rows) == 1:
            rank_block(0, 1)
        else:
            lengths = np.where(rows < 0, 0, profiles.offsets[rows + 1] - profiles.offsets[rows])
            cost = lengths + shape[1] + self._dense * self.items // 50
            # A dense model reads all of its items for a block, so a dozen rows share that.
            block_cost = max(4e4, self._dense * self.items / 4)
            run_blocks(rank_block, offsets_of(cost), block_cost, "Ranking")
        return Lists(item, score, source)

    def rank_given(self, scores: Floats, profile: Profiles, n: int, selection: Selection) -> Lists:
        """One list by `scores` in place of the model's, with the selection's filters alone."""
        unboosted = selection._replace(boost=selection.boost * 0)
        return self.rank(profile, np.zeros(1, np.int32), n, unboosted, None, scores[None])

    def contributions(self, profile: Profiles, items: Codes) -> Floats:
        """A sparse model's scores of `items`, split by the entries of a one-row `profile`."""
        parts = np.empty((len(profile.item), len(items)), np.float32)
        sums, touched, _ = self._scratch()
        split_scores(*self._hop_arrays, profile.item, profile.weight, items, sums, touched, parts)
        return parts

    def _scratch(self) -> tuple[Floats, Codes, Bytes]:
        # Kept and left clean, so that the cost of a query does not grow with the catalogue.
        if not hasattr(self._local, "scratch"):
            sums, touched = (
                np.zeros((3, self.items), np.float32),
                np.zeros((2, self.items), np.int32),
            )
            self._local.scratch = sums, touched, np.zeros(self.items, np.uint8)
        return self._local.scratch  # type: ignore[no-any-return]
