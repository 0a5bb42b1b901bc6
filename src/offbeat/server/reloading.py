"""Keeps the newest model that loads, with the newest whole items file and the posted products."""

import asyncio
import gc
import logging
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from offbeat.data.ids import UNKNOWN
from offbeat.errors import InputError
from offbeat.live.export import HELD
from offbeat.live.fresh_items import CutShortError, FreshItems
from offbeat.live.products.assortment import Assortment
from offbeat.live.products.posted import Posted
from offbeat.recommender import Recommender, load
from offbeat.server.model import ServedModel

logger = logging.getLogger("offbeat")
_SECONDS_BETWEEN_LOOKS = 0.25
_NO_PRODUCTS = "some posted products cannot be served"


class _ModelFile(NamedTuple):
    """One reading of the model file."""

    stamp: tuple[int, ...]
    recommender: Recommender
    written: datetime

    @classmethod
    def read(cls, path: Path) -> _ModelFile:
        return cls(_stamp(path), load(path), datetime.fromtimestamp(path.stat().st_mtime, UTC))


class Reloader:
    """Watches a model file and, if there is one, a file of fresh item attributes."""

    model: ServedModel

    def __init__(
        self, model: Path, items: Path | None, store: str, posted: Posted, contexts: bool = True
    ) -> None:
        """Without `contexts`, no detector is learned."""
        self._prepare = _with_detector if contexts else lambda recommender: recommender
        self._model_path, self._items_path, self._store = model, items, store
        #: Held to change what is served: new files and new products come on different threads.
        self._switching, self._posted = threading.Lock(), posted
        #: Held through the slow work before a switch, which each of those would otherwise undo.
        self._building = threading.Lock()
        self._growing: asyncio.Task[None] | None = None
        self._learner = ThreadPoolExecutor(1, "offbeat-detector")
        self._tried, file = self._stamps(), _ModelFile.read(model)
        self._serve(file, FreshItems(items, file.recommender) if items else None, None)
        self._of_files: list[str] = []

    @property
    def problem(self) -> str | None:
        """Why something newer is not served, in words that anyone may read."""
        return "; ".join(self._of_files + self._of_products[:1]) or None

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

    def take(self, posted: Posted) -> None:
        """Serve the values in `posted`, with this model and the next. New products wait."""
        with self._switching, _noting(self._of_products, _NO_PRODUCTS):
            self._posted = posted
            self._switch_to(self.model, self._assortment)

    def was_fitted_with(self, items: Iterable[str]) -> bool:
        return UNKNOWN not in self._file.recommender.items.codes(items)

    def _start_growing(self) -> None:
        """Take in any new products that wait, while the present model goes on serving."""
        if not self._growing and self._assortment.waiting_from and not self._of_products:
            self._growing = asyncio.create_task(asyncio.to_thread(self._grow))
            self._growing.add_done_callback(self._grow_further)

    async def grow_to(self, position: int) -> None:
        """Wait until the new products up to a position are served."""
        self._start_growing()
        while self._growing and 0 < (self._assortment.waiting_from or 0) <= position:
            await asyncio.shield(self._growing)

    async def model_with_detector(self) -> ServedModel:
        """The model in service, once its detector is learned."""
        while True:
            model = self.model
            await asyncio.wait([asyncio.wrap_future(model.with_detector)])
            if not model.with_detector.cancelled():
                return model

    def _grow(self) -> None:
        with self._building, _noting(self._of_products, _NO_PRODUCTS):
            assortment = self._assortment.grown()
            model = self.model.with_products(assortment.recommender)
            model.warm_up()
            with self._switching:
                self._switch_to(model, assortment)

    def _grow_further(self, finished: asyncio.Task[None]) -> None:
        self._growing = None
        if not finished.cancelled():
            self._start_growing()

    def _reload(self) -> None:
        """Take what is good of the two files. A fault in one does not hold the other back."""
        file, items, old = self._file, self._items, self.model
        problems: list[str] = []
        if _stamp(self._model_path) != file.stamp:
            with _noting(problems, "the model file does not load"):
                file = _ModelFile.read(self._model_path)
        if self._items_path and items:
            with _noting(problems, "the items file does not load"):
                items = FreshItems(self._items_path, file.recommender, items)
        with self._building, _noting(problems, "the new files cannot be served"):
            if file is not self._file:
                self._serve(file, items, None)
                old.with_detector.cancel()  # if it is still waiting for its turn
            elif items is not self._items:
                self._serve(file, items, old.with_detector)
        self._of_files = problems
        if not problems:
            logger.info(f"Serving the new {self._model_path}.")

    def _serve(
        self, file: _ModelFile, items: FreshItems | None, with_detector: Future[Recommender] | None
    ) -> None:
        assortment = Assortment(file.recommender, items).updated(self._posted).grown()
        model = ServedModel(assortment.recommender, self._store, file.written)
        if file.recommender.metadata.get(HELD) and not model.position:
            logger.warning(
                f"{self._model_path} holds another store's events. What that store has taken since "
                "does not apply here; --store chooses the store."
            )
        model.warm_up()
        # Only now, so that learning does not hold back the first list.
        model.with_detector = with_detector or self._learner.submit(
            self._prepare, assortment.without_new_products()
        )
        with self._switching:
            self._switch_to(model, assortment)
        self._file, self._items = file, items
        self._of_products: list[str] = []

    def _switch_to(self, model: ServedModel, assortment: Assortment) -> None:
        """Serve `model`, with whatever was posted since its `assortment` was made."""
        assortment = assortment.updated(self._posted)
        if assortment.recommender is not model.recommender:
            model = model.with_products(assortment.recommender)
        self.model, self._assortment = model, assortment

    def _stamps(self) -> list[tuple[int, ...]]:
        return [_stamp(path) for path in (self._model_path, self._items_path) if path]


def _with_detector(recommender: Recommender) -> Recommender:
    with suppress(InputError):  # With no histories or links there is none; /contexts says so.
        recommender.detector()
    return recommender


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
        logger.warning(f"The old data stays in service: {error}")
        problems.append(str(error) if isinstance(error, CutShortError) else problem)
