"""The OpenAPI document, from the routes and the types of their messages."""

import inspect
from importlib.metadata import version
from types import NoneType
from typing import Any

import msgspec

from offbeat.server.messages import Document, Refusal
from offbeat.server.refusals import MEANINGS
from offbeat.server.routes import Route


def openapi(routes: list[Route], keyed: bool) -> Document:
    components: dict[str, Any] = {}

    def content(kind: Any) -> dict[str, Any]:
        if kind is NoneType:
            return {}
        if kind is Document:
            return {"content": {"text/plain": {"schema": {"type": "string"}}}}
        (schema,), named = msgspec.json.schema_components(
            [kind], ref_template="#/components/schemas/{name}"
        )
        components.update(named)
        return {"content": {"application/json": {"schema": schema}}}

    refusals = {
        status: {"description": text} | content(Refusal) for status, text in MEANINGS.items()
    }
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        answer = {"description": "Done."} | content(route.gives)
        operation: dict[str, Any] = {
            "operationId": route.handler.__name__,
            "description": inspect.getdoc(route.handler),
            "security": [{"key": []}] if keyed and not route.public else [],
            "responses": {204 if route.gives is NoneType else 200: answer} | refusals,
        }
        if route.method == "POST":
            operation["requestBody"] = {"required": True} | content(route.takes)
        elif route.takes:
            operation["parameters"] = _parameters(route)
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Offbeat", "version": version("offbeat")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
    return Document(msgspec.json.encode(document), "application/json")


def _parameters(route: Route) -> list[dict[str, Any]]:
    fields = msgspec.json.schema(route.takes)["$defs"][route.takes.__name__]
    place = "path" if "{" in route.path else "query"
    return [
        {"name": name, "in": place, "required": name in fields["required"], "schema": schema}
        for name, schema in fields["properties"].items()
    ]
