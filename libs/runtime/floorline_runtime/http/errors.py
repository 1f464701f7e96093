"""Exception handlers that turn every error into an RFC 9457 problem response."""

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

#: An error's place and message can quote the request.
_MAX_ERROR_LENGTH = 2000

_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class FieldError(Model):
    field: str
    message: str


class ProblemBody(Model):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    errors: list[FieldError] = []


def _respond(status: int, code: str, detail: str, field_errors: list[FieldError] | None = None) -> Response:
    body = ProblemBody(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, errors=field_errors or []
    )
    return Response(dumps(body), status, _HEADERS_BY_STATUS.get(status), MEDIA_TYPE)


def problem_response(problem: Problem) -> Response:
    field_errors = [FieldError(field=problem.field, message=problem.detail)] if problem.field else []
    return _respond(problem.status, problem.code, problem.detail, field_errors)


def _field_error(error: dict[str, Any]) -> FieldError:
    source, *path = error["loc"]
    message = "is not a known field" if error["type"] == "extra_forbidden" else error["msg"]
    field, message = place(tuple(path)) or source, message.removeprefix("Value error, ")
    return FieldError(field=field[:_MAX_ERROR_LENGTH], message=message[:_MAX_ERROR_LENGTH])


def add_exception_handlers(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def on_problem(_request: Request, problem: Problem) -> Response:
        return problem_response(problem)

    @app.exception_handler(RequestValidationError)
    async def on_validation_error(_request: Request, error: RequestValidationError) -> Response:
        field_errors = [_field_error(each) for each in error.errors()[:20]]
        detail = "; ".join(f"{each.field}: {each.message}" for each in field_errors[:5])
        return _respond(Invalid.status, Invalid.code, detail, field_errors)

    @app.exception_handler(asyncpg.DataError)
    @app.exception_handler(asyncpg.ProgramLimitExceededError)
    async def on_unstorable_value(_request: Request, _error: asyncpg.PostgresError) -> Response:
        # The error's own text may quote a value, and that may be a secret.
        return _respond(Invalid.status, Invalid.code, "A value in the request is out of range.")

    @app.exception_handler(ClientDisconnect)
    async def on_client_disconnect(_request: Request, _error: ClientDisconnect) -> Response:
        # Nobody reads this response. Handling the exception keeps it out of the error log.
        return _respond(400, "malformed", "The request broke off.")

    @app.exception_handler(HTTPException)
    async def on_http_exception(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        response = _respond(error.status_code, code, f"{request.method} {request.url.path}: {error.detail}.")
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def on_unexpected_error(_request: Request, _error: Exception) -> Response:
        return _respond(500, "internal", "Floorline failed on this request. The service's log has the cause.")
