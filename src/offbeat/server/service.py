"""The state of one worker, and the handlers of its routes."""

import asyncio
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from prometheus_client import CONTENT_TYPE_LATEST

from offbeat.data.event_types import EventTypes
from offbeat.data.interactions import DAY, microseconds
from offbeat.errors import InputError
from offbeat.experiments.definition import Experiment
from offbeat.experiments.log.base import ImpressionLog
from offbeat.live.deletions import DeletionLog
from offbeat.live.events import LiveEvents, receipts
from offbeat.live.store import Entry, Store, Write, is_deleted, now
from offbeat.server import browsing, messages
from offbeat.server.experiments import Experiments
from offbeat.server.metrics import Monitor
from offbeat.server.model import ServedModel
from offbeat.server.products import Products
from offbeat.server.reloading import Reloader
from offbeat.server.shelves import ShelvesRequest, ShelvesResponse

#: A query with only these options, and no more ids than this, is answered sooner than a thread
#: could be woken.
_LIGHT_OPTIONS, _LIGHT_SIZE = {"n", "allow", "deny", "repeats", "adventure"}, 500
_SPARE_PROSPECTS = 50


class Service:
    def __init__(
        self,
        model: Path,
        store: Store,
        deletions: DeletionLog,
        items: Path | None = None,
        shared: Path | None = None,
        *,
        impressions: ImpressionLog,
        experiment: Experiment | None = None,
    ) -> None:
        def follow(file: Path, contexts: bool = False) -> Reloader:
            reloader = Reloader(file, items, store.identity(), self.products.posted, contexts)
            self.products.followers.append(reloader)
            return reloader

        self.events = LiveEvents(store, deletions)
        self.products = Products(store, self.events)
        self.reloader = follow(model, contexts=True)
        self.experiments = Experiments(
            experiment, impressions, deletions, self.events, self.reloader, follow
        )
        self.monitor = Monitor(self.reloader, shared)

    async def start(self) -> None:
        chores = [reloader.watch() for reloader in self.products.followers]
        chores += self.products.watch(), self.events.keep_purging(), *self.experiments.chores()
        self._chores = list(map(asyncio.create_task, chores))

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await self.experiments.close()
        self.events.close()

    async def health(self) -> messages.Health:
        """200 while the store takes writes."""
        await self.events.check()
        stale = next((each.problem for each in self.products.followers if each.problem), None)
        problem, written = stale or self.experiments.problem, self.reloader.model.written
        return messages.Health("stale" if stale else "ok", written, bool(stale), problem)

    async def recommend(self, request: messages.RecommendRequest) -> messages.RecommendResponse:
        """A list for a user, a history or both. Only an experiment records it."""
        options = messages.query_options(request)
        if self.experiments.running and request.experiment:
            return await self.experiments.recommend(request, options, self._list)
        return await self._list(self.reloader.model, request, options)

    async def _list(
        self, model: ServedModel, request: messages.RecommendRequest, options: dict[str, Any]
    ) -> messages.RecommendResponse:
        request, live = await self._with_live_events(request, model)
        size = len(live) + len(request.history or ()) + options.get("n", 0)
        size += len(options.get("allow", ())) + len(options.get("deny", ()))
        if size <= _LIGHT_SIZE and options.keys() <= _LIGHT_OPTIONS:
            answer = model.recommend(request, live, options)
        else:
            answer = await asyncio.to_thread(model.recommend, request, live, options)
        self.monitor.record(model, answer)
        return answer

    async def _with_live_events[Request: messages.HistoryRequest](
        self, request: Request, model: ServedModel
    ) -> tuple[Request, list[Entry]]:
        """A `session` stands for its guest, unless the request brings a user or a history."""
        if request.session is not None and request.user is None and request.history is None:
            request = replace(request, user=messages.guest(request.session), history=[])
        return request, await self.events.read(request.user, model.position)

    async def similar(self, request: messages.SimilarRequest) -> messages.RecommendResponse:
        """Alternatives to one item."""
        return await asyncio.to_thread(self.reloader.model.similar, request)

    async def together(self, request: messages.TogetherRequest) -> messages.RecommendResponse:
        """What goes in the same basket as some items."""
        model = self.reloader.model
        request, live = await self._with_live_events(request, model)
        return await asyncio.to_thread(model.together, request, live)

    async def audience(self, request: messages.AudienceRequest) -> messages.AudienceResponse:
        """The fitted users most likely to want an item, less those deleted or served since."""
        model, kept = self.reloader.model, list[messages.Prospect]()
        ranked = await asyncio.to_thread(model.audience, request)
        for some in ranked.iter_slices(request.n + _SPARE_PROSPECTS):
            live = await self.events.read_each(some["user"].cast(str).to_list(), model.position)
            kept += await asyncio.to_thread(model.prospects, request, some, live)
            if len(kept) >= request.n:
                break
        return messages.AudienceResponse(kept[: request.n])

    async def shelves(self, request: ShelvesRequest) -> ShelvesResponse:
        """A titled list for each of a user's recurring contexts, the current one first."""
        model = await self.reloader.model_with_detector()
        request, live = await self._with_live_events(request, model)
        return await asyncio.to_thread(model.shelves, request, live)

    async def predict(self, request: messages.PredictRequest) -> messages.PredictResponse:
        """The rating expected for each pair of a user and an item."""
        model, users = self.reloader.model, {str(pair.user) for pair in request.pairs}
        live = await self.events.read_each(users, model.position)
        return await asyncio.to_thread(model.predict, request.pairs, live)

    async def contexts(self, request: messages.ContextsRequest) -> messages.ContextsResponse:
        """The diversity curve of a user or a history, its changes and its current context."""
        model = await self.reloader.model_with_detector()
        request, live = await self._with_live_events(request, model)
        return await asyncio.to_thread(model.contexts, request, live)

    async def history(self, request: messages.ContextsRequest) -> messages.History:
        """The latest events that a user's lists rest on, fitted and live."""
        model = self.reloader.model
        request, live = await self._with_live_events(request, model)
        return await asyncio.to_thread(model.history, request, live)

    async def record(self, request: messages.EventsRequest) -> messages.EventsResponse:
        """Keep all of the events or none. A user's `id` that was seen before is a duplicate."""
        types = self.reloader.model.recommender.fitted.types
        writes = [_write(at, event, types) for at, event in enumerate(request.events)]
        if self.experiments.running:
            writes = list(map(self.experiments.with_message, request.events, writes, strict=True))
        fresh = await self.events.write(writes)
        self.monitor.events.inc(accepted := sum(fresh))
        return messages.EventsResponse(accepted, len(fresh) - accepted)

    async def delete(self, request: messages.UserPath) -> None:
        """Erase a user's live events and impressions, and mask the fitted history for good."""
        # The user was a guest in these sessions, before signing in.
        sessions = {entry.session for entry in await self.events.read(request.user, 0)}
        guests = {messages.guest(each) for each in sessions if each is not None} - {request.user}
        live = await self.events.read_each(guests, 0)
        with_events = [guest for guest in guests if any(entry.item for entry in live[guest])]
        try:  # first, since the store then rewrites the journal that both share in Redis
            await self.experiments.erase([request.user, *guests])
        finally:
            await self.events.delete(request.user, *with_events)

    async def read_user(self, request: messages.UserPath) -> messages.ContextsResponse:
        """A user's latest events, changes of context and current context."""
        return await self.contexts(messages.ContextsRequest(user=request.user))

    async def model(self) -> messages.Overview:
        """The size and the defaults of the model in service."""
        model = self.reloader.model
        return browsing.overview(model.recommender, model.written)

    async def items(self, request: messages.Search) -> list[messages.Item]:
        """Items whose id, title or attributes hold every word: exact ones, then popular ones."""
        return await asyncio.to_thread(self.reloader.model.find_items, request)

    async def values(self, request: messages.ValueSearch) -> list[str | float]:
        """An attribute's commonest values that hold `search`; of a number, its quartiles."""
        recommender = self.reloader.model.recommender
        return await asyncio.to_thread(browsing.find_values, recommender, request)

    async def users(self, request: messages.UserSearch) -> list[str]:
        """Some of the fitted users whose id holds `search`, without the deleted."""
        model = self.reloader.model
        found = await asyncio.to_thread(browsing.find_users, model.recommender, request)
        live = await self.events.read_each(found, model.position)
        return [user for user in found if not is_deleted(live[user])]

    async def metrics(self) -> messages.Document:
        """Latency, fallback share and catalogue coverage, for Prometheus."""
        return messages.Document(self.monitor.text(), CONTENT_TYPE_LATEST)


def _write(at: int, event: messages.UserEvent, types: EventTypes) -> Write:
    if not types.knows(event.type):
        raise InputError(
            f"events[{at}].type: {event.type!r} is not a known type; send a usual word such as "
            "purchase or view, or fit the model with --meaning TYPE=MEANING"
        )
    user, time = messages.visitor(event), None
    if user is None:
        raise InputError(f"events[{at}]: give a `user`, or a guest's `session`")
    if event.time is not None and not 0 <= (time := microseconds(event.time)) <= now() + DAY:
        # It would stay the user's latest event, and move the next fit's idea of the present.
        raise InputError(f"events[{at}].time: it lies in the future or before 1970")
    seen_as = () if event.id is None else receipts(user, event.id)
    session = None if event.session is None else str(event.session)
    details = event.rating, time, event.type, event.quantity, session
    return Write(user, str(event.item), *details, seen_as)
