"""Who may ask: the holder of the API key or, without one, this machine's own programs."""

import hmac
import re
from time import perf_counter
from typing import Any

from offbeat.server.metrics import Metrics
from offbeat.server.refusals import send_refusal

_LOOPBACK = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_JSON = b"application/json"
#: These hold nothing about a user or an item.
_OPEN = re.compile(r"/(health|openapi\.json|page/\w+\.\w+)?")


class Guard:
    """Stands before an ASGI application, and times the requests that it lets through."""

    def __init__(self, app: Any, key: str | None, metrics: Metrics) -> None:
        self._app, self._key, self._metrics = app, key and key.encode(), metrics

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)  # type: ignore[no-any-return]
        started, latency = perf_counter(), self._metrics.latency.get(scope["path"])
        if objection := self._objection(scope):
            return await send_refusal(self._metrics, *objection, scope, receive, send)
        await self._app(scope, receive, send)
        if latency:
            latency.observe(perf_counter() - started)

    def _objection(self, scope: Any) -> tuple[int, str] | None:
        headers = dict(scope["headers"])
        if self._key:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            valid = scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self._key)
            if not (valid or _OPEN.fullmatch(scope["path"])):
                return 401, "Authorization: send `Bearer` and the API key"
        else:
            # Another site can point its own name at 127.0.0.1, but cannot hide that name.
            host, origin = headers.get(b"host", b""), headers.get(b"origin")
            if not _LOOPBACK.fullmatch(host):
                return 403, "Host: without an API key, only localhost and 127.0.0.1 are served"
            if origin and origin.partition(b"://")[2] != host:
                return 403, "Origin: another site's page may not use this service"
        # A browser asks before it sends JSON to another site, and the service never agrees.
        if scope["method"] == "POST":
            kind = headers.get(b"content-type", b"")
            if kind != _JSON and kind.partition(b";")[0].strip().lower() != _JSON:
                return 415, "Content-Type: it must be application/json"
        return None
