"""Every failure as a status and one line of text."""

import logging
from http import HTTPStatus

import falcon

from offbeat.errors import OffbeatError
from offbeat.live.store import StoreError

logger = logging.getLogger("offbeat")
HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}
MEANINGS = {
    400: "The request is wrong; the error names the field.",
    401: "The API key is missing or wrong.",
    403: "The request came by way of another site or a proxy.",
    404: "There is no such route, or no experiment is running.",
    413: "The body is too large.",
    415: "The body is not declared as JSON.",
    503: "The event store is down or full.",
}
_LONGEST = 2_000


class RefusalError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def describe(error: Exception) -> tuple[int, str]:
    match error:
        case RefusalError():
            status = error.status
        case StoreError():
            status = 503
        case OffbeatError():
            status = 400
        case falcon.HTTPError():
            return error.status_code, HTTPStatus(error.status_code).phrase
        case _:
            logger.error(f"A request failed: {error!r}")
            return 500, "the server failed; its log says why"
    return status, str(error)[:_LONGEST]
