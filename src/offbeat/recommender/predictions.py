"""The methods of a `Recommender` that predict ratings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import UNKNOWN, Id
from offbeat.query import ratings
from offbeat.query.history import History, encode_history
from offbeat.recommender.fitted_state import FittedState, require_users
lazy from offbeat.io.lists import read_pairs


class Predictions(FittedState):
    def predict(self, pairs: Any) -> pl.DataFrame:
        """The rating expected for each pair of a user and an item.

        Args:
            pairs: A table or a file with the columns user and item.

        Returns:
            The columns user, item, prediction and source.

        Example:
            >>> offbeat.load("demo/music.offbeat").predict({"user": [1], "item": ["t17"]}).columns
            ['user', 'item', 'prediction', 'source']
        """
        require_users(self.fitted)
        table = read_pairs(pairs)
        user, item = self.users.encode(table["user"]), self.items.encode(table["item"])
        rating, source = ratings.predict(self.fitted, self._ready().profiles(), user, item)
        sources = pl.Series(ratings.PREDICTION_SOURCES).gather(source)
        return table.with_columns(prediction=pl.Series(rating), source=sources)

    def predict_items(
        self, items: Iterable[Id], user: Id | None = None, history: History = ()
    ) -> list[tuple[float, str]]:
        """The ratings expected of one user, one history, or a user with further events.

        Args:
            items: The ids of the items to rate.
            user, history: As in `recommend`.

        Returns:
            For each item, the rating and its source.

        Example:
            >>> offbeat.load("demo/music.offbeat").predict_items(["new"], history={"t17": 4})
            [(4.0, 'user_mean')]
        """
        code = UNKNOWN if user is None else self.users.code(user)
        events = encode_history(history, self.fitted, code)[0]
        item, profiles = self.items.codes(items), self._ready().batch(events).profiles
        row = np.full(len(item), 0 if len(events.item) else UNKNOWN, np.int32)
        rating, source = ratings.predict(self.fitted, profiles, row, item)
        sources = (ratings.PREDICTION_SOURCES[at] for at in source)
        return list(zip(rating.tolist(), sources, strict=True))
