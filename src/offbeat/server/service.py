"""The state of one worker: its store, its model and its figures."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from offbeat.data.interactions import DAY, SECOND
from offbeat.errors import InputError
from offbeat.server import messages
from offbeat.server.metrics import Metrics
from offbeat.server.reloading import Reloader
from offbeat.server.served import Served
from offbeat.server.store import Entry, Store, Write, now
from offbeat.server.writer import Writer

#: A query with no more ids than this is answered sooner than a thread could be woken.
_LIGHT = 500
_READERS = 16


class Service:
    def __init__(
        self, model: Path, store: Store, items: Path | None = None, shared: Path | None = None
    ) -> None:
        self.store, self.writer = store, Writer(store)
        self.reloader = Reloader(model, items, store)
        self.metrics = Metrics(self.reloader, shared)
        # Apart from the threads of slow queries, which must not hold up every list.
        self._readers = ThreadPoolExecutor(_READERS, "offbeat-reader")

    @asynccontextmanager
    async def running(self, _app: object) -> AsyncIterator[None]:
        watching = asyncio.create_task(self.reloader.watch())
        try:
            yield
        finally:
            watching.cancel()
            self.writer.close()
            self._readers.shutdown()
            self.store.close()

    async def recommend(self, query: messages.RecommendRequest) -> messages.Recommendations:
        served = self.reloader.served
        live = await self.live(served, query.user)
        size = len(live) + len(query.history or ()) + len(query.allow or ()) + len(query.deny or ())
        if query.explain or query.where or size + (query.n or 0) > _LIGHT:
            answer = await asyncio.to_thread(served.recommend, query, live)
        else:
            answer = served.recommend(query, live)
        self.metrics.record(served, answer)
        return answer

    async def predict(self, query: messages.PredictRequest) -> messages.Predictions:
        served = self.reloader.served
        live = await self.live_of_each(served, {str(pair.user) for pair in query.pairs})
        return await asyncio.to_thread(served.predict, query.pairs, live)

    async def contexts(self, query: messages.ContextsRequest) -> messages.Contexts:
        served = self.reloader.served
        return await asyncio.to_thread(served.contexts, query, await self.live(served, query.user))

    async def record(self, request: messages.EventsRequest) -> messages.Acknowledgement:
        fresh = await self.writer.write([_write(*each) for each in enumerate(request.events)])
        self.metrics.events.inc(accepted := sum(fresh))
        return messages.Acknowledgement(accepted, len(fresh) - accepted)

    async def delete(self, user: str) -> None:
        await self.writer.write([Write(user)])

    async def live(self, served: Served, user: str | int | None) -> list[Entry]:
        """What the store holds of a user and the model does not."""
        if user is None:
            return []
        arguments = str(user), served.position, messages.MAX_HISTORY
        if self.store.remote:
            return await asyncio.wrap_future(self._readers.submit(self.store.read, *arguments))
        return self.store.read(*arguments)

    async def live_of_each(self, served: Served, users: Iterable[str]) -> dict[str, list[Entry]]:
        return {user: await self.live(served, user) for user in users}


def _write(at: int, event: messages.Event) -> Write:
    user, when, time, receipt = str(event.user), event.time, None, None
    if isinstance(when, datetime):
        when = when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    if when is not None and not 0 <= (time := round(when * SECOND)) <= now() + DAY:
        # It would stay the user's latest event, and move the next fit's idea of the present.
        raise InputError(f"events[{at}].time: it lies in the future or before 1970")
    if event.id is not None:
        receipt = hashlib.blake2b(f"{len(user)} {user}{event.id}".encode(), digest_size=16).digest()
    return Write(user, str(event.item), event.rating, time, receipt)
