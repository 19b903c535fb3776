"""The paths around the model's operations: the page, health, metrics and the OpenAPI document."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, PlainTextResponse
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from goeswith import __version__
from goeswith.serving.access import Access
from goeswith.serving.messages import Health, Refusal
from goeswith.serving.metrics import Metrics
from goeswith.serving.operations import Operation
from goeswith.serving.served import ModelFile

OPEN_PATHS = ("/", "/health")
"""These need no token: the page holds no data, and without one /health gives the status alone."""
PATHS = (*OPEN_PATHS, "/metrics", "/openapi.json")

_PAGE_POLICY = "connect-src 'self'; img-src data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
_REFERENCE = "#/components/schemas/{model}"


def site(file: ModelFile, metrics: Metrics, access: Access) -> FastAPI:
    """The FastAPI application. It follows the model file for as long as it runs."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with file.watched(metrics.count_load):
            yield

    # Without a URL for the document FastAPI adds no /docs, which would load scripts from the network.
    app = FastAPI(title="goeswith", version=__version__, openapi_url=None, redirect_slashes=False, lifespan=lifespan)
    html = files(__package__).joinpath("page.html").read_text(encoding="utf-8")

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(html, headers={"content-security-policy": _PAGE_POLICY})

    @app.get("/health", operation_id="health", response_model_exclude_none=True)
    async def health(request: Request) -> Health:
        """Answers once the model is warm. A server with a token tells only the status to a client without it."""
        served, error = file.served, file.error
        status = "ok" if error is None else "degraded"
        if not access.admits(dict(request.headers.raw).get(b"authorization", b"")):
            return Health(status=status)
        name = type(served.subject.model).__name__
        return Health(status=status, model=name, loaded=served.loaded, operations=list(served.operations), error=error)

    @app.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
    def prometheus_metrics() -> PlainTextResponse:
        """Requests, their times and model loads, summed over the workers."""
        return PlainTextResponse(metrics.render(), media_type="text/plain; version=0.0.4")

    @app.get("/openapi.json", include_in_schema=False)
    def openapi() -> dict[str, Any]:
        return _document(app.openapi(), file.served.operations, access)

    return app


def _document(own: dict[str, Any], operations: dict[str, Operation], access: Access) -> dict[str, Any]:
    """FastAPI's ``own`` document, with the operations that the present model offers."""
    kinds: list[type[BaseModel]] = [
        Refusal,
        *(kind for each in operations.values() for kind in (each.reply, each.batch) if kind),
    ]
    _, definitions = models_json_schema([(kind, "validation") for kind in kinds], ref_template=_REFERENCE)
    document = {
        **own,
        "paths": {path: _methods(path[1:], operation) for path, operation in operations.items()} | own["paths"],
        "components": {"schemas": own["components"]["schemas"] | definitions["$defs"]},
    }
    if access.token is not None:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        document["paths"]["/health"] = {"get": own["paths"]["/health"]["get"] | {"security": []}}
    return document


def _methods(name: str, operation: Operation) -> dict[str, Any]:
    query = operation.query.model_json_schema()
    parameters = [
        {
            "name": field,
            "in": "query",
            "required": field in query.get("required", ()),
            "description": schema.get("description", schema["title"]),
            # A query has no null: an optional field is left out.
            "schema": schema.get("anyOf", [schema])[0],
        }
        for field, schema in query["properties"].items()
    ]
    reply = _reference(operation.reply)
    methods = {"get": _method(name, operation.summary, reply) | {"parameters": parameters}}
    if operation.batch is not None:
        results = {
            "type": "object",
            "required": ["results"],
            "properties": {"results": {"type": "array", "items": reply}},
        }
        body = {"required": True, "content": _json(_reference(operation.batch))}
        methods["post"] = _method(f"{name}_batch", f"{operation.summary}, in a batch", results) | {"requestBody": body}
    return methods


def _method(name: str, summary: str, reply: dict[str, Any]) -> dict[str, Any]:
    responses = {
        "200": {"description": "The answer.", "content": _json(reply)},
        "4XX": {"description": "What is wrong with the request.", "content": _json(_reference(Refusal))},
    }
    return {"operationId": name, "summary": summary, "responses": responses}


def _reference(kind: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=kind.__name__)}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
