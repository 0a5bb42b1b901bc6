"""The impression log as a server uses it: notes wait in memory, and a thread writes them."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from offbeat.data.interactions import DAY
from offbeat.experiments.definition import Experiment
from offbeat.experiments.log.base import ImpressionLog
from offbeat.experiments.records import Note, Outcome
from offbeat.experiments.tally import erase, tally
from offbeat.live.store import StoreError, now

logger = logging.getLogger("offbeat")
SECONDS_BETWEEN_WRITES = 0.4
#: While the log is down, so many notes wait. Later lists are dropped, and then later events.
MOST_WAITING = 100_000
_MOST_AT_ONCE = 2_000
_SECONDS_BETWEEN_EXPIRIES = 600


class Buffer:
    """Without an `experiment`, it only erases and expires what earlier ones left."""

    def __init__(self, log: ImpressionLog, experiment: Experiment | None) -> None:
        self._log, self._experiment = log, experiment
        self._thread = ThreadPoolExecutor(1, "offbeat-impressions")
        self._waiting: list[Note] = []
        #: Lists for neither a user nor a session, since the last write.
        self.anonymous = 0
        #: A batch stays as it is until it is known to be written, so that it counts once.
        self._batch: tuple[list[Note], int] | None = None
        self._writer, self._batches = secrets.token_hex(8), 0
        #: The flush that has not begun yet. Those who come while another is under way share it.
        self._next: asyncio.Task[None] | None = None
        self._flushing, self._reading = asyncio.Lock(), asyncio.Lock()
        #: Whether the last write failed.
        self.failing = False

    def add(self, note: Note) -> None:
        room = MOST_WAITING - len(self._waiting)
        if room > 0 or (room > -MOST_WAITING and isinstance(note.record, Outcome)):
            self._waiting.append(note)

    async def flush(self) -> None:
        """Write all that was added so far. If the log is down, it stays for the next try."""
        self._next = self._next or asyncio.create_task(self._flush())
        await asyncio.shield(self._next)

    async def read[Result](self, reader: Callable[[ImpressionLog], Result]) -> Result:
        async with self._reading:  # so that no queue of readers holds up a write
            await self.flush()
            return await self._run(reader, self._log)

    async def erase(self, user: str) -> None:
        """Take a user out of every experiment."""
        deleted = {user: now()}
        for run in (await self._run(self._log.runs)).values():
            await self._run(erase, self._log, run.experiment, deleted, now())

    async def keep_flushing(self) -> None:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_WRITES)
            await self.flush()

    async def keep_expiring(self) -> None:
        while True:
            with suppress(StoreError):
                while await self._run(self._log.expire, now() // DAY):
                    await asyncio.sleep(0.1)  # other workers get their turn
            await asyncio.sleep(_SECONDS_BETWEEN_EXPIRIES)

    async def close(self) -> None:
        await self.flush()
        self._thread.shutdown()
        self._log.close()

    async def _flush(self) -> None:
        async with self._flushing:
            self._next = None
            left = len(self._waiting)
            try:
                if self._batch:
                    await self._write()
                for start in range(0, max(left, self.anonymous > 0), _MOST_AT_ONCE):
                    size = min(left - start, _MOST_AT_ONCE)
                    self._batch, self.anonymous = (self._waiting[:size], self.anonymous), 0
                    del self._waiting[:size]
                    await self._write()
            except Exception as error:
                if not self.failing:
                    logger.warning(f"Impressions wait in memory: {error}")
                self.failing = True

    async def _write(self) -> None:
        assert self._batch
        assert self._experiment
        (notes, anonymous), token = self._batch, (self._writer, self._batches)
        await self._run(tally, self._log, self._experiment, notes, now(), anonymous, token)
        self._batch, self._batches, self.failing = None, self._batches + 1, False

    async def _run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))
