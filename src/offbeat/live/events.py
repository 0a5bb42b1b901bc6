"""A store as a server uses it: without blocking, and by user, however the id is spelled.

A store keeps an id as it was sent, so a UUID may have entries with dashes and without.
"""

import asyncio
import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from offbeat.data.ids import Id, spellings
from offbeat.live.deletions import DeletionLog
from offbeat.live.merge import since_deletion
from offbeat.live.store import Entry, Store, Write, is_deleted
from offbeat.live.writer import Writer

#: Of one user's events, only the latest are read.
MOST_EVENTS = 10_000
_READERS = 16
_SECONDS_BETWEEN_PURGES = 1


class LiveEvents:
    def __init__(self, store: Store, deletions: DeletionLog) -> None:
        self._store, self._deletions, self._writer = store, deletions, Writer(store)
        self.write, self.change = self._writer.write, self._writer.change
        self.outbox, self.dismiss = self._writer.outbox, self._writer.dismiss
        # Apart from the threads of slow queries, which must not hold up every list.
        self._readers = ThreadPoolExecutor(_READERS, "offbeat-reader")

    async def read(self, user: Id | None, after: int) -> list[Entry]:
        """A user's entries that a model lacks, if it holds the store up to the position `after`."""
        if user is None:
            return []
        if len(names := spellings(str(user))) == 1:
            return await self._read(names[0], after)
        latest = {name: await self._read(name, 0, 1) for name in names}
        if any(map(is_deleted, latest.values())):
            after = 0  # Release 0.1 fitted past a deletion without dropping the other spelling.
        parts = [await self._read(name, after) for name in names if latest[name]]
        return since_deletion(entry for part in parts for entry in part)

    async def read_each(self, users: Iterable[str], after: int) -> dict[str, list[Entry]]:
        return {user: await self.read(user, after) for user in users}

    async def delete(self, *users: str) -> None:
        """Erase users' events, and record the deletions in the store and outside it."""
        names = [name for user in users for name in spellings(user)]
        await self.write(list(map(Write, names)))
        positions = {name: (await self._read(name, 0, 1))[0].position for name in names}
        await asyncio.to_thread(self._deletions.add, positions)

    async def check(self) -> None:
        """Raise unless the store takes writes."""
        await self.in_thread(self._store.check)
        await self.write([])

    async def keep_purging(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_PURGES)
            await self._writer.purge()

    async def in_thread[Result](self, task: Callable[..., Result], *arguments: Any) -> Result:
        """For work that lists wait for."""
        return await asyncio.wrap_future(self._readers.submit(task, *arguments))

    def close(self) -> None:
        self._writer.close()
        self._readers.shutdown()
        self._store.close()

    async def _read(self, user: str, after: int, limit: int = MOST_EVENTS) -> list[Entry]:
        if not self._store.remote:
            return self._store.read(user, after, limit)
        return await self.in_thread(self._store.read, user, after, limit)


def receipts(user: str, event_id: Id) -> list[bytes]:
    """What a store remembers of an event's `id`, for each spelling of its user."""
    texts = (f"{len(name)} {name}{event_id}" for name in spellings(user))
    return [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
