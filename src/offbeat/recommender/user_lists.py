"""The methods of a `Recommender` that give lists for users and histories."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import UNKNOWN, Id, id_series, some_of
from offbeat.errors import InputError
from offbeat.kernels.types import Codes
from offbeat.parallel import before_polars
from offbeat.query.attributes import Attributes, attribute_columns, with_attributes
from offbeat.query.explanation import explain
from offbeat.query.history import History, encode_history
from offbeat.query.lists import Lists
from offbeat.query.query import OPTIONS, Query, id_list, takes_options
from offbeat.query.results import Recommendations, lists_frame
from offbeat.recommender.fitted_state import FittedState, require_users, user_code

logger = logging.getLogger("offbeat")


class UserLists(FittedState):
    @takes_options(*OPTIONS)
    def recommend(
        self,
        user: Id | None = None,
        history: History | None = None,
        n: int | None = None,
        **options: Any,
    ) -> Recommendations:
        """One list: for a user of the log, for any history, or for a user with further events.

        Args:
            user: An id. A user whom the log lacks has an empty history.
            history: Oldest first: ids, `Event`s, a mapping of id to rating, or a table.
            {options}

        Returns:
            The list, with `items`, `scores` and `sources`; when explained, `reasons` too.

        Example:
            >>> music = offbeat.load("demo/music.offbeat")
            >>> len(music.recommend(history=["t17", "t18"], n=3, where="stock > 0").items)
            3
        """
        pipeline, query = self._ready(), Query.of(n, options)
        fitted, users = pipeline.fitted, None if user is None else [user]
        code = user_code(fitted, user)
        unknown: list[Id] = []
        if history is not None:
            events, unknown = encode_history(history, fitted, code)
            batch = pipeline.batch(events, users)
        elif user is not None:
            require_users(fitted)
            batch = pipeline.batch_of_users(np.array([code], np.int32), users)
        else:
            raise InputError("give a user or a history; recommend_all() lists every user")
        lists = pipeline.lists(batch, query)
        result = Recommendations(lists, fitted.items, fitted.catalog)
        result.unknown_items, result.unknown_user = unknown, user is not None and code == UNKNOWN
        if query.explain:
            (why,) = explain(pipeline, batch, query, lists)
            result.reasons, result.context = why.reasons(), why.contexts[0]
        return result

    @takes_options(*OPTIONS)
    def recommend_all(
        self,
        n: int | None = None,
        *,
        users: Iterable[Id] | None = None,
        attributes: Attributes = False,
        **options: Any,
    ) -> pl.DataFrame:
        """A list for each of many users.

        Args:
            users: Their ids; by default, all of the log's.
            attributes: The items' columns to add, such as `["title", "price"]`; True for all.
            {options}

        Returns:
            The columns user, item, rank, score and source; when explained, also reason, because
            and lifted.

        Example:
            >>> music = offbeat.load("demo/music.offbeat")
            >>> last_week = music.recommend_all(5)
            >>> music.recommend_all(5, users=[1, 2], deny=last_week).shape
            (10, 5)
        """
        pipeline, query = self._ready(), Query.of(n, options)
        fitted = pipeline.fitted
        require_users(fitted)
        columns = attribute_columns(fitted.catalog, attributes)
        if query.explain:
            before_polars("explaining many lists")
        if users is None:
            labels, rows = fitted.users.labels, np.arange(len(fitted.users), dtype=np.int32)
            batch = pipeline.batch_of_users(rows, labels)
        else:
            labels = id_series("user", id_list("users", users))
            rows = fitted.users.codes(labels.to_list())
            if len(unknown := labels.filter(rows == UNKNOWN)):
                logger.warning(f"Unknown users get best-sellers: {some_of(unknown.to_list())}.")
            batch = pipeline.batch(fitted.histories.take(rows), labels)
            batch = batch._replace(rows=np.where(rows == UNKNOWN, rows, batch.rows))
        lists = pipeline.lists(batch, query)
        frame = lists_frame(lists, labels, fitted.items)
        if query.explain:
            frame = frame.hstack(
                pl.concat(why.frame() for why in explain(pipeline, batch, query, lists))
            )
        return with_attributes(frame, fitted.catalog, columns)

    def rank(self, users: Codes, n: int | None = None, **options: Any) -> Lists:
        """`recommend_all` without ids, for evaluations.

        Args:
            users: Positions in `self.users`; -1 is an unknown user.
            n, options: As in `recommend_all`.

        Returns:
            Arrays of users × n. `item` holds positions in `self.items`, or -1 past a list's end.

        Example:
            >>> offbeat.load("demo/music.offbeat").rank([0, 1], 3).item.shape
            (2, 3)
        """
        pipeline = self._ready()
        batch = pipeline.batch_of_users(np.array(users, np.int32))
        return pipeline.lists(batch, Query.of(n, options))
