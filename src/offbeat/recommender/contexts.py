"""The methods of a `Recommender` that go by the contexts in a history."""

from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import Id
from offbeat.parallel import before_polars
from offbeat.query.history import History, encode_history
from offbeat.query.query import OPTIONS, Query, takes_options
from offbeat.query.results import Contexts
from offbeat.recommender.fitted_state import FittedState, require_users, user_code
lazy from offbeat.dance import Dance
lazy from offbeat.dance.recurring import Grouper, recurring_frame
lazy from offbeat.fit.detector import learn_detector
lazy from offbeat.query.shelves import Shelves, grouper_of, recurring_in, shelves_for


class ContextQueries(FittedState):
    _detector: Dance | None = None
    _grouper: Grouper | None = None

    def detector(self) -> Dance:
        """The detector behind `contexts`.

        Learning one costs several plain fits, so `fit` does that only for settings that follow
        contexts. Otherwise the first call here learns it from the stored histories.

        Returns:
            A fitted `Dance`.

        Example:
            >>> offbeat.load("demo/music.offbeat").detector().detector
            'learned'
        """
        if self._detector is None:
            before_polars("learning a detector")
            self._detector = self.fitted.dance or learn_detector(self.fitted)
        return self._detector

    def contexts(self, user: Id | None = None, history: History | None = None) -> Contexts:
        """The changes of context in one history, as confirmed so far by `detector()`.

        Args:
            user, history: As in `recommend`.

        Returns:
            The `events` with their diversity and changes, and the `start` and `description` of
            the current context.

        Example:
            >>> offbeat.load("demo/music.offbeat").contexts(1).events.columns
            ['position', 'item', 'diversity', 'score', 'change']
        """
        before_polars("`contexts`")
        if history is None and user is not None:
            require_users(self.fitted)
        code = user_code(self.fitted, user)
        given = [] if history is None else history
        events = encode_history(given, self.fitted, code)[0].in_time_order()
        skipped = events.skipped(self.fitted.types)
        curves = self.detector().curves(events.offsets, events.item, events.time, skipped)
        start = int(np.flatnonzero(curves.change).max(initial=0))
        frame = pl.DataFrame({"item": self.items.decode(events.item), **curves._asdict()})
        frame = frame.fill_nan(None).with_row_index("position")
        skipped = None if skipped is None else skipped[start:]
        return Contexts(frame, start, self.detector().describe(events.item[start:], skipped))

    def recurring(
        self, user: Id | None = None, history: History | None = None, *, time_zone: str = "UTC"
    ) -> pl.DataFrame:
        """The contexts that come back in one history, among the items that it likes.

        Args:
            user, history: As in `recommend`.
            time_zone: In which days and hours are told, as in `Europe/Paris`.

        Returns:
            A row for each, the largest first, as `offbeat.recurring` gives them.

        Example:
            >>> offbeat.load("demo/music.offbeat").recurring(1).columns
            ['recurring', 'name', 'share', 'when', 'contexts', 'events']
        """
        found = recurring_in(self.fitted, self._grouping(), user, history, time_zone)
        return recurring_frame([found])

    @takes_options(*OPTIONS)
    def shelves(
        self,
        user: Id | None = None,
        history: History | None = None,
        shelves: int = 3,
        n: int | None = None,
        *,
        time_zone: str = "UTC",
        **options: Any,
    ) -> Shelves:
        """A titled list for each of a user's recurring contexts, with no item twice.

        Args:
            user, history, time_zone: As in `recurring`.
            shelves: How many. The current context's is first, and general ones fill up.
            {options}

        Returns:
            A list of them, with `to_polars()`. Each is like a result of `recommend`, and has a
            `title`, a `share` of the history, `when` it happens and whether it is `current`.

        Example:
            >>> rows = offbeat.load("demo/music.offbeat").shelves(1, where="stock > 0")
            >>> [(shelf.current, len(shelf.items)) for shelf in rows]
            [(True, 10), (False, 10), (False, 10)]
        """
        query, grouper = Query.of(n, options), self._grouping()
        return shelves_for(self._ready(), grouper, user, history, shelves, query, time_zone)

    def _grouping(self) -> Grouper:
        before_polars("grouping contexts")
        self._grouper = self._grouper or grouper_of(self.fitted, self.detector())
        return self._grouper
