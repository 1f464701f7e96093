"""Builds a service's FastAPI app from its routers."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline

from floorline_runtime.http import errors
from floorline_runtime.http.middleware import AuthAndBodyLimitMiddleware, ShutdownMiddleware
from floorline_runtime.http.routing import hot_routes
from floorline_runtime.identity.tokens import Tokens

_ERROR_RESPONSES = {"4XX": "What is wrong, and what to do", "5XX": "What has failed or is away"}


def build_app(
    name: str, summary: str, routers: Iterable[APIRouter], tokens: Tokens, max_body_bytes: int
) -> FastAPI:
    app = FastAPIOffline(
        title=f"Floorline {name}",
        summary=summary,
        version=version("floorline"),
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.add_middleware(AuthAndBodyLimitMiddleware, service=name, tokens=tokens, max_body_bytes=max_body_bytes)
    app.add_middleware(ShutdownMiddleware)
    errors.add_exception_handlers(app)
    for router in routers:
        app.include_router(router)
        app.router.routes[:0] = hot_routes(router)
    # Replacing this method is how FastAPI documents extending the OpenAPI document.
    generate_openapi = app.openapi
    app.openapi = lambda: _complete(generate_openapi())  # type: ignore[method-assign]
    return app


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    _add_auth_and_errors(document)
    _make_titles_unique(document)
    return document


def _make_titles_unique(document: dict[str, Any]) -> None:
    """FastAPI gives `X-Input` and `X-Output` one title, and client generators name classes by title."""
    for name, schema in document["components"]["schemas"].items():
        if name.endswith(("-Input", "-Output")):
            schema["title"] = name.replace("-", "")


def _add_auth_and_errors(document: dict[str, Any]) -> None:
    """Adds the bearer scheme and the problem response, which FastAPI cannot infer from the routes."""
    components = document.setdefault("components", {})
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    problem = errors.ProblemBody.model_json_schema(ref_template="#/components/schemas/{model}")
    components.setdefault("schemas", {}).update(problem.pop("$defs"), Problem=problem)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if path.startswith("/api/"):
                operation["security"] = [{"token": []}]
            for statuses, meaning in _ERROR_RESPONSES.items():
                operation["responses"][statuses] = {
                    "description": meaning,
                    "content": {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
                }
