"""Keeps the newest model that loads."""

import asyncio
import gc
import logging
from datetime import UTC, datetime
from pathlib import Path

from offbeat.recommender import load
from offbeat.server.nightly import HELD
from offbeat.server.served import Served
from offbeat.server.store import Store, StoreError

logger = logging.getLogger("offbeat")
_SECONDS_BETWEEN_LOOKS = 0.25


class Reloader:
    """Watches a model file and, if there is one, a file of fresh item attributes."""

    def __init__(self, model: Path, items: Path | None, store: Store) -> None:
        self._model, self._items, self._store = model, items, store
        self._tried = self._stamps()
        self.served = self._load()
        #: Whether the files hold something newer that could not be loaded.
        self.stale = False

    async def watch(self) -> None:
        seen = self._tried
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            before, seen = seen, self._stamps()
            if seen == self._tried or seen != before:  # a copy may still be under way
                continue
            try:
                self.served, self.stale = await asyncio.to_thread(self._load), False
                logger.info(f"Serving the new {self._model}.")
            except StoreError:  # no fault of the file, so it gets another try
                continue
            except Exception as error:
                self.stale = True
                logger.warning(f"The old model stays in service: {error}")
            self._tried = seen
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            gc.collect()  # The old model holds cycles, and would otherwise stay in memory.

    def _load(self) -> Served:
        store, recommender = self._store.identity(), load(self._model)
        if self._items:
            recommender = recommender.with_items(self._items)
        written = datetime.fromtimestamp(self._model.stat().st_mtime, UTC)
        served = Served(recommender, store, written)
        if recommender.metadata.get(HELD) and not served.position:
            logger.warning(
                f"{self._model} holds another store's events. What that store has taken since, "
                "deletions too, does not apply here; --store chooses the store."
            )
        served.warm_up()
        return served

    def _stamps(self) -> list[tuple[int, ...]]:
        try:
            found = [path.stat() for path in (self._model, self._items) if path]
        except OSError:
            return []
        return [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]
