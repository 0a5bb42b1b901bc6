"""The one path of every request: check who asks, read it, call its route's handler, and answer."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import perf_counter
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

import falcon
import msgspec
from falcon.asgi import App, Request, Response

from offbeat.errors import InputError
from offbeat.server import guard, messages, refusals
from offbeat.server.messages import Document
from offbeat.server.openapi import openapi
from offbeat.server.routes import Route, api_routes, fixed_route, page_routes
from offbeat.server.service import Service

_DOCUMENT_HEADERS = {
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_encode = msgspec.json.Encoder().encode


def create_app(service: Service, key: str | None = None) -> Any:
    """The ASGI application. With a `key`, every request about users or items must bring it."""

    async def refuse(_: Request, response: Any, error: Exception, __: Any) -> None:
        response.status, text = refusals.describe(error)
        response.set_headers(
            getattr(error, "headers", None) or refusals.HEADERS.get(response.status, {})
        )
        response.data = _encode(messages.Refusal(text))
        service.monitor.refusals.labels(response.status).inc()

    lifespan = SimpleNamespace(
        process_startup=lambda *_: service.start(), process_shutdown=lambda *_: service.stop()
    )
    app = App(middleware=[lifespan])
    app.req_options.strip_url_path_trailing_slash = True
    for kind in (Exception, falcon.HTTPError):
        app.add_error_handler(kind, refuse)
    routes = api_routes(service)
    routes += [fixed_route("/openapi.json", openapi(routes, bool(key))), *page_routes()]
    responders: dict[str, dict[str, Any]] = {}
    for route in routes:
        respond = _responder(route, key.encode() if key else None, service)
        for method in ("get", "head") if route.method == "GET" else (route.method.lower(),):
            responders.setdefault(route.path, {})[f"on_{method}"] = respond
    for path, methods in responders.items():
        app.add_route(path.replace("{user}", "{user:path}"), SimpleNamespace(**methods))
    return app


def _responder(route: Route, key: bytes | None, service: Service) -> Callable[..., Awaitable[None]]:
    latency, takes = service.monitor.latency.get(route.path), route.takes
    decoder = msgspec.json.Decoder(takes, strict=False) if route.method == "POST" else None

    async def respond(request: Request, response: Response, **in_path: str) -> None:
        started, headers = perf_counter(), dict(request.scope["headers"])
        if not key:
            guard.check_local(headers)
        elif not route.public:
            guard.check_key(headers, key)
        try:
            if route.reads_products:
                await service.products.catch_up()
            if decoder:
                guard.check_json(headers)
                answer = await route.handler(await _body(request, decoder))
            elif takes:
                answer = await route.handler(_parameters(request, takes, bool(in_path)))
            else:
                answer = await route.handler()
            _send(response, answer)
        finally:
            if latency:
                latency.observe(perf_counter() - started)

    return respond


async def _body(request: Request, decoder: msgspec.json.Decoder[Any]) -> Any:
    body = await request.stream.read(messages.MAX_BODY_BYTES + 1)
    if len(body) > messages.MAX_BODY_BYTES:
        raise refusals.RefusalError(413, f"body: the limit is {messages.MAX_BODY_BYTES:,} bytes")
    if not body:
        raise InputError("body: it is empty; send a JSON object")
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise _naming_the_field(error) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"body: it is not JSON in UTF-8 ({error})") from None


def _parameters(request: Request, kind: type, in_path: bool) -> Any:
    given = {"user": _user_in(request)} if in_path else request.params
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise _naming_the_field(error) from None


def _user_in(request: Request) -> str:
    """The id as it was sent. The router decodes and tidies slashes, which would name another."""
    sent = request.scope["raw_path"].decode().removeprefix("/users/")
    with suppress(UnicodeDecodeError):
        if "/" not in sent:
            return unquote(sent, errors="strict")
    raise InputError("user: give /users/ID, percent-encoded in UTF-8 (a slash is %2F)")


def _naming_the_field(error: msgspec.ValidationError) -> InputError:
    """msgspec gives the field only as a JSON path at the end of its text."""
    text, _, path = str(error).partition(" - at `$.")
    return InputError(f"{path.removesuffix('`') or 'body'}: {text}")


def _send(response: Response, answer: Any) -> None:
    if answer is None:
        response.status = 204
    elif isinstance(answer, Document):
        response.data, response.content_type, policy = answer
        policy += "; frame-ancestors 'none'; base-uri 'none'"
        response.set_headers(_DOCUMENT_HEADERS | {"content-security-policy": policy})
    else:
        response.data = _encode(answer)
