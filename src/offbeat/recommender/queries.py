"""From a query's options to lists."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from offbeat.arrays import Codes, Doubles, Flags, Floats
from offbeat.data.histories import Histories, Profiles
from offbeat.data.ids import Id
from offbeat.diversity.base import Basis, Reranker
from offbeat.diversity.boosts import lift_at
from offbeat.diversity.within_list import MMR
from offbeat.errors import InputError, LimitError, SettingsError
from offbeat.limits import MAX_LIST_LENGTH
from offbeat.parallel import before_polars, progress, run_blocks
from offbeat.recommender.fitted import Fitted
from offbeat.recommender.ranking import Lists, Selection
from offbeat.similarity import Similarity

_WHOLE = (int, np.integer)
_NUMBER = (int, float, np.number)
_CANDIDATES_AT_ONCE = 5_000_000
# After a change of context, the extra diversity halves every so many events.
_SETTLING_EVENTS = 3


class Query(NamedTuple):
    """The options of `Recommender.recommend` that shape a list."""

    n: int
    where: str | None = None
    allow: list[Id] | None = None
    deny: list[Id] | None = None
    repeats: bool = False
    adventure: float | None = None
    rerank: Reranker | None = None


class Askers(NamedTuple):
    """Whom lists are for: some `rows` of histories and of their profiles. -1 has no history."""

    histories: Histories
    profiles: Profiles
    rows: Codes

    @classmethod
    def only(cls, fitted: Fitted, users: Codes) -> "Askers":
        """Some of the log's users, without the cost of weighing the others' histories."""
        histories, rows = fitted.histories.take(users), np.arange(len(users), dtype=np.int32)
        return cls(histories, fitted.weigh(histories), np.where(users < 0, users, rows))


def listed(name: str, ids: Any) -> list[Id] | None:
    """An option's ids as a list. A string, a table or a mask iterates too, but not over ids."""
    if ids is None:
        return None
    if hasattr(ids, "columns"):
        raise InputError(f"{name} must be a list of ids; give one column of the table")
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InputError(f"{name} must be a list of ids, as in [{ids!r}]")
    values = list(ids)
    if values and isinstance(values[0], bool | np.bool_):
        raise InputError(f"{name} must be a list of ids, not of true and false")
    return values


def check_length(n: Any) -> None:
    if not isinstance(n, _WHOLE) or n < 1:
        raise InputError(f"n must be a whole number of at least 1, not {n!r}")
    if n > MAX_LIST_LENGTH:
        raise LimitError(f"n is {n:,}; the limit is {MAX_LIST_LENGTH:,}")


def check_reranker(reranker: Any) -> None:
    if not isinstance(reranker, Reranker):
        raise SettingsError(f"rerank must be a re-ranker such as offbeat.MMR(), not {reranker!r}")


class Answerer:
    """Answers queries from one `Fitted`, remembering the filters that it was last asked for."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self._similarity = lru_cache(2)(self._find_similarity)
        self._passing = lru_cache(32)(self._find_passing)
        self._usual_selection = lru_cache(16)(self._select)

    def __reduce__(self) -> tuple[Any, ...]:
        return Answerer, (self.fitted,)

    def lists(self, askers: Askers, query: Query) -> Lists:
        fitted, selection = self.fitted, self.selection(query)
        if query.rerank is None and not fitted.weighting.change_diversity:
            repeat_weight = fitted.weighting.for_repeats(query.repeats)
            return fitted.ranker.rank(
                askers.profiles, askers.rows, query.n, selection, repeat_weight
            )
        reranker = query.rerank or MMR(
            diversity=0, on="attributes" if fitted.has_attributes else "usage"
        )
        check_reranker(reranker)
        depth = reranker.depth(query.n, len(askers.rows), len(fitted.items))
        batches = 1 if reranker.joint else 1 + len(askers.rows) * depth // _CANDIDATES_AT_ONCE
        parts = []
        with progress("Re-ranking", batches) as advance:
            for rows in np.array_split(askers.rows, batches):
                batch = askers._replace(rows=rows)
                parts.append(self._reranked(batch, query, selection, reranker, depth))
                advance()
        return Lists(*map(np.concatenate, zip(*parts, strict=True)))

    def selection(self, query: Query) -> Selection:
        """The query's boosts and filters, once its options have been checked."""
        check_length(query.n)
        adventure = query.adventure
        if not (adventure is None or (isinstance(adventure, _NUMBER) and 0 <= adventure <= 1)):
            raise InputError(f"adventure must be a number from 0 to 1, not {adventure!r}")
        if not (query.where is None or isinstance(query.where, str)):
            raise InputError(f"where must be text, as in 'price < 5', not {query.where!r}")
        if query.allow is None and query.deny is None:
            return self._usual_selection(adventure, query.where)
        return self._select(adventure, query.where, query.allow, query.deny)

    def _reranked(
        self, askers: Askers, query: Query, selection: Selection, reranker: Reranker, depth: int
    ) -> Lists:
        fitted = self.fitted
        repeat_weight = fitted.weighting.for_repeats(query.repeats)
        lists = fitted.ranker.rank(askers.profiles, askers.rows, depth, selection, repeat_weight)
        order, item, boosted = self._by_boosted_score(lists, selection)
        chosen = reranker.rerank(
            item,
            boosted,
            min(query.n, order.shape[1]),
            popularity=fitted.popularity,
            similarity=reranker.basis and self._similarity(reranker.basis),
            diversity=self._diversity(askers, reranker),
        )
        place = np.where(chosen < 0, order.shape[1] - 1, np.take_along_axis(order, chosen, 1))
        place = np.sort(place) if reranker.joint else place  # those keep to plain relevance
        return Lists._make(np.take_along_axis(column, place, 1) for column in lists)

    def _by_boosted_score(self, lists: Lists, selection: Selection) -> tuple[Codes, Codes, Floats]:
        """Each row's positions, items and boosted scores, best first."""
        order, item = np.empty_like(lists.item), np.empty_like(lists.item)
        boosted = np.empty_like(lists.score)

        def arrange(start: int, stop: int) -> None:
            some = Lists._make(column[start:stop] for column in lists)
            scores = self.fitted.ranker.boosted(some, selection)
            order[start:stop] = places = np.argsort(-scores, axis=1, kind="stable")
            places += scores.shape[1] * np.arange(stop - start)[:, None]
            item[start:stop], boosted[start:stop] = some.item.take(places), scores.take(places)

        run_blocks(arrange, np.arange(len(item) + 1) * item.shape[1], 2e5)
        return order, item, boosted

    def _diversity(self, askers: Askers, reranker: Reranker) -> Doubles | None:
        """Each list's diversity: highest just after a change of context."""
        if not (reranker.basis and (rise := self.fitted.weighting.change_diversity)):
            return None
        histories = askers.histories.take(askers.rows).in_time_order()
        since = histories.offsets[1:] - self.fitted.context_starts(histories)
        usual = getattr(reranker, "diversity", 0.0)
        return usual + (1 - usual) * rise * 0.5 ** (np.maximum(since - 1, 0) / _SETTLING_EVENTS)

    def _select(
        self, adventure: float | None, where: str | None, allow: Any = None, deny: Any = None
    ) -> Selection:
        fitted, lift = self.fitted, None
        if fitted.lifts is not None and fitted.tuning:
            lift = lift_at(
                fitted.lifts, fitted.tuning.chosen.adventure if adventure is None else adventure
            )
        allowed = None if where is None else self._passing(where)
        if allow is not None:
            allowed = self._flags(allow) & (True if allowed is None else allowed)
        if deny is not None:
            allowed = ~self._flags(deny) & (True if allowed is None else allowed)
        return fitted.ranker.selection(lift, allowed)

    def _flags(self, ids: list[Id]) -> Flags:
        flags = np.zeros(len(self.fitted.items) + 1, np.bool_)  # unknown ids land in the spare slot
        flags[self.fitted.items.codes(ids)] = True
        return flags[:-1]

    def _find_passing(self, where: str) -> Flags:
        from offbeat.recommender.where import passing

        if self.fitted.catalog is None:
            raise InputError("`where` needs item attributes; give an items file, here or to `fit`")
        before_polars("a new `where`")
        return passing(self.fitted.catalog, where)

    def _find_similarity(self, basis: Basis) -> Similarity:
        before_polars("a first MMR or DPP")
        return self.fitted.similarity(basis)
