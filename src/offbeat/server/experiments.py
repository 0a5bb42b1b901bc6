"""A running experiment: what it does to lists and events, and the handlers of its own routes."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import cache
from pathlib import Path
from random import getrandbits
from typing import Annotated, Any

from msgspec import Meta, Struct

from offbeat.data.ids import UNKNOWN
from offbeat.data.interactions import DAY, SECOND, microseconds
from offbeat.errors import InputError
from offbeat.experiments import page
from offbeat.experiments.buffer import Buffer
from offbeat.experiments.definition import Experiment
from offbeat.experiments.log.base import ImpressionLog
from offbeat.experiments.outbox import deliver, message
from offbeat.experiments.records import LIST_ID, Note, list_id, time_of
from offbeat.experiments.results import Results, read_results
from offbeat.experiments.tally import erase, still_held
from offbeat.experiments.viewpoint import Viewpoint
from offbeat.live.deletions import DeletionLog
from offbeat.live.events import LiveEvents
from offbeat.live.store import Write, now
from offbeat.server import messages
from offbeat.server.model import ServedModel
from offbeat.server.refusals import RefusalError
from offbeat.server.reloading import Reloader
from offbeat.server.variants import ServedVariant

type Lister = Callable[
    [ServedModel, messages.RecommendRequest, dict[str, Any]], Awaitable[messages.RecommendResponse]
]
_HTML = "text/html; charset=utf-8"


class ImpressionRequest(messages.Body, kw_only=True):
    """A list that the shop's own system showed to a user, or to a guest's session."""

    user: messages.Id | None = None
    session: messages.Id | None = None
    items: Annotated[list[messages.Id], Meta(max_length=messages.MAX_N)]
    id: (
        Annotated[str, Meta(pattern=LIST_ID, max_length=20, description="From POST /recommend.")]
        | None
    ) = None
    time: Annotated[messages.Time, Meta(description="When it was shown.")] | None = None


class ImpressionResponse(Struct):
    id: str
    variant: str


class Experiments:
    """Without an experiment, it records nothing, and only erases what earlier ones left."""

    def __init__(
        self,
        experiment: Experiment | None,
        log: ImpressionLog,
        deletions: DeletionLog,
        events: LiveEvents,
        main: Reloader,
        follow: Callable[[Path], Reloader],
    ) -> None:
        """`follow` keeps a further model file in service."""
        self.running, self._main = experiment, main
        started = now()
        while deliver(events, log, None, started):  # what a crash left, before deletions apply
            pass
        if runs := log.runs():  # The log may be older than the deletions, after a restore.
            deleted = deletions.users()
            for run in runs.values():
                if missed := still_held(log, run.experiment, deleted):
                    erase(log, run.experiment, missed, now())
        if experiment:
            log.start(experiment, now())
        self._buffer, follow = Buffer(log, events, experiment), cache(follow)
        self.erase, self.close = self._buffer.erase, self._buffer.close
        self._variants = {
            name: ServedVariant(name, each, follow(Path(each.model)) if each.model else main)
            for name, each in (experiment.variants if experiment else {}).items()
        }
        self._viewpoint: Viewpoint | None = None

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        buffer = self._buffer
        # Apart, so that a backlog of events keeps no list in memory.
        writing = [buffer.flush, buffer.count] if self.running else []
        return [buffer.keep_expiring(), *map(buffer.keep, writing)]

    @property
    def problem(self) -> str | None:
        return "the impression log takes no writes" if self._buffer.failing else None

    async def recommend(
        self, request: messages.RecommendRequest, options: dict[str, Any], lister: Lister
    ) -> messages.RecommendResponse:
        """The list of the user's variant. One for nobody in particular stays outside."""
        assert self.running
        if (user := messages.visitor(request)) is None:
            answer = await lister(self._main.model, request, options)
            self._buffer.anonymous += 1
            return answer
        time, (name, key) = now(), self.running.assign(user)
        variant, id = self._variants[name], list_id(time, request.user is None, getrandbits(24))
        if variant.external:
            answer, shown = messages.RecommendResponse([], external=True), None
        else:
            answer = await lister(variant.model(), request, variant.options(options))
            items = [entry.item for entry in answer.items]
            sources = () if variant.bestsellers else [entry.source for entry in answer.items]
            viewpoint = self._view()
            if variant.reloader is not self._main:
                items = list(map(viewpoint.spelled, items))
            shown = viewpoint.impression(time, id, items, sources.count("fallback"))
        self._buffer.add(Note(name, key, time, shown))
        answer.id, answer.variant = id, name
        return answer

    def with_message(self, event: messages.UserEvent, write: Write) -> Write:
        """An event's `write`, with what the store's outbox is to tell the impression log of it."""
        assert self.running
        arrived = now()
        time = arrived if write.time is None else _latest_instant(write.time, arrived)
        if not (outcome := self._view().outcome(time, str(write.item), write.type, write.quantity)):
            return write
        name, key = self.running.assign(write.user)
        outcome.list = None if event.list is None else str(event.list)
        if (own := self._variants[name].reloader) is not self._main and not outcome.undo:
            outcome.unknown_item = own.model.recommender.items.code(write.item) == UNKNOWN
        guest = None
        if event.user is not None and event.session is not None:
            guest = self.running.assign(messages.guest(event.session))[1]
        note = Note(name, key, arrived, outcome, guest=guest)
        return write._replace(message=message(self.running, note))

    async def record_impression(self, request: ImpressionRequest) -> ImpressionResponse:
        """Record a list of your own system, for a user of an external variant."""
        if (user := messages.visitor(request)) is None:
            raise InputError("give a `user` or a `session`")
        arrived, (name, key) = now(), self._experiment().assign(user)
        if not self._variants[name].external:
            raise InputError(
                f"user: this one is in the variant {name!r}, whose lists come from POST /recommend"
            )
        field, time = ("id", time_of(request.id)) if request.id else ("time", arrived)
        if request.time is not None:
            field, time = "time", microseconds(request.time)
        if abs(time - arrived) > DAY:
            raise InputError(f"{field}: the list must be from within a day of now")
        time = min(time, arrived)  # by a clock that runs ahead
        id = request.id or list_id(time, request.user is None, getrandbits(24))
        viewpoint = self._view()
        items = [viewpoint.spelled(str(item)) for item in request.items]
        shown = viewpoint.impression(time, id, items)
        self._buffer.add(Note(name, key, arrived, shown, retry=bool(request.id)))
        return ImpressionResponse(id, name)

    async def experiment(self) -> Results:
        """The results of the running experiment. Without one, 404."""
        experiment = self._experiment()
        return await self._buffer.read(lambda log: read_results(log, experiment))

    async def experiment_report(self) -> messages.Document:
        """The results in HTML, as the page at /experiment/page shows them."""
        body = await asyncio.to_thread(page.body, await self.experiment())
        return messages.Document(body.encode(), _HTML)

    async def experiment_page(self) -> messages.Document:
        """The results page. It holds no results, and asks for them with the key."""
        return await asyncio.to_thread(_live_page)

    def _experiment(self) -> Experiment:
        if not self.running:
            raise RefusalError(404, "no experiment is running; serve with --experiment FILE")
        return self.running

    def _view(self) -> Viewpoint:
        recommender = self._main.model.recommender
        if not (self._viewpoint and self._viewpoint.items is recommender.items):
            self._viewpoint = Viewpoint(recommender)
        return self._viewpoint


def _latest_instant(time: int, arrived: int) -> int:
    """A time in whole seconds may have been cut off, and would then precede its own list."""
    return time if time % SECOND else max(time, min(time + SECOND, arrived))


@cache
def _live_page() -> messages.Document:
    live = page.live_page()
    return messages.Document(live.html.encode(), _HTML, page.policy(live))
