"""The routes. A handler's types and docstring are its part of the OpenAPI document."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath
from typing import Any, NamedTuple, get_type_hints

from offbeat.server.messages import Document
from offbeat.server.service import Service

_MEDIA = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class Route(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    #: Whether it needs no key, as it tells nothing about a user or an item.
    public: bool = False
    #: Whether its answer depends on the products, and so waits for any that were just posted.
    reads_products: bool = True

    @property
    def takes(self) -> Any:
        """The type of the body of a POST; else that of the path's or the query's parameters."""
        return get_type_hints(self.handler).get("request")

    @property
    def gives(self) -> Any:
        return get_type_hints(self.handler)["return"]


def api_routes(service: Service) -> list[Route]:
    return [
        Route("POST", "/recommend", service.recommend),
        Route("POST", "/similar", service.similar),
        Route("POST", "/together", service.together),
        Route("POST", "/audience", service.audience),
        Route("POST", "/shelves", service.shelves),
        Route("POST", "/predict", service.predict),
        Route("POST", "/contexts", service.contexts),
        Route("POST", "/history", service.history),
        Route("POST", "/events", service.record, reads_products=False),
        Route("POST", "/items", service.products.record_items),
        Route("GET", "/users/{user}", service.read_user),
        Route("DELETE", "/users/{user}", service.delete, reads_products=False),
        Route("GET", "/model", service.model),
        Route("GET", "/items", service.items),
        Route("GET", "/values", service.values),
        Route("GET", "/users", service.users),
        Route("POST", "/impressions", service.experiments.record_impression),
        Route("GET", "/experiment", service.experiments.experiment),
        Route("GET", "/experiment/report", service.experiments.experiment_report),
        Route("GET", "/experiment/page", service.experiments.experiment_page, public=True),
        Route("GET", "/health", service.health, public=True, reads_products=False),
        Route("GET", "/metrics", service.metrics, reads_products=False),
    ]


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

    return Route("GET", path, send, public=True, reads_products=False)
