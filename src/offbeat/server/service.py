"""The state of one worker: its store, its model and its figures."""

import asyncio
import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from offbeat.data.interactions import DAY, microseconds
from offbeat.errors import InputError
from offbeat.live.deletions import DeletionLog
from offbeat.live.store import Entry, Store, Write, now
from offbeat.server import messages
from offbeat.server.metrics import Metrics
from offbeat.server.reloading import Reloader
from offbeat.server.served import Served
from offbeat.server.writer import Writer

#: A query with no more ids than this is answered sooner than a thread could be woken.
_LIGHT = 500
_READERS = 16
_SECONDS_BETWEEN_PURGES = 1


class Service:
    def __init__(
        self,
        model: Path,
        store: Store,
        deletions: DeletionLog,
        items: Path | None = None,
        shared: Path | None = None,
    ) -> None:
        self.store, self.writer, self._deletions = store, Writer(store), deletions
        self.reloader = Reloader(model, items, store.identity())
        self.metrics = Metrics(self.reloader, shared)
        # Apart from the threads of slow queries, which must not hold up every list.
        self._readers = ThreadPoolExecutor(_READERS, "offbeat-reader")

    async def start(self) -> None:
        self._chores = list(map(asyncio.create_task, (self.reloader.watch(), self._keep_purging())))

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        self.writer.close()
        self._readers.shutdown()
        self.store.close()

    async def health(self) -> messages.Health:
        """200 while the store takes writes."""
        await asyncio.wrap_future(self._readers.submit(self.store.check))
        await self.writer.write([])
        problem, written = self.reloader.problem, self.reloader.served.written
        return messages.Health("stale" if problem else "ok", written, bool(problem), problem)

    async def recommend(self, request: messages.RecommendRequest) -> messages.Recommendations:
        """A list for a user, a history, or a user with further events. Records nothing."""
        served = self.reloader.served
        live = await self.live(served, request.user)
        size = len(live) + len(request.history or ()) + (request.n or 0)
        size += len(request.allow or ()) + len(request.deny or ())
        if request.explain or request.where or size > _LIGHT:
            answer = await asyncio.to_thread(served.recommend, request, live)
        else:
            answer = served.recommend(request, live)
        self.metrics.record(served, answer)
        return answer

    async def similar(self, request: messages.SimilarRequest) -> messages.Recommendations:
        """The items most like one item."""
        return await asyncio.to_thread(self.reloader.served.similar, request)

    async def predict(self, request: messages.PredictRequest) -> messages.Predictions:
        """The rating expected for each pair of a user and an item."""
        served = self.reloader.served
        live = await self.live_of_each(served, {str(pair.user) for pair in request.pairs})
        return await asyncio.to_thread(served.predict, request.pairs, live)

    async def contexts(self, request: messages.ContextsRequest) -> messages.Contexts:
        """The diversity curve of a user or a history, its changes and its current context."""
        served = self.reloader.served
        live = await self.live(served, request.user)
        return await asyncio.to_thread(served.contexts, request, live)

    async def record(self, request: messages.EventsRequest) -> messages.Acknowledgement:
        """Keep all of the events or none. A user's `id` that was seen before is a duplicate."""
        fresh = await self.writer.write([_write(*each) for each in enumerate(request.events)])
        self.metrics.events.inc(accepted := sum(fresh))
        return messages.Acknowledgement(accepted, len(fresh) - accepted)

    async def delete(self, request: messages.UserPath) -> None:
        """Erase a user's live events, and mask the fitted history for good."""
        await self.writer.write([Write(request.user)])
        position = (await self._read(request.user, 0, 1))[0][0]
        await asyncio.to_thread(self._deletions.add, {request.user: position})

    async def live(self, served: Served, user: str | int | None) -> list[Entry]:
        """What the store holds of a user and the model does not."""
        if user is None:
            return []
        return await self._read(str(user), served.position, messages.MAX_HISTORY)

    async def live_of_each(self, served: Served, users: Iterable[str]) -> dict[str, list[Entry]]:
        return {user: await self.live(served, user) for user in users}

    async def _read(self, user: str, after: int, limit: int) -> list[Entry]:
        if not self.store.remote:
            return self.store.read(user, after, limit)
        return await asyncio.wrap_future(self._readers.submit(self.store.read, user, after, limit))

    async def _keep_purging(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_PURGES)
            await self.writer.purge()


def _write(at: int, event: messages.Event) -> Write:
    user, time, receipt = str(event.user), None, None
    if event.time is not None and not 0 <= (time := microseconds(event.time)) <= now() + DAY:
        # It would stay the user's latest event, and move the next fit's idea of the present.
        raise InputError(f"events[{at}].time: it lies in the future or before 1970")
    if event.id is not None:
        receipt = hashlib.blake2b(f"{len(user)} {user}{event.id}".encode(), digest_size=16).digest()
    return Write(user, str(event.item), event.rating, time, receipt)
