"""Keeps the newest model that loads, with the newest whole file of fresh attributes."""

import asyncio
import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from offbeat.live.export import HELD
from offbeat.recommender import Recommender, load
from offbeat.server.items_file import CutShortError, ItemsFile
from offbeat.server.served import Served

logger = logging.getLogger("offbeat")
_SECONDS_BETWEEN_LOOKS = 0.25


class Reloader:
    """Watches a model file and, if there is one, a file of fresh item attributes."""

    def __init__(self, model: Path, items: Path | None, store: str) -> None:
        self._model, self._items, self._store = model, items, store
        self._tried = self._stamps()
        recommender, written = self._load()
        self._serve(recommender, written, ItemsFile(items, recommender) if items else None)
        #: Why the files hold something newer than what is served, in words that anyone may read.
        self.problem: str | None = None

    async def watch(self) -> None:
        seen = self._tried
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            before, seen = seen, self._stamps()
            if seen == self._tried or seen != before:  # a copy may still be under way
                continue
            await asyncio.to_thread(self._reload)
            self._tried = seen
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            gc.collect()  # The old model holds cycles, and would otherwise stay in memory.

    def _reload(self) -> None:
        """Take what is good of the two files. A fault in one does not hold the other back."""
        recommender, written, table = self._fitted, self.served.written, self._table
        problems: list[str] = []
        with _noting(problems, "the model file does not load"):
            recommender, written = self._load()
        if self._items and table:
            with _noting(problems, "the items file does not load"):
                table = ItemsFile(self._items, recommender, table)
        if recommender is not self._fitted or table is not self._table:
            with _noting(problems, "the new files cannot be served"):
                self._serve(recommender, written, table)
        self.problem = "; ".join(problems) or None
        if not problems:
            logger.info(f"Serving the new {self._model}.")

    def _load(self) -> tuple[Recommender, datetime]:
        return load(self._model), datetime.fromtimestamp(self._model.stat().st_mtime, UTC)

    def _serve(self, fitted: Recommender, written: datetime, table: ItemsFile | None) -> None:
        served = Served(fitted.with_items(table.catalog) if table else fitted, self._store, written)
        if fitted.metadata.get(HELD) and not served.position:
            logger.warning(
                f"{self._model} holds another store's events. What that store has taken since "
                "does not apply here; --store chooses the store."
            )
        served.warm_up()
        self.served, self._fitted, self._table = served, fitted, table

    def _stamps(self) -> list[tuple[int, ...]]:
        return [_stamp(path) for path in (self._model, self._items) if path]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def _noting(problems: list[str], problem: str) -> Iterator[None]:
    """Log a failure in full. `problems` gets less, since an error's text may quote the data."""
    try:
        yield
    except Exception as error:
        logger.warning(f"The old file stays in service: {error}")
        problems.append(str(error) if isinstance(error, CutShortError) else problem)
