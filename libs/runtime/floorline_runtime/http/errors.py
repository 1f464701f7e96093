"""Every error leaves as RFC 9457 problem JSON."""

from http import HTTPStatus
from typing import Any

import asyncpg
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from floorline_contracts.base import Model, place
from floorline_contracts.exact_json import dumps
from floorline_runtime.problems import Invalid, Problem

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Mistake(Model):
    field: str
    message: str


class ProblemBody(Model):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    errors: list[Mistake] = []


def _respond(status: int, code: str, detail: str, mistakes: list[Mistake] | None = None) -> Response:
    body = ProblemBody(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, errors=mistakes or []
    )
    return Response(dumps(body), status, _HEADERS.get(status), MEDIA_TYPE)


def problem_response(problem: Problem) -> Response:
    mistakes = [Mistake(field=problem.field, message=problem.detail)] if problem.field else []
    return _respond(problem.status, problem.code, problem.detail, mistakes)


def _mistake(error: dict[str, Any]) -> Mistake:
    source, *path = error["loc"]
    message = "is not a known field" if error["type"] == "extra_forbidden" else error["msg"]
    return Mistake(field=place(tuple(path)) or source, message=message.removeprefix("Value error, "))


def install(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def ours(_request: Request, problem: Problem) -> Response:
        return problem_response(problem)

    @app.exception_handler(RequestValidationError)
    async def not_valid(_request: Request, error: RequestValidationError) -> Response:
        mistakes = [_mistake(each) for each in error.errors()[:20]]
        detail = "; ".join(f"{mistake.field}: {mistake.message}" for mistake in mistakes[:5])
        return _respond(Invalid.status, Invalid.code, detail, mistakes)

    @app.exception_handler(asyncpg.DataError)
    @app.exception_handler(asyncpg.ProgramLimitExceededError)
    async def not_storable(_request: Request, error: asyncpg.PostgresError) -> Response:
        # The error's own text may quote a value, and that may be a secret.
        kind = type(error).__name__.removesuffix("Error")
        return _respond(Invalid.status, Invalid.code, f"A value in the request is out of range ({kind}).")

    @app.exception_handler(ClientDisconnect)
    async def caller_left(_request: Request, _error: ClientDisconnect) -> Response:
        return _respond(400, "malformed", "The request broke off.")  # unread, but no error in our log

    @app.exception_handler(HTTPException)
    async def not_routed(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        response = _respond(error.status_code, code, f"{request.method} {request.url.path}: {error.detail}.")
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def our_fault(_request: Request, _error: Exception) -> Response:
        return _respond(500, "internal", "Floorline failed on this request. The service's log has the cause.")
