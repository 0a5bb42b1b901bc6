"""Every failure as a status and one line of JSON."""

import logging
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException, ValidationException

from offbeat.errors import OffbeatError
from offbeat.server.messages import MAX_BODY_BYTES, Refusal
from offbeat.server.metrics import Metrics
from offbeat.server.store import StoreError

logger = logging.getLogger("offbeat")
_HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}
_LONGEST = 2_000


def refusal(metrics: Metrics, status: int, text: str, headers: Any = None) -> Response[Refusal]:
    metrics.refusals.labels(status).inc()
    headers = headers or _HEADERS.get(status)
    return Response(Refusal(text[:_LONGEST]), status_code=status, headers=headers)


async def send_refusal(metrics: Metrics, status: int, text: str, *connection: Any) -> None:
    """A refusal outside Litestar. `connection` is ASGI's scope, receive and send."""
    await refusal(metrics, status, text).to_asgi_response(None, Request(connection[0]))(*connection)


def describe(error: Exception) -> tuple[int, str]:
    match error:
        case StoreError():
            return 503, str(error)
        case OffbeatError():
            return 400, str(error)
        case ValidationException(extra=[{"message": text} as first, *_]) if text != "'data'":
            field = first.get("key", "data")
            return 400, f"{'body' if field == 'data' else field}: {text}"
        case ValidationException():
            return 400, "body: it is empty; send a JSON object"
        case HTTPException(status_code=413):
            return 413, f"body: the limit is {MAX_BODY_BYTES:,} bytes"
        case HTTPException(status_code=400) | RecursionError() | UnicodeDecodeError():
            return 400, f"body: it is not JSON in UTF-8 ({getattr(error, 'detail', error)})"
        case HTTPException(detail="client disconnected prematurely"):
            return 400, "body: it was cut short"
        case HTTPException(status_code=status) if status < 500:
            return status, error.detail
    logger.error(f"A request failed: {error!r}")
    return 500, "the server failed; its log says why"
