"""The routes. A handler's types and docstring are its part of the OpenAPI document."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath
from typing import Any, NamedTuple, get_type_hints

from prometheus_client import CONTENT_TYPE_LATEST

from offbeat.live.store import is_deleted
from offbeat.server import browsing, messages
from offbeat.server.service import Service

_MEDIA = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class Document(NamedTuple):
    """An answer that is sent as it is. Any other is sent as JSON, and None as a 204."""

    content: bytes
    media_type: str


class Route(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    #: Whether it needs no key, as it tells nothing about a user or an item.
    public: bool = False

    @property
    def takes(self) -> Any:
        """The type of the body of a POST; else that of the path's or the query's parameters."""
        return get_type_hints(self.handler).get("request")

    @property
    def gives(self) -> Any:
        return get_type_hints(self.handler)["return"]


def api_routes(service: Service) -> list[Route]:
    return [*_queries(service), *_users(service), *_lookups(service), *_operation(service)]


def page_routes() -> list[Route]:
    return [
        fixed_route(
            "/" if suffix == ".html" else f"/page/{file.name}",
            Document(file.read_bytes(), _MEDIA[suffix]),
        )
        for file in (files("offbeat.server") / "page").iterdir()
        if (suffix := PurePath(file.name).suffix) in _MEDIA
    ]


def fixed_route(path: str, document: Document) -> Route:
    async def send() -> Document:
        return document

    return Route("GET", path, send, public=True)


def _queries(service: Service) -> list[Route]:
    return [
        Route("POST", "/recommend", service.recommend),
        Route("POST", "/similar", service.similar),
        Route("POST", "/predict", service.predict),
        Route("POST", "/contexts", service.contexts),
    ]


def _users(service: Service) -> list[Route]:
    async def read_user(request: messages.UserPath) -> messages.Contexts:
        """A user's latest events, changes of context and current context."""
        return await service.contexts(messages.ContextsRequest(user=request.user))

    return [
        Route("POST", "/events", service.record),
        Route("GET", "/users/{user}", read_user),
        Route("DELETE", "/users/{user}", service.delete),
    ]


def _lookups(service: Service) -> list[Route]:
    async def model() -> messages.Overview:
        """The size and the defaults of the model in service."""
        return browsing.overview(service.reloader.model.recommender)

    async def items(request: messages.Search) -> list[messages.Item]:
        """Items whose id, title or attributes hold every word, the most popular first."""
        find = service.reloader.model.find_items
        return await asyncio.to_thread(find, request.search, request.n)

    async def users(request: messages.Search) -> list[str]:
        """Some of the fitted users whose id begins with `search`, without the deleted."""
        served = service.reloader.model
        found = await asyncio.to_thread(
            browsing.find_users, served.recommender, request.search, request.n
        )
        live = await service.events.read_each(found, served.position)
        return [user for user in found if not is_deleted(live[user])]

    return [
        Route("GET", "/model", model),
        Route("GET", "/items", items),
        Route("GET", "/users", users),
    ]


def _operation(service: Service) -> list[Route]:
    async def metrics() -> Document:
        """Latency, fallback share and catalogue coverage, for Prometheus."""
        return Document(service.metrics.text(), CONTENT_TYPE_LATEST)

    return [Route("GET", "/health", service.health, public=True), Route("GET", "/metrics", metrics)]
