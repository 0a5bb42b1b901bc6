"""Limits on clients that hold a connection and send no request. uvicorn has none of its own."""

import sys
from time import monotonic
from typing import Any, ClassVar
lazy import resource

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

#: To begin the first request, and to finish one that was begun.
SECONDS_TO_SEND = 20
#: Between requests. A load balancer usually waits 60, and should be the one to hang up.
SECONDS_KEPT_ALIVE = 75
_SECONDS_BETWEEN_POLLS = 2
#: File handles that are left to the store, the model file and the metrics.
_SPARE_HANDLES = 128


class Connection(HttpToolsProtocol):
    """Closes when its client takes too long, or when a newer connection needs its file handle."""

    #: The deadline of each connection that waits for its client, the longest wait first.
    _waiting: ClassVar[dict[Connection, float]] = {}

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait(SECONDS_TO_SEND)
        self._poll_deadline()
        if len(self.connections) > _most_connections():
            next(iter(self._waiting))._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._waiting.pop(self, None)
        self._next_poll.cancel()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._wait(SECONDS_TO_SEND)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self.cycle and not (self.cycle.response_complete or self.flow.write_paused):
            self._waiting.pop(self, None)  # The client now waits for us, so it has no deadline.
        else:  # A refusal went out before the body came, or the client is not reading.
            self._wait(SECONDS_KEPT_ALIVE)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self in self.connections and self not in self._waiting:
            self._wait(SECONDS_KEPT_ALIVE)

    def _wait(self, seconds: float) -> None:
        self._waiting.pop(self, None)
        self._waiting[self] = monotonic() + seconds

    def _poll_deadline(self) -> None:
        # Polling the deadline is cheaper than setting a timer for each request.
        self._next_poll = self.loop.call_later(_SECONDS_BETWEEN_POLLS, self._poll_deadline)
        if self in self._waiting and self._waiting[self] < monotonic():
            self._drop()

    def _drop(self) -> None:
        del self._waiting[self]
        self.transport.abort()  # `close` would wait for a client that does not read


def _most_connections() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    handles = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if handles < 0 else max(handles - _SPARE_HANDLES, handles // 2)
