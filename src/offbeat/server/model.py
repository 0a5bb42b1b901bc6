"""One loaded model: the library's answers, for histories that go on in the store."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from copy import copy
from datetime import datetime
from functools import cached_property
from typing import Any

import polars as pl

from offbeat.dance.recurring import Grouper
from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN
from offbeat.data.interactions import SECOND
from offbeat.data.joins import refreshed
from offbeat.errors import InputError
from offbeat.live.export import HELD
from offbeat.live.merge import Merger
from offbeat.live.products.overlay import catalog_of
from offbeat.live.store import Entry, is_deleted
from offbeat.query import results
from offbeat.query.history import Event, encode_history
from offbeat.query.query import Query
from offbeat.query.shelves import grouper_of, shelves_for
from offbeat.recommender import Recommender
from offbeat.server import browsing, messages
from offbeat.server.shelves import Shelf, ShelvesRequest, ShelvesResponse
from offbeat.stored.fresh_items import widened_detector


class ServedModel:
    """Immutable, so a request sees one model and the live events that this very model lacks."""

    #: The same fit without new products, once it has its detector. That is learned in the
    #: background, and is kept when only the products change.
    with_detector: Future[Recommender]

    def __init__(self, recommender: Recommender, store: str, written: datetime) -> None:
        self.recommender, self.written = recommender, written
        #: The last position in the store that the model was fitted on.
        self.position: int = recommender.metadata.get(HELD, {}).get(store, 0)
        histories, self._types = recommender.fitted.histories, recommender.fitted.types
        self._merge = Merger(recommender.users, recommender.items, self._types, histories)
        self._timed = len(histories.time) > 0
        self._store, self._titles = store, _titles_by_item(recommender)

    def with_products(self, recommender: Recommender) -> ServedModel:
        """The same fit, with changed or further products."""
        if recommender.items is not self.recommender.items:
            model = ServedModel(recommender, self._store, self.written)
            model.with_detector = self.with_detector
            return model
        model = copy(self)
        model.recommender = recommender
        vars(model).pop("_searchable", None)
        if not _titles(recommender).equals(_titles(self.recommender)):
            model._titles = _titles_by_item(recommender)
        return model

    @cached_property
    def _searchable(self) -> pl.DataFrame:
        return browsing.searchable(self.recommender)

    def find_items(self, request: messages.Search) -> list[messages.Item]:
        return browsing.find_items(self._searchable, request)

    def warm_up(self) -> None:
        """Pay for lazy tables and compilation now, and not in a request."""
        recommender, item = self.recommender, self.recommender.items.values[0]
        for user in recommender.users.labels.head(1):
            recommender.recommend(user)
            recommender.recommend(user, [item])
        recommender.recommend(history=[item])
        recommender.recommend(history=[item, Event(item, quantity=-1)])

    def recommend(
        self, request: messages.HistoryRequest, live: Sequence[Entry], options: dict[str, Any]
    ) -> messages.RecommendResponse:
        found = self.recommender.recommend(*self._user_and_history(request, live), **options)
        if live:
            found.unknown_user = live[-1].item is None
        return self._answer(found)

    def similar(self, request: messages.SimilarRequest) -> messages.RecommendResponse:
        options = messages.query_options(request)
        return self._answer(self.recommender.similar(request.item, **options))

    def together(
        self, request: messages.TogetherRequest, live: Sequence[Entry]
    ) -> messages.RecommendResponse:
        anybody = request.user is None and request.history is None
        user, history = (None, None) if anybody else self._user_and_history(request, live)
        options = messages.query_options(request)
        found = self.recommender.together(request.items, user=user, history=history, **options)
        if live:
            found.unknown_user = live[-1].item is None
        return self._answer(found)

    def audience(self, request: messages.AudienceRequest) -> pl.DataFrame:
        """Everybody, in order, as the store may rule out any number."""
        everybody = max(len(self.recommender.users), 1)
        return self.recommender.audience(request.item, everybody, repeats=request.repeats)

    def prospects(
        self,
        request: messages.AudienceRequest,
        ranked: pl.DataFrame,
        live: Mapping[str, Sequence[Entry]],
    ) -> list[messages.Prospect]:
        """Those who were not deleted, and whose lists could still hold the item."""
        items, kept = self.recommender.items, []
        code = items.code(request.item)
        only: dict[str, Any] = {"allow": [request.item], "repeats": request.repeats}
        for user, score in zip(map(str, ranked["user"]), ranked["score"], strict=True):
            if is_deleted(live[user]):
                continue
            touched = any(items.code(entry.item) == code for entry in live[user])
            if not touched or self.recommender.recommend(
                *self._continued(user, live[user]), **only
            ):
                kept.append(messages.Prospect(user, score))
        return kept

    def shelves(self, request: ShelvesRequest, live: Sequence[Entry]) -> ShelvesResponse:
        request.check_size()
        query, asked = (
            Query(**messages.query_options(request)),
            self._user_and_history(request, live),
        )
        found = shelves_for(
            self.recommender._ready(),
            self._grouper,
            *asked,
            request.shelves,
            query,
            request.time_zone,
        )
        shelves = [
            Shelf(each.title, each.current, each.share, each.when, self._answer(each).items)
            for each in found
        ]
        unknown_user = live[-1].item is None if live else found.unknown_user
        return ShelvesResponse(shelves, unknown_user, list(map(str, found.unknown_items)))

    @cached_property
    def _detecting(self) -> Recommender:
        """The model with the detector of `with_detector`, which then knows the new products too."""
        learned, served = self.with_detector.result(), self.recommender
        if served.fitted.dance or not (more := len(served.items) - len(learned.items)):
            return served if served.fitted.dance else learned
        catalog = catalog_of(learned.items, learned.catalog).aligned(served.items)
        if now := served.catalog:
            same = {
                name: kind for name, kind in now.kinds.items() if catalog.kinds.get(name) == kind
            }
            catalog = refreshed(catalog, Catalog(now.ids, now.attributes[list(same)], same))
        detecting = copy(served)
        detecting._detector = widened_detector(learned.detector(), catalog, more)
        return detecting

    @cached_property
    def _grouper(self) -> Grouper:
        return grouper_of(self.recommender.fitted, self._detecting.detector())

    def predict(
        self, pairs: list[messages.Pair], live: Mapping[str, Sequence[Entry]]
    ) -> messages.PredictResponse:
        asked = [(str(pair.user), str(pair.item)) for pair in pairs]
        items_of = defaultdict(list)
        found: dict[tuple[str, str], tuple[float, str]] = {}
        for user, item in asked:
            items_of[user].append(item)
        for user, items in items_of.items():
            predicted = self.recommender.predict_items(items, *self._continued(user, live[user]))
            found |= {(user, item): each for item, each in zip(items, predicted, strict=True)}
        return messages.PredictResponse(
            [messages.Prediction(*pair, *found[pair]) for pair in asked]
        )

    def contexts(
        self, request: messages.ContextsRequest, live: Sequence[Entry]
    ) -> messages.ContextsResponse:
        asked = self._user_and_history(request, live)
        events, start, description = self._detecting.contexts(*asked)
        rows = (
            events.tail(request.n).select("position", "item", "diversity", "score", "change").rows()
        )
        steps = [
            messages.Step(position, str(item), self._titles.get(item), *curve)
            for position, item, *curve in rows
        ]
        changes = [step.position for step in steps if step.change]
        return messages.ContextsResponse(steps, changes, start, description)

    def history(self, request: messages.ContextsRequest, live: Sequence[Entry]) -> messages.History:
        user, events = self._user_and_history(request, live)
        code = UNKNOWN if user is None else self.recommender.users.code(user)
        history = encode_history(events or [], self.recommender.fitted, code)[0]
        return browsing.latest_events(self.recommender, history, request.n)

    def _user_and_history(
        self, request: messages.HistoryRequest, live: Sequence[Entry]
    ) -> tuple[Any, list[Any] | None]:
        """The `user` and `history` to hand to the library."""
        history: list[Any] | None = request.history
        if history is None and request.user is None:
            raise InputError("give a `user` or a `history`, or a guest's `session`")
        if history and messages.HistoryEvent in map(type, history):
            history = [
                Event(each.item, each.rating, each.time, each.type, each.quantity)
                if isinstance(each, messages.HistoryEvent)
                else each
                for each in history
            ]
        if not live:
            return request.user, history
        user, events = self._continued(str(request.user), live)
        return user, events + (history or [])

    def _continued(self, user: str, live: Sequence[Entry]) -> tuple[str | None, list[Any]]:
        """The user, unless a deletion masks the fitted history, and the events that follow it."""
        deleted, events = self._merge(user, live)
        # As in the next fit: if the log has no times, only the order of the events remains.
        return None if deleted else user, [
            (item, rating, time / SECOND if self._timed else None, kind, quantity)
            for _, item, rating, time, kind, quantity, _ in events
            if self._types.knows(kind)  # an earlier model may have had words that this one lacks
        ]

    def _answer(self, found: results.Recommendations) -> messages.RecommendResponse:
        columns = map(str, found.items), found.scores, found.sources
        items = list(
            map(messages.Recommendation, *columns, map(self._titles.get, found.items), strict=False)
        )
        for entry, reason in zip(items, found.reasons or (), strict=False):
            entry.reason, entry.lifted = reason.text, reason.lifted
            entry.because = [
                messages.ScoreShare(cause, None if item is None else str(item), share)
                for cause, item, share in reason.because
            ]
        unknown = list(map(str, found.unknown_items))
        return messages.RecommendResponse(items, found.unknown_user, unknown, found.context)


def _titles(recommender: Recommender) -> pl.Series:
    titles = recommender.catalog.titles if recommender.catalog else None
    return pl.Series() if titles is None else titles


def _titles_by_item(recommender: Recommender) -> dict[Any, str | None]:
    return dict(zip(recommender.items.values, _titles(recommender).to_list(), strict=False))
