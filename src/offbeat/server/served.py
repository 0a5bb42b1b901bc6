"""One loaded model: the library's answers, for histories that go on in the store."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from offbeat.data.ids import UNKNOWN
from offbeat.data.interactions import SECOND
from offbeat.errors import InputError
from offbeat.recommender import results
from offbeat.recommender.history import Event
from offbeat.recommender.recommender import Recommender
from offbeat.server import messages
from offbeat.server.nightly import HELD
from offbeat.server.store import Entry


class Served:
    """Immutable, so a request sees one model and the live events that this very model lacks."""

    def __init__(self, recommender: Recommender, store: str, written: datetime) -> None:
        self.recommender, self.written = recommender, written
        #: The last position in the store that the model was fitted on.
        self.position: int = recommender.metadata.get(HELD, {}).get(store, 0)
        self._timed = len(recommender.fitted.histories.time) > 0
        items, catalog = recommender.items, recommender.catalog
        titles = catalog.titles if catalog else None
        self._titles = {} if titles is None else dict(zip(items.values, titles, strict=True))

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
        items_of, found = defaultdict(list), {}
        for user, item in asked:
            items_of[user].append(item)
        for user, items in items_of.items():
            predicted = self.recommender.predict_items(items, *self._continued(user, live[user]))
            found |= {(user, item): each for item, each in zip(items, predicted, strict=True)}
        return messages.Predictions([messages.Prediction(*pair, *found[pair]) for pair in asked])

    def contexts(self, query: messages.ContextsRequest, live: Sequence[Entry]) -> messages.Contexts:
        events, start, description = self.recommender.contexts(*self._asker(query, live))
        steps = [
            messages.Step(
                **row | {"item": str(row["item"]), "title": self._titles.get(row["item"])}
            )
            for row in events.tail(query.n).iter_rows(named=True)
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

    def _continued(self, user: str, live: Sequence[Entry]) -> tuple[str | None, list[Event]]:
        """The user, unless a deletion masks the fitted history, and the events that follow it."""
        deleted = bool(live) and live[0][1] is None
        fitted = () if deleted else self._fitted_since(user, live)
        events = sorted(
            (
                Event(item, rating, time / SECOND)
                for _, item, rating, time in live
                if item is not None and (item, time) not in fitted
            ),
            key=lambda event: event[2],  # type: ignore[arg-type,return-value]
        )
        if not self._timed:  # as in the next fit, where only their order will remain
            events = [Event(event.item, event.rating) for event in events]
        return None if deleted else user, events

    def _fitted_since(self, user: str, live: Sequence[Entry]) -> Any:
        """Items and times that could be among `live`, if the log took them in some other way."""
        recommender = self.recommender
        if self.position or not (live and self._timed):
            return ()
        if (code := recommender.users.code(user)) == UNKNOWN:
            return ()
        offsets, item, _, time = recommender.fitted.histories
        own = slice(offsets[code], offsets[code + 1])
        late = (time[own] >= min(entry[3] for entry in live)).nonzero()[0] + own.start
        return {(str(recommender.items.values[item[at]]), int(time[at])) for at in late.tolist()}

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
