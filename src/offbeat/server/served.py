"""One loaded model: the library's answers, for histories that go on in the store."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from typing import Any

import polars as pl

from offbeat.data.ids import UNKNOWN
from offbeat.data.interactions import SECOND
from offbeat.errors import InputError
from offbeat.live.export import HELD
from offbeat.live.store import Entry, is_deleted
from offbeat.query import results
from offbeat.query.history import Event
from offbeat.recommender import Recommender
from offbeat.server import browsing, messages

_TIME = itemgetter(3)


class Served:
    """Immutable, so a request sees one model and the live events that this very model lacks."""

    def __init__(self, recommender: Recommender, store: str, written: datetime) -> None:
        self.recommender, self.written = recommender, written
        #: The last position in the store that the model was fitted on.
        self.position: int = recommender.metadata.get(HELD, {}).get(store, 0)
        times = recommender.fitted.histories.time
        self._timed, self._latest = len(times) > 0, int(times.max(initial=0))
        items, catalog = recommender.items, recommender.catalog
        titles = catalog.titles if catalog else None
        self._titles = {} if titles is None else dict(zip(items.values, titles, strict=True))

    @cached_property
    def _searchable(self) -> pl.DataFrame:
        return browsing.searchable(self.recommender)

    def find_items(self, search: str, n: int) -> list[messages.Item]:
        return browsing.find_items(self._searchable, search, n)

    def warm_up(self) -> None:
        """Pay for lazy tables and compilation now, and not in a request."""
        recommender, item = self.recommender, self.recommender.items.values[0]
        for user in recommender.users.labels.head(1):
            recommender.recommend(user)
            recommender.recommend(user, [item])
        recommender.recommend(history=[item])

    def recommend(
        self, query: messages.RecommendRequest, live: Sequence[Entry]
    ) -> messages.Recommendations:
        found = self.recommender.recommend(
            *self._asker(query, live),
            query.n,
            where=query.where,
            allow=query.allow,
            deny=query.deny,
            repeats=query.repeats,
            adventure=query.adventure,
            explain=query.explain,
        )
        if live:
            found.unknown_user = live[-1][1] is None
        return self._answer(found)

    def similar(self, query: messages.SimilarRequest) -> messages.Recommendations:
        found = self.recommender.similar(
            query.item, query.n, where=query.where, allow=query.allow, deny=query.deny
        )
        return self._answer(found)

    def predict(
        self, pairs: list[messages.Pair], live: Mapping[str, Sequence[Entry]]
    ) -> messages.Predictions:
        asked = [(str(pair.user), str(pair.item)) for pair in pairs]
        items_of = defaultdict(list)
        found: dict[tuple[str, str], tuple[float, str]] = {}
        for user, item in asked:
            items_of[user].append(item)
        for user, items in items_of.items():
            predicted = self.recommender.predict_items(items, *self._continued(user, live[user]))
            found |= {(user, item): each for item, each in zip(items, predicted, strict=True)}
        return messages.Predictions([messages.Prediction(*pair, *found[pair]) for pair in asked])

    def contexts(self, query: messages.ContextsRequest, live: Sequence[Entry]) -> messages.Contexts:
        events, start, description = self.recommender.contexts(*self._asker(query, live))
        rows = (
            events.tail(query.n).select("position", "item", "diversity", "score", "change").rows()
        )
        steps = [
            messages.Step(position, str(item), self._titles.get(item), *curve)
            for position, item, *curve in rows
        ]
        changes = [step.position for step in steps if step.change]
        return messages.Contexts(steps, changes, start, description)

    def _asker(self, asker: messages.Asker, live: Sequence[Entry]) -> tuple[Any, list[Any] | None]:
        """The `user` and `history` to hand to the library."""
        history: list[Any] | None = asker.history
        if history is None and asker.user is None:
            raise InputError("give a `user` or a `history`")
        if history and messages.HistoryEvent in map(type, history):
            history = [
                Event(each.item, each.rating, each.time)
                if isinstance(each, messages.HistoryEvent)
                else each
                for each in history
            ]
        if not live:
            return asker.user, history
        user, events = self._continued(str(asker.user), live)
        return user, events + (history or [])

    def _continued(self, user: str, live: Sequence[Entry]) -> tuple[str | None, list[Any]]:
        """The user, unless a deletion masks the fitted history, and the events that follow it."""
        deleted = is_deleted(live)
        live = sorted(live[deleted:], key=_TIME)
        fitted = self._fitted_since(user, live[0][3]) if live and not deleted else ()
        low, high = self.recommender.fitted.scale
        # As in the next fit: ratings keep to the scale and, without times, only the order remains.
        return None if deleted else user, [
            (
                item,
                None if rating is None else min(max(rating, low), high),
                time / SECOND if self._timed else None,
            )
            for _, item, rating, time in live
            if (item, time) not in fitted
        ]

    def _fitted_since(self, user: str, start: int) -> Container[tuple[str | None, int]]:
        """A user's fitted items and times from `start` on. A model may hold events past its
        position in the store, if they reached its log some other way."""
        recommender = self.recommender
        if not self._timed or start > self._latest:
            return ()
        if (code := recommender.users.code(user)) == UNKNOWN:
            return ()
        _, item, _, time = recommender.fitted.histories.block(code, code + 1)
        ids = recommender.items.decode(item[time >= start])
        return set(zip(map(str, ids), time[time >= start].tolist(), strict=True))

    def _answer(self, found: results.Recommendations) -> messages.Recommendations:
        columns = map(str, found.items), found.scores, found.sources
        items = list(map(messages.Recommendation, *columns, map(self._titles.get, found.items)))
        for entry, reason in zip(items, found.reasons or (), strict=False):
            entry.reason, entry.lifted = reason.text, reason.lifted
            entry.because = [
                messages.Contribution(cause, None if item is None else str(item), share)
                for cause, item, share in reason.because
            ]
        unknown = list(map(str, found.unknown_items))
        return messages.Recommendations(items, found.unknown_user, unknown, found.context)
