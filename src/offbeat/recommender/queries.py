"""From a query's options to lists."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from offbeat.arrays import Codes, Flags
from offbeat.data.histories import Profiles
from offbeat.data.ids import Id
from offbeat.errors import InputError, LimitError
from offbeat.limits import MAX_LIST_LENGTH
from offbeat.recommender.fitted import Fitted
from offbeat.recommender.ranking import Lists, Selection


class Query(NamedTuple):
    """The options of `Recommender.recommend` that shape a list."""

    n: int
    where: str | None = None
    allow: list[Id] | None = None
    deny: list[Id] | None = None
    repeats: bool = False
    adventure: float | None = None


def listed(name: str, ids: Any) -> list[Id] | None:
    """An option's ids as a list. A bare string would be read letter by letter, so it is refused."""
    if ids is None:
        return None
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InputError(f"{name} must be a list of ids, as in [{ids!r}]")
    return list(ids)


class Answerer:
    """Answers queries from one `Fitted`, remembering the filters that it was last asked for."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self._passing = lru_cache(32)(self._find_passing)
        self._usual_selection = lru_cache(16)(self._select)

    def lists(self, profiles: Profiles, rows: Codes, query: Query) -> Lists:
        """The lists of `profiles[rows]`; a negative row is an empty profile."""
        repeat_weight = self.fitted.weighting.for_repeats(query.repeats)
        return self.fitted.ranker.rank(
            profiles, rows, query.n, self.selection(query), repeat_weight
        )

    def selection(self, query: Query) -> Selection:
        """The query's boosts and filters, once its options have been checked."""
        n, adventure = query.n, query.adventure
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"n must be a whole number of at least 1, not {n!r}")
        if n > MAX_LIST_LENGTH:
            raise LimitError(f"n is {n:,}; the limit is {MAX_LIST_LENGTH:,}")
        if adventure is not None and not (
            isinstance(adventure, int | float | np.number) and 0 <= adventure <= 1
        ):
            raise InputError(f"adventure must be a number from 0 to 1, not {adventure!r}")
        if query.allow is None and query.deny is None:
            return self._usual_selection(adventure, query.where)
        return self._select(adventure, query.where, query.allow, query.deny)

    def _select(
        self, adventure: float | None, where: str | None, allow: Any = None, deny: Any = None
    ) -> Selection:
        allowed = None if where is None else self._passing(where)
        if allow is not None:
            allowed = self._flags(allow) & (True if allowed is None else allowed)
        if deny is not None:
            allowed = ~self._flags(deny) & (True if allowed is None else allowed)
        return self.fitted.ranker.selection(None, allowed)

    def _flags(self, ids: list[Id]) -> Flags:
        flags = np.zeros(len(self.fitted.items) + 1, np.bool_)  # unknown ids land in the spare slot
        flags[self.fitted.items.codes(ids)] = True
        return flags[:-1]

    def _find_passing(self, where: str) -> Flags:
        from offbeat.recommender.where import passing

        if self.fitted.catalog is None:
            raise InputError("`where` needs item attributes; give an items file, here or to `fit`")
        return passing(self.fitted.catalog, where)
