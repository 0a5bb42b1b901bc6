"""Group commit: requests that wait at the same time share one write to the disk."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from offbeat.live.store import Change, Store, Write


class Writer:
    def __init__(self, store: Store) -> None:
        self._store = store
        # A thread of its own, so that no slow query holds up a commit.
        self._thread = ThreadPoolExecutor(1, "offbeat-writer")
        self._waiting: list[tuple[list[Write], asyncio.Future[list[bool]]]] = []
        self._committing: asyncio.Task[None] | None = None

    def write(self, writes: list[Write]) -> asyncio.Future[list[bool]]:
        """What `Store.append` says of these writes, once they are durable."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((writes, done))
        self._committing = self._committing or asyncio.create_task(self._commit())
        return done

    async def change(self, changes: list[Change]) -> None:
        """`Store.change`, between two commits."""
        await asyncio.wrap_future(self._thread.submit(self._store.change, changes))

    async def purge(self) -> None:
        """`Store.purge`, between two commits."""
        await asyncio.wrap_future(self._thread.submit(self._store.purge))

    def outbox(self, limit: int) -> list[tuple[int, str]]:
        """`Store.outbox`, between two commits. It blocks its caller's thread."""
        return self._thread.submit(self._store.outbox, limit).result()

    def dismiss(self, position: int) -> None:
        """`Store.dismiss`, between two commits. It blocks its caller's thread."""
        self._thread.submit(self._store.dismiss, position).result()

    def close(self) -> None:
        self._thread.shutdown()

    async def _commit(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            group, self._waiting = self._waiting, []
            commit = loop.run_in_executor(
                self._thread, self._store.append, [each for writes, _ in group for each in writes]
            )
            await asyncio.wait([commit])
            failure = commit.exception()
            fresh = iter([] if failure else commit.result())
            for writes, done in group:
                own = list(islice(fresh, len(writes)))
                if done.cancelled():
                    continue
                if failure:
                    done.set_exception(failure)
                else:
                    done.set_result(own)
        self._committing = None
