"""The methods of a `Recommender` that start from items."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.histories import Histories
from offbeat.data.ids import UNKNOWN, Id
from offbeat.errors import InputError
from offbeat.query.history import History, encode_history
from offbeat.query.query import (
    BASKET_OPTIONS,
    FILTER_OPTIONS,
    Query,
    check_length,
    id_list,
    takes_options,
)
from offbeat.query.results import Recommendations
from offbeat.recommender.fitted_state import FittedState, require_users, user_code
from offbeat.stored.fitted import Fitted
lazy from offbeat.query.audience import audience
lazy from offbeat.query.together import together


class ProductQueries(FittedState):
    @takes_options(*FILTER_OPTIONS)
    def similar(self, item: Id, n: int | None = None, **options: Any) -> Recommendations:
        """Alternatives to one item: those used in the same contexts, and described alike.

        Args:
            item: Its id.
            {options}

        Returns:
            One list, filled up with best-sellers if too few items are like it.

        Example:
            >>> "t17" in offbeat.load("demo/music.offbeat").similar("t17", n=5).items
            False
        """
        pipeline, fitted = self._ready(), self.fitted
        query, code = Query.of(n, options, FILTER_OPTIONS), _known_item(fitted, item)
        alone = np.array([code], np.int32)
        batch = pipeline.batch(Histories(np.array([0, 1]), alone))
        lists = pipeline.list_by(pipeline.related.alternatives(code), batch, query, alone)
        return Recommendations(lists, fitted.items, fitted.catalog)

    @takes_options(*BASKET_OPTIONS)
    def together(
        self,
        items: Id | Iterable[Id],
        n: int | None = None,
        *,
        user: Id | None = None,
        history: History | None = None,
        **options: Any,
    ) -> Recommendations:
        """What goes in the same basket as some items, and never those themselves.

        Args:
            items: The ids in the basket. Unknown ones are left out, and named in the result.
            user, history: As in `recommend`: a customer, whose taste reorders what goes with it.
            {options}

        Returns:
            One list, filled up with best-sellers if too few items go with the basket.

        Example:
            >>> len(offbeat.load("demo/music.offbeat").together(["t17", "t18"], 5, user=1))
            5
        """
        pipeline, fitted, query = self._ready(), self.fitted, Query.of(n, options, BASKET_OPTIONS)
        if not (ids := id_list("items", [items] if isinstance(items, str | Integral) else items)):
            raise InputError("give at least one item; `recommend` needs no basket")
        code = user_code(fitted, user)
        events, unknown = encode_history(
            () if history is None else history, fitted, code, followed_by=ids
        )
        basket = np.unique(fitted.items.codes(ids))
        customer = pipeline.batch(events, None if user is None else [user])
        lists = together(pipeline, basket[basket != UNKNOWN], customer, query)
        result = Recommendations(lists, fitted.items, fitted.catalog)
        result.unknown_items, result.unknown_user = unknown, user is not None and code == UNKNOWN
        return result

    def audience(self, item: Id, n: int = 100, *, repeats: bool | None = None) -> pl.DataFrame:
        """The users most likely to want an item, a new one too.

        Args:
            item: Its id.
            n: How many users, at most.
            repeats: Whether those who have it count; by default as fitted.

        Returns:
            The columns user, rank and score.

        Example:
            >>> offbeat.load("demo/music.offbeat").audience("t17", n=50).shape
            (50, 3)
        """
        fitted, query = self.fitted, Query(repeats=repeats)
        require_users(fitted)
        check_length(n, limited=False)
        repeats = fitted.goal.repeats if query.repeats is None else bool(query.repeats)
        users, score = audience(self._ready(), _known_item(fitted, item), n, repeats)
        rank = np.arange(1, len(users) + 1, dtype=np.int32)
        return pl.DataFrame(
            {"user": fitted.users.labels.gather(users), "rank": rank, "score": score}
        )


def _known_item(fitted: Fitted, item: Id) -> int:
    if (code := fitted.items.code(item)) == UNKNOWN:
        raise InputError(f"the model has no item {item!r}")
    return code
