"""The one way from a query to its lists, for every surface and every evaluation."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories, Profiles
from offbeat.data.ids import Id
from offbeat.diversity.base import Reranker
from offbeat.diversity.boosts import rough_boosts
from offbeat.kernels.types import Codes, Floats
from offbeat.metrics.hits import ItemSets
from offbeat.models.base import Candidates
from offbeat.parallel import progress
from offbeat.query.boosts import Booster
from offbeat.query.candidates import CandidateFilter
from offbeat.query.fill import Filler
from offbeat.query.lists import Batch, Lists
from offbeat.query.query import Query
from offbeat.query.reranking import Reranking, check_reranker
from offbeat.query.scores import Scoring
from offbeat.query.weights import weigh
from offbeat.stored.fitted import Fitted
from offbeat.stored.tuning import Tuning
lazy from offbeat.query.related import Related
lazy from offbeat.query.rules import Rules
lazy from offbeat.query.rules.stage import Ruling, check_rules

_CANDIDATES_AT_ONCE = 5_000_000
_FIRST_ROW = np.zeros(1, np.int32)


class Pipeline:
    """The stages, set up for one `Fitted`. Safe to share between threads."""

    def __init__(self, fitted: Fitted, profiles: Profiles | None = None) -> None:
        """`profiles` are those of `fitted.histories`, if the caller has them already."""
        self.fitted, self._profiles, self._items = fitted, profiles, len(fitted.items)
        self._candidates, self._booster = CandidateFilter(fitted), Booster(fitted)
        #: Every user's weighted history. As a method it would tie the pipeline into a cycle, and
        #: keep a discarded model in memory until the next garbage collection.
        self.profiles = cache(lambda: profiles or weigh(fitted, fitted.histories))
        self.reranking = Reranking(fitted, self._booster, self.profiles)
        self._fill = Filler(fitted)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.fitted,)

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring(self.fitted)

    @cached_property
    def related(self) -> Related:
        return Related(self.fitted)

    @cached_property
    def _ruling(self) -> Ruling:
        return Ruling(self.fitted, self._candidates.passing)

    def lists(self, batch: Batch, query: Query) -> Lists:
        """Candidates, scores, boosts, re-ranking, rules, fill."""
        n = min(query.n or self.fitted.goal.n, self._items)
        candidates = self._candidates(batch, query)
        boost = self._booster(query.adventure, candidates.passing)
        reranker = self.reranking.default if query.rerank is None else check_reranker(query.rerank)
        if query.rules is not None:
            return self._ruled(check_rules(query.rules), reranker, batch, candidates, boost, n)
        if reranker is None:
            lists = self._best(batch, candidates, boost, n)
        else:
            lists = self._reranked(reranker, batch, candidates, boost, n)
        return self._fill(lists, batch, candidates)

    def unboosted(self, batch: Batch, candidates: Candidates, n: int) -> Lists:
        """The model's own order of the candidates that it can score."""
        return self._best(batch, candidates, self._booster(0, None), n)

    def boostable(self, batch: Batch, n: int) -> Lists:
        """For a fit: `n` items for each list that boosts might bring in, by plain score."""
        boost = (
            rough_boosts(self.fitted.popularity)
            if self.scoring.two_stage
            else self._booster(0, None)
        )
        return self._best(batch, self._candidates(batch, Query()), boost, min(n, self._items))

    def boosted_by(self, batch: Batch, boosts: Floats) -> Codes:
        """For a fit: the items of each list under one row of boosts, without re-ranking."""
        candidates, n = self._candidates(batch, Query()), min(self.fitted.goal.n, self._items)
        boost = np.exp(boosts) if self._booster.multiplies else boosts
        return self._fill(self._best(batch, candidates, boost, n), batch, candidates).item

    def with_boosts(self, tuning: Tuning, boosts: Floats) -> Pipeline:
        boosted = Pipeline(replace(self.fitted, tuning=tuning, boosts=boosts), self._profiles)
        boosted.scoring = self.scoring
        return boosted

    def with_catalog(self, catalog: Catalog) -> Pipeline:
        """For other values of the same items. Only the filters and the rules are set up anew."""
        changed = object.__new__(Pipeline)  # `copy` would follow `__reduce__`
        vars(changed).update(vars(self))
        changed.fitted = replace(self.fitted, catalog=catalog)
        changed._candidates = CandidateFilter(changed.fitted)
        vars(changed).pop("_ruling", None)
        return changed

    def list_by(
        self, scores: Floats, batch: Batch, query: Query, barred: Codes, boost: Floats | None = None
    ) -> Lists:
        """One list by given `scores`, 0 for none, with the query's filters and rules."""
        n = min(query.n or self.fitted.goal.n, self._items)
        candidates = self._candidates(batch, query)
        barred = np.union1d(candidates.denied.item, barred)
        candidates = candidates._replace(denied=ItemSets(np.array([0, len(barred)]), barred))
        boost = np.ones(self._items, np.float32) if boost is None else boost
        boost = boost if candidates.passing is None else np.where(candidates.passing, boost, np.nan)

        def offer(some: Batch, filters: Candidates, boost: Floats, depth: int | None) -> Lists:
            lists = self.scoring.best_of(scores, some, filters, boost, depth or 4 * n)
            return self._fill(lists, some, filters, scored=False)

        if query.rules is None:
            return offer(batch, candidates, boost, n)
        rules, picks = check_rules(query.rules), Lists.unwritten(1, 0)
        boost = self._ruling.valued(rules, boost)
        return self._ruling(rules, offer, batch, candidates, boost, picks, False, n)

    def batch(self, histories: Histories, users: Iterable[Id] | None = None) -> Batch:
        """A list for each of `histories`."""
        rows = _FIRST_ROW if histories.rows == 1 else np.arange(histories.rows, dtype=np.int32)
        return Batch(histories, weigh(self.fitted, histories), rows, users)

    def batch_of_users(self, codes: Codes, users: Iterable[Id] | None = None) -> Batch:
        """A list for each of some users of the log; -1 is an unknown one."""
        return Batch(self.fitted.histories, self.profiles(), codes, users)

    def _best(
        self, batch: Batch, candidates: Candidates, boost: Floats, n: int, spare: bool = False
    ) -> Lists:
        if self.fitted.scorer.common is not None:
            return self._fill.by_common_score(batch, candidates, n * (1 + 3 * spare))
        return self.scoring.best(batch, candidates, boost, n, spare)

    def _ruled(
        self,
        rules: Rules,
        reranker: Reranker | None,
        batch: Batch,
        candidates: Candidates,
        boost: Floats,
        n: int,
    ) -> Lists:
        def offer(some: Batch, filters: Candidates, boost: Floats, depth: int | None) -> Lists:
            return self._fill(
                self._best(some, filters, boost, depth or n, not depth), some, filters
            )

        boost, picks = self._ruling.valued(rules, boost), Lists.unwritten(len(batch.rows), 0)
        if reranker:
            # What stands in for an item of a varied list should be varied too.
            size = min(2 * n, self._items) if reranker.basis else n
            picks = self._reranked(reranker, batch, candidates, boost, size)
            picks = _rarest_first(picks) if reranker.joint else picks
        ordered = bool(reranker and not reranker.joint)
        return self._ruling(rules, offer, batch, candidates, boost, picks, ordered, n)

    def _reranked(
        self, reranker: Reranker, batch: Batch, candidates: Candidates, boost: Floats, n: int
    ) -> Lists:
        """A block of lists at a time, since each needs many more candidates than it shows."""
        size, parts = len(batch.rows), []
        depth = reranker.depth(n, size, self._items)
        step = max(size if reranker.joint else _CANDIDATES_AT_ONCE // depth, 1)
        starts = range(0, max(size, 1), step)
        with progress("Re-ranking", len(starts)) as advance:
            for start in starts:
                some = batch._replace(rows=batch.rows[start : start + step])
                longer = self._best(some, candidates.block(start, start + step), boost, depth)
                parts.append(self.reranking(reranker, longer, some, boost, n))
                advance()
        return Lists(*map(np.concatenate, zip(*parts, strict=True)))


def _rarest_first(lists: Lists) -> Lists:
    """So that a rule drops the items that other lists show as well."""
    showings = np.bincount(lists.item.ravel() + 1)
    order = np.argsort(showings[lists.item + 1], axis=1, kind="stable")
    return Lists._make(np.take_along_axis(column, order, 1) for column in lists)
