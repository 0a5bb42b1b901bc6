"""The impression log as a server uses it: lists wait in memory, and a thread writes them."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from offbeat.data.interactions import DAY
from offbeat.experiments.definition import Experiment
from offbeat.experiments.log.base import ImpressionLog
from offbeat.experiments.outbox import deliver
from offbeat.experiments.records import Note
from offbeat.experiments.tally import MOST_NOTES, erase, tally
from offbeat.live.events import LiveEvents
from offbeat.live.store import StoreError, now

logger = logging.getLogger("offbeat")
SECONDS_BETWEEN_WRITES = 0.4
#: While the log is down, so many lists wait. Later ones are dropped.
MOST_WAITING = 100_000
_SECONDS_BETWEEN_EXPIRIES = 600


class Buffer:
    """Without an `experiment`, it only counts, erases and expires what earlier ones left."""

    def __init__(
        self, log: ImpressionLog, events: LiveEvents, experiment: Experiment | None
    ) -> None:
        self._log, self._events, self._experiment = log, events, experiment
        self._thread = ThreadPoolExecutor(1, "offbeat-impressions")
        self._waiting: list[Note] = []
        #: Lists for neither a user nor a session, since the last write.
        self.anonymous = 0
        #: A batch stays as it is until it is known to be written, so that it counts once.
        self._batch: tuple[list[Note], int] | None = None
        self._writer, self._batches = secrets.token_hex(8), 0
        self._flushing, self._reading = asyncio.Lock(), asyncio.Lock()
        #: Of "Lists" and "Events", those whose last write failed.
        self.failing: set[str] = set()

    def add(self, note: Note) -> None:
        if len(self._waiting) < MOST_WAITING:
            self._waiting.append(note)

    async def flush(self) -> None:
        """Write all lists so far. If the log is down, they stay for the next try."""
        await asyncio.shield(self._flush())

    async def count(self) -> None:
        """Count all events so far. If the log is down, they stay in the store's outbox."""
        with self._tolerating("Events"):
            await self._count()

    async def read[Result](self, reader: Callable[[ImpressionLog], Result]) -> Result:
        async with self._reading:  # so that no queue of readers holds up a write
            await self.count()
            return await self._run(reader, self._log)

    async def erase(self, users: Iterable[str]) -> None:
        """Take users out of every experiment."""
        await self._count()  # The outbox may hold their events.
        deleted = dict.fromkeys(users, now())
        for run in (await self._run(self._log.runs)).values():
            await self._run(erase, self._log, run.experiment, deleted, now())

    async def keep(self, writing: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_WRITES)
            await writing()

    async def keep_expiring(self) -> None:
        while True:
            with suppress(StoreError):
                while await self._run(self._log.expire, now() // DAY):
                    await asyncio.sleep(0.1)  # other workers get their turn
            await asyncio.sleep(_SECONDS_BETWEEN_EXPIRIES)

    async def close(self) -> None:
        await self.count()
        self._thread.shutdown()
        self._log.close()

    async def _flush(self) -> None:
        async with self._flushing:
            left = len(self._waiting)
            with self._tolerating("Lists"):
                if self._batch:
                    await self._write()
                for start in range(0, max(left, self.anonymous > 0), MOST_NOTES):
                    size = min(left - start, MOST_NOTES)
                    self._batch, self.anonymous = (self._waiting[:size], self.anonymous), 0
                    del self._waiting[:size]
                    await self._write()

    async def _count(self) -> None:
        until = now()
        await self.flush()  # Whom an event counts for depends on who has had a list.
        while await self._run(deliver, self._events, self._log, self._experiment, until):
            pass

    @contextmanager
    def _tolerating(self, what: str) -> Iterator[None]:
        try:
            yield
            self.failing.discard(what)
        except Exception as error:
            if what not in self.failing:
                logger.warning(f"{what} wait to be counted: {error}")
            self.failing.add(what)

    async def _write(self) -> None:
        assert self._batch
        assert self._experiment
        (notes, anonymous), token = self._batch, (self._writer, self._batches)
        await self._run(tally, self._log, self._experiment, notes, now(), anonymous, token)
        self._batch, self._batches = None, self._batches + 1

    async def _run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))
