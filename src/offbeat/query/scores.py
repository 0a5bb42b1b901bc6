"""Stage 2: the model's score for each candidate.

A list's scores are cut to the best few while they are still in the processor's cache, so the
kernels here also call stage 3.
"""

import threading
from typing import NamedTuple

import numpy as np

from offbeat.data.histories import Profiles, hides
from offbeat.kernels.compile import kernel, kernel_step, signed
from offbeat.kernels.grouping import holds, offsets_of
from offbeat.kernels.top_k import ALL, item_of, key_buffer, score_of
from offbeat.kernels.types import Bytes, Codes, Floats, Longs
from offbeat.models.base import Candidates, TwoStageScorer
from offbeat.models.cold_start import with_borrowed_links
from offbeat.models.link_scores import Hops, add_repeats, clear, flat, link_scores, split_scores
from offbeat.parallel import run_blocks
from offbeat.query.boosts import best_boosted
from offbeat.query.lists import FALLBACK, MODEL, NEW, REPEAT, Batch, Lists
from offbeat.stored.fitted import Fitted

# Kernels take plain tuples, which Numba unpacks several times as fast as named ones.
#: The offsets, items, weights, total weights and roles of `Profiles`, and `Batch.rows`.
_Rows = tuple[Longs, Codes, Floats, Floats, Bytes, Codes]
#: The offsets and items of the allowed sets, the same of the denied, and `Candidates.repeats`.
_Filters = tuple[Longs, Codes, Longs, Codes, bool]
_Out = tuple[Codes, Floats, Bytes]


class _Scratch(NamedTuple):
    """One thread's working arrays. `sums` is left at zero, so no query pays for the catalogue."""

    sums: Floats  #: 3 × items
    touched: Codes  #: 2 × items


class Scoring:
    """Scores batches with one fitted model. Safe to share between threads."""

    def __init__(self, fitted: Fitted) -> None:
        self._scorer, self._items = fitted.scorer, len(fitted.items)
        self._repeat_weight = fitted.weighting.repeat_weight
        self._reminds = fitted.model.reminds
        self._hops = self.two_stage = None
        if isinstance(fitted.scorer, TwoStageScorer):
            self.two_stage = fitted.scorer.with_new_items(fitted.content_neighbours, fitted.lenders)
        elif fitted.scorer.hops:
            self._hops = flat(with_borrowed_links(fitted.scorer.hops, fitted.lenders))
        self._source = np.where(fitted.popularity == 0, NEW, MODEL).astype(np.uint8)
        self._local = threading.local()

    def best(
        self, batch: Batch, candidates: Candidates, boost: Floats, n: int, spare: bool = False
    ) -> Lists:
        """Each list's `n` best candidates that have a score; with `spare`, the next ones too."""
        depth = self.two_stage.depth(n) if self.two_stage else max(4 * n, 64)
        lists, rows = Lists.unwritten(len(batch.rows), depth if spare else n), batch.rows
        if len(rows) == 1:
            self._write(batch, rows, candidates, boost, depth, lists)
        elif len(rows):

            def block(start: int, stop: int) -> None:
                some = candidates.block(start, stop)
                self._write(batch, rows[start:stop], some, boost, depth, lists.block(start, stop))

            run_blocks(block, *self._costs(batch, n), "Ranking")
        return lists

    def best_of(
        self, scores: Floats, batch: Batch, candidates: Candidates, boost: Floats, n: int
    ) -> Lists:
        """`best` for one list, by positive `scores` in place of the model's."""
        lists, given = Lists.unwritten(1, n), scores[None].copy()
        asked, filters = _arrays(batch.profiles, batch.rows, candidates)
        rest = asked, filters, 0.0, boost, self._source, *self._scratch(), lists[:]
        _best_given(given, np.True_, *rest)
        return lists

    def contributions(self, profile: Profiles, items: Codes) -> Floats:
        """The scores of `items` under a model with links, split by the entries of one profile."""
        assert self._hops
        parts = np.empty((len(profile.item), len(items)), np.float32)
        split_scores(self._hops, profile.item, profile.weight, items, *self._scratch(), parts)
        return parts

    def _costs(self, batch: Batch, n: int) -> tuple[Longs, float]:
        """The running cost of the lists, and that of a block."""
        rows, offsets = batch.rows, batch.profiles.offsets
        cost = np.where(rows < 0, 0, offsets[rows + 1] - offsets[rows]) + n
        if self.two_stage:  # a block's features should stay in the cache
            return offsets_of(cost + 200), 16_000
        if self._hops:
            return offsets_of(cost), 40_000
        # This model reads all of its items for a block, so a dozen rows share that.
        return offsets_of(cost + self._items // 50), max(40_000, self._items / 4)

    def _write(
        self,
        batch: Batch,
        rows: Codes,
        candidates: Candidates,
        boost: Floats,
        depth: int,
        lists: Lists,
    ) -> None:
        profiles = batch.profiles
        asked, filters = _arrays(profiles, rows, candidates)
        if self.two_stage:
            item, score = self.two_stage.shortlists(*batch.of_rows(rows), candidates, boost, depth)
            _best_listed(item, score, asked, boost, self._source, self._scratch().sums, lists[:])
            return
        repeat_weight = self._repeat_weight if candidates.repeats or self._reminds else 0.0
        rest = asked, filters, repeat_weight, boost, self._source, *self._scratch(), lists[:]
        if self._hops:
            _best_linked(self._hops, *rest)
        else:
            scores = self._scorer.scores(profiles.take(rows))
            _best_given(np.require(scores, np.float32, ("C", "W")), np.False_, *rest)

    def _scratch(self) -> _Scratch:
        if not hasattr(self._local, "scratch"):
            sums, touched = (
                np.zeros((3, self._items), np.float32),
                np.zeros((2, self._items), np.int32),
            )
            self._local.scratch = _Scratch(sums, touched)
        return self._local.scratch  # type: ignore[no-any-return]


def _arrays(profiles: Profiles, rows: Codes, candidates: Candidates) -> tuple[_Rows, _Filters]:
    offsets, item, _, weight, total_weight, role = profiles
    _, allowed, denied, repeats, *_ = candidates
    return (offsets, item, weight, total_weight, role, rows), (*allowed, *denied, repeats)


@kernel
def _best_linked(
    hops: Hops,
    asked: _Rows,
    filters: _Filters,
    repeat_weight: float,
    boost: Floats,
    source: Bytes,
    sums: Floats,
    touched: Codes,
    out: _Out,
) -> None:
    """Write a list for each asked row, from the sum of its items' links."""
    n, scores, scored, boosted = out[0].shape[1], sums[0], touched[0], sums[2]
    keys, best = key_buffer(n), np.empty(n, np.int64)
    for at in range(len(out[0])):
        own, weight, total_weight, role = _profile(asked, at)
        count = link_scores(hops, own, weight, sums, touched)
        count = add_repeats(scores, scored, count, own, total_weight, repeat_weight)
        items, among = _restrict(scores, scored, count, own, role, filters, at, np.float32(0))
        size = best_boosted(scores, items, among, boost, np.bool_(True), boosted, keys, best)
        clear(scores, scored, count)
        _write_list(best[:size], own, source, out, at)


@kernel
def _best_given(
    given: Floats,
    multiplies: np.bool_,
    asked: _Rows,
    filters: _Filters,
    repeat_weight: float,
    boost: Floats,
    source: Bytes,
    sums: Floats,
    touched: Codes,
    out: _Out,
) -> None:
    """Write a list for each asked row, from its row of `given`, where NaN is no score."""
    n, scored, boosted = out[0].shape[1], touched[0], sums[2]
    keys, best = key_buffer(n), np.empty(n, np.int64)
    for at in range(len(given)):
        (own, _, total_weight, role), scores = _profile(asked, at), given[at]
        count = add_repeats(scores, scored, signed(ALL), own, total_weight, repeat_weight)
        items, among = _restrict(scores, scored, count, own, role, filters, at, np.float32(np.nan))
        size = best_boosted(scores, items, among, boost, multiplies, boosted, keys, best)
        _write_list(best[: size if len(own) else 0], own, source, out, at)


@kernel
def _best_listed(
    item: Codes, score: Floats, asked: _Rows, boost: Floats, source: Bytes, sums: Floats, out: _Out
) -> None:
    """Write a list for each asked row, from its row of candidates, which ends at the first -1."""
    n, scores, boosted = out[0].shape[1], sums[0], sums[2]
    keys, best = key_buffer(n), np.empty(n, np.int64)
    for at in range(len(item)):
        count = signed(0)
        while count < item.shape[1] and item[at, count] >= 0:
            scores[item[at, count]], count = score[at, count], count + 1
        size = best_boosted(scores, item[at], count, boost, np.bool_(True), boosted, keys, best)
        clear(scores, item[at], count)
        _write_list(best[:size], _profile(asked, at)[0], source, out, at)


@kernel_step
def _profile(asked: _Rows, at: int) -> tuple[Codes, Floats, Floats, Bytes]:
    offsets, item, weight, total_weight, role, rows = asked
    first, last = (offsets[rows[at]], offsets[rows[at] + 1]) if rows[at] >= 0 else (0, 0)
    return item[first:last], weight[first:last], total_weight[first:last], role[first:last]


@kernel_step
def _restrict(
    scores: Floats,
    scored: Codes,
    count: int,
    own: Codes,
    role: Bytes,
    filters: _Filters,
    at: int,
    no_score: np.float32,
) -> tuple[Codes, int]:
    """Take the scores from what list `at` may not hold. Return the items to choose among."""
    allowed_offsets, allowed, denied_offsets, denied, repeats = filters
    for entry in range(len(own)):
        if hides(role[entry], repeats):
            scores[own[entry]] = no_score
    if len(denied_offsets):
        for entry in range(denied_offsets[at], denied_offsets[at + 1]):
            scores[denied[entry]] = no_score
    if len(allowed_offsets):
        return allowed[allowed_offsets[at] :], allowed_offsets[at + 1] - allowed_offsets[at]
    return scored, count


@kernel_step
def _write_list(best: Longs, own: Codes, source_of: Bytes, out: _Out, at: int) -> None:
    item, score, source = out
    for place in range(item.shape[1]):
        item[at, place], score[at, place], source[at, place] = -1, 0, FALLBACK
    for place in range(len(best)):
        chosen = item_of(best[place])
        item[at, place], score[at, place] = chosen, score_of(best[place])
        source[at, place] = REPEAT if holds(own, chosen) else source_of[chosen]
