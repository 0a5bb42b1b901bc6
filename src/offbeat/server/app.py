"""The routes."""

import asyncio
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from litestar import Litestar, Request, Response, delete, get, post
from litestar.exceptions import NotFoundException
from litestar.openapi import OpenAPIConfig, ResponseSpec
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.params import FromPath, JSONBody, QueryParameter
from prometheus_client import CONTENT_TYPE_LATEST

from offbeat.errors import InputError
from offbeat.server import browsing, messages
from offbeat.server.guard import Guard
from offbeat.server.refusals import describe, refusal
from offbeat.server.service import Service
from offbeat.server.shortcut import Route, Shortcut
from offbeat.server.store import is_deleted

_PAGE = Path(__file__).with_name("page")
_MEDIA = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_REFUSALS = {
    400: "The request is wrong; the error names the field.",
    401: "The API key is missing or wrong.",
    403: "The request came by way of another site.",
    404: "There is no such route.",
    413: "The body is too large.",
    415: "The body is not declared as JSON.",
    503: "The event store is down or full.",
}
_DOCUMENTED: dict[str, Any] = {
    "status_code": 200,
    "responses": {
        status: ResponseSpec(messages.Refusal, generate_examples=False, description=text)
        for status, text in _REFUSALS.items()
    },
}
_Search = Annotated[str, QueryParameter(max_length=messages.MAX_ID_LENGTH)]
_Few = Annotated[int, QueryParameter(ge=1, le=100)]
_Request = Request[Any, Any, Any]


def create_app(service: Service, key: str | None = None) -> Guard:
    """The ASGI application. With a `key`, every request about users or items must bring it."""

    def refuse(_: _Request, error: Exception) -> Any:
        return refusal(service.metrics, *describe(error), getattr(error, "headers", None))

    app = Litestar(
        [*_queries(service), *_users(service), *_operation(service), *_page(service)],
        lifespan=[service.running],
        exception_handlers={Exception: refuse},
        request_max_body_size=messages.MAX_BODY_BYTES,
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "Offbeat",
            version("offbeat"),
            path="/openapi.json",
            render_plugins=[JsonRenderPlugin(path="/")],
            use_handler_docstrings=True,
            components=Components(
                security_schemes={"key": SecurityScheme("http", scheme="bearer")}
            ),
            security=[{"key": []}] if key else None,
        ),
    )
    busiest: dict[str, Route] = {
        "/recommend": (messages.RecommendRequest, service.recommend),
        "/events": (messages.EventsRequest, service.record),
    }
    return Guard(Shortcut(app, busiest, service.metrics), key, service.metrics)


def _queries(service: Service) -> list[Any]:
    @post("/recommend", **_DOCUMENTED)
    async def recommend(data: JSONBody[messages.RecommendRequest]) -> messages.Recommendations:
        """A list for a user, a history, or a user with further events. Records nothing."""
        return await service.recommend(data)

    @post("/similar", **_DOCUMENTED)
    async def similar(data: JSONBody[messages.SimilarRequest]) -> messages.Recommendations:
        """The items most like one item."""
        return await asyncio.to_thread(service.reloader.served.similar, data)

    @post("/predict", **_DOCUMENTED)
    async def predict(data: JSONBody[messages.PredictRequest]) -> messages.Predictions:
        """The rating expected for each pair of a user and an item."""
        return await service.predict(data)

    @post("/contexts", **_DOCUMENTED)
    async def contexts(data: JSONBody[messages.ContextsRequest]) -> messages.Contexts:
        """The diversity curve of a user or a history, its changes and its current context."""
        return await service.contexts(data)

    return [recommend, similar, predict, contexts]


def _users(service: Service) -> list[Any]:
    @post("/events", **_DOCUMENTED)
    async def events(data: JSONBody[messages.EventsRequest]) -> messages.Acknowledgement:
        """Keep all of the events or none. A user's `id` that was seen before is a duplicate."""
        return await service.record(data)

    @get("/users/{user:path}", **_DOCUMENTED)
    async def read_user(request: _Request) -> messages.Contexts:
        """A user's latest events, changes of context and current context."""
        return await service.contexts(messages.ContextsRequest(user=_user_in(request)))

    @delete("/users/{user:path}", responses=_DOCUMENTED["responses"])
    async def delete_user(request: _Request) -> None:
        """Erase a user's live events, and mask the fitted history for good."""
        await service.delete(_user_in(request))

    return [events, read_user, delete_user]


def _operation(service: Service) -> list[Any]:
    @get("/health", **_DOCUMENTED)
    async def health() -> messages.Health:
        """200 while the store answers."""
        await asyncio.to_thread(service.store.identity)
        return messages.Health("ok", service.reloader.served.written, service.reloader.stale)

    @get("/metrics", media_type=CONTENT_TYPE_LATEST.partition("; charset")[0], **_DOCUMENTED)
    async def metrics() -> str:
        """Latency, fallback share and catalogue coverage, for Prometheus."""
        return service.metrics.text().decode()

    @get("/model", **_DOCUMENTED)
    async def model() -> messages.Overview:
        """The size and the defaults of the model in service."""
        return browsing.overview(service.reloader.served.recommender)

    return [health, metrics, model]


def _page(service: Service) -> list[Any]:
    files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _MEDIA}

    def send(name: str) -> Response[bytes]:
        if not (path := files.get(name)):
            raise NotFoundException
        return Response(path.read_bytes(), media_type=_MEDIA[path.suffix], headers=_PAGE_HEADERS)

    @get("/", include_in_schema=False)
    async def page() -> Response[bytes]:
        return send("index.html")

    @get("/page/{name:str}", include_in_schema=False)
    async def part(name: FromPath[str]) -> Response[bytes]:
        return send(name)

    @get("/items", **_DOCUMENTED)
    async def items(search: _Search = "", n: _Few = 10) -> list[messages.Item]:
        """Items whose id, title or attributes hold every word, the most popular first."""
        return await asyncio.to_thread(service.reloader.served.find_items, search, n)

    @get("/users", **_DOCUMENTED)
    async def users(search: _Search = "", n: _Few = 10) -> list[str]:
        """Some of the fitted users whose id begins with `search`, without the deleted."""
        served = service.reloader.served
        found = await asyncio.to_thread(browsing.find_users, served.recommender, search, n)
        live = await service.live_of_each(served, found)
        return [user for user in found if not is_deleted(live[user])]

    return [page, part, items, users]


def _user_in(request: _Request) -> str:
    """The id as it was sent. The router tidies slashes, which would name another user."""
    sent = request.scope["raw_path"].decode().removeprefix("/users/")
    with suppress(UnicodeDecodeError):
        user = unquote(sent, errors="strict")
        if "/" not in sent and 1 <= len(user) <= messages.MAX_ID_LENGTH:
            return user
    raise InputError(
        f"user: give /users/ID, with at most {messages.MAX_ID_LENGTH} characters, "
        "percent-encoded in UTF-8 (a slash is %2F)"
    )
