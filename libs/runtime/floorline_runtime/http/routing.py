"""API routes that read JSON exactly, ignore nothing in a request, and answer with exact JSON."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any, TypeVar, get_args, get_origin

from fastapi import APIRouter, Query, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.datastructures import Headers

from floorline_contracts.exact_json import BadJson, dumps, parse
from floorline_runtime.problems import Invalid, Malformed

ParamsT = TypeVar("ParamsT")

#: `wanted: InQuery[WriteFilter]` reads a model's fields from the query string.
InQuery = Annotated[ParamsT, Query()]


class Json(Response):
    """An endpoint returns one itself only to choose the status, such as 200 where 201 is usual."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return dumps(content)


def api_router(tag: str) -> APIRouter:
    # Naming 4XX keeps FastAPI's own 422 out of the OpenAPI document. app.py fills in the problem's shape.
    return APIRouter(tags=[tag], route_class=_ExactRoute, strict_content_type=False, responses={"4XX": {}})


class _ParsedRequest(Request):
    """The body is JSON whatever its Content-Type says (`curl -d` says a form), and `{}` if it is empty."""

    def __init__(self, request: Request, document: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._document = document
        self._headers = Headers(raw=[pair for pair in request.scope["headers"] if pair[0] != b"content-type"])

    async def body(self) -> bytes:
        return b"parsed"

    async def json(self) -> Any:
        return self._document


class _ExactRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Awaitable[object]], **options: Any) -> None:
        status = options.get("status_code") or 200

        # Left to itself, FastAPI would validate the result again and write each Decimal as text.
        @functools.wraps(endpoint)
        async def answer(**arguments: object) -> Response:
            result = await endpoint(**arguments)
            if isinstance(result, Response):
                return result
            return Response(status_code=status) if result is None else Json(result, status)

        super().__init__(path, answer, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        repeatable = {
            field.alias: _is_list(field.field_info.annotation)
            for field in get_flat_params(self.dependant)
            if not isinstance(field.field_info, params.Path | params.Header | params.Cookie)
        }

        async def check_and_handle(request: Request) -> Response:
            if request.scope["query_string"]:
                _check_query(request, repeatable)
            try:
                document = parse(await request.body() or b"{}")
            except BadJson as error:
                raise Malformed(str(error), code="bad-json") from None
            if self.body_field is None and document != {}:
                raise Invalid("This call takes no fields. Send `{}`, or no body.")
            return await handle(_ParsedRequest(request, document))

        return check_and_handle


def _is_list(annotation: object) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def _check_query(request: Request, repeatable: dict[str, bool]) -> None:
    seen = set()
    for name, _ in request.query_params.multi_items():
        if name not in repeatable:
            known = ", ".join(sorted(repeatable)) or "none"
            raise Invalid(f"{name}: is not a known query parameter. This call takes: {known}.", field=name)
        if name in seen and not repeatable[name]:
            raise Invalid(f"{name}: is given more than once.", field=name)
        seen.add(name)
