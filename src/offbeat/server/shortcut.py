"""A shorter way to the busiest handlers. Litestar's reading of a body costs more than a list."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from offbeat.server.messages import MAX_BODY_BYTES
from offbeat.server.metrics import Metrics
from offbeat.server.refusals import describe, send_refusal

_JSON = (b"content-type", b"application/json")
_encode = msgspec.json.Encoder().encode

#: The type of a request's body, and the function that answers it.
Route = tuple[type, Callable[[Any], Awaitable[Any]]]


class Shortcut:
    """Answers a valid body that arrives in one piece. All else goes to `app`, which has the same
    routes."""

    def __init__(self, app: Any, routes: dict[str, Route], metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        self._routes: dict[str, Any] = {
            path: (msgspec.json.Decoder(body).decode, answer)
            for path, (body, answer) in routes.items()
        }

    async def __call__(self, scope: Any, receive: Any, send: Any) -> Any:
        if scope.get("method") != "POST" or scope["path"] not in self._routes:
            return await self._app(scope, receive, send)
        (decode, answer), message = self._routes[scope["path"]], await receive()
        body = message.get("body", b"")
        try:
            query = None if message.get("more_body") or len(body) > MAX_BODY_BYTES else decode(body)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            query = None
        if query is None:
            return await self._app(scope, _replaying(message, receive), send)
        try:
            body = _encode(await answer(query))
        except Exception as error:
            return await send_refusal(self._metrics, *describe(error), scope, receive, send)
        headers = [_JSON, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def _replaying(message: Any, receive: Any) -> Callable[[], Awaitable[Any]]:
    unread = [message]

    async def replay() -> Any:
        return unread.pop() if unread else await receive()

    return replay
