"""API routes that reject unknown input, and read and write JSON without passing numbers through floats."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_type_hints

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import Field, TypeAdapter
from starlette.datastructures import Headers
from starlette.routing import Route

from floorline_contracts.base import Key
from floorline_contracts.exact_json import BadJson, dumps, parse
from floorline_contracts.versioned import Versioned
from floorline_runtime.http.large_bodies import FailFastCheck, is_large, validate_body
from floorline_runtime.http.setup_changes import SETUP_CHANGE_KEY, is_dry_run
from floorline_runtime.problems import Invalid, Malformed

ParamsT = TypeVar("ParamsT")
EndpointT = TypeVar("EndpointT")

_HOT_PATH = "is_hot_path"

#: A parameter typed `InQuery[SomeModel]` is filled from the query string.
InQuery = Annotated[ParamsT, Query()]

IdempotencyKey = Annotated[
    Key | None,
    Header(
        alias="Idempotency-Key",
        description="Sent again with the same body, it gives the same record. With another, it is a 409.",
    ),
]


class Json(Response):
    """A JSON response with exact numbers. An endpoint builds one itself only to choose the status."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return dumps(content)


def api_router(tag: str) -> APIRouter:
    # Declaring 4XX keeps FastAPI's own 422 out of the OpenAPI document. app.py adds the problem's schema.
    return APIRouter(tags=[tag], route_class=_StrictRoute, strict_content_type=False, responses={"4XX": {}})


def hot_path(endpoint: EndpointT) -> EndpointT:
    """Marks an endpoint to be called without FastAPI's routing and dependency injection, to save CPU time.

    It must take only a `caller` and a `body`. Its checks, errors and OpenAPI entry stay the same.
    """
    setattr(endpoint, _HOT_PATH, True)
    return endpoint


class _JsonRequest(Request):
    """A request whose body is already parsed, so that FastAPI validates our exact numbers."""

    def __init__(self, request: Request, body: bytes, document: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._raw_body = body
        self._document = document

    @functools.cached_property
    def headers(self) -> Headers:
        """Omits Content-Type, so that FastAPI takes any body as JSON: `curl -d` labels its body a form."""
        return Headers(raw=[pair for pair in self.scope["headers"] if pair[0] != b"content-type"])

    async def body(self) -> bytes:
        return self._raw_body

    async def json(self) -> Any:
        return self._document


@dataclass(frozen=True)
class _DeclaredInput:
    query_names: frozenset[str]
    repeatable_names: frozenset[str]
    has_body: bool


class _StrictRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Awaitable[object]], **options: Any) -> None:
        status = options.get("status_code") or 200

        # Given anything but a Response, FastAPI would validate it again and write each Decimal as a string.
        @functools.wraps(endpoint)
        async def respond(**arguments: object) -> Response:
            result = await endpoint(**arguments)
            if isinstance(result, Response):
                return result
            if isinstance(result, Versioned):
                return Json(result, status, {"ETag": result.etag})
            return Response(status_code=status) if result is None else Json(result, status)

        self._declared_dependencies = options.get("dependencies")
        super().__init__(path, respond, **options)

    @functools.cached_property
    def _declared_input(self) -> _DeclaredInput:
        """What the endpoint accepts, read from OpenAPI, which is FastAPI's only public account of it.

        It takes a few milliseconds for each route, so it is computed on first use and not at start-up.
        """
        input_only = APIRoute(
            self.path,
            self.endpoint,
            methods=["POST"],
            dependencies=self._declared_dependencies,
            response_model=None,
        )
        [path_item] = get_openapi(title="input", version="1", routes=[input_only])["paths"].values()
        operation = path_item["post"]
        query = [parameter for parameter in operation.get("parameters", []) if parameter["in"] == "query"]
        return _DeclaredInput(
            query_names=frozenset(parameter["name"] for parameter in query),
            repeatable_names=frozenset(
                parameter["name"] for parameter in query if _allows_array(parameter["schema"])
            ),
            has_body="requestBody" in operation,
        )

    @functools.cached_property
    def _large_body_check(self) -> FailFastCheck:
        assert self.body_field
        field = self.body_field.field_info
        return FailFastCheck(Annotated[field.annotation, Field(), *field.metadata])

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_and_handle(request: Request) -> Response:
            return await handle(_JsonRequest(request, *await self._read_checked(request)))

        return check_and_handle

    def as_plain_route(self) -> Route:
        """The same endpoint as a Starlette route. See `hot_path`."""
        parameters = get_type_hints(self.endpoint, include_extras=True)
        assert parameters.keys() - {"return"} == {"caller", "body"}
        assert not self._declared_dependencies
        [needs] = parameters["caller"].__metadata__
        adapter: TypeAdapter[Any] = TypeAdapter(parameters["body"])

        async def handle(request: Request) -> Response:
            _, document = await self._read_checked(request)
            caller = await needs.dependency(request)
            response: Response = await self.endpoint(
                caller=caller, body=validate_body(adapter.validate_python, document)
            )
            return response

        return Route(self.path, handle, methods=self.methods, include_in_schema=False)

    async def _read_checked(self, request: Request) -> tuple[bytes, Any]:
        """The body and its parsed form, after the checks that FastAPI lacks."""
        if is_dry_run() and SETUP_CHANGE_KEY not in (self.openapi_extra or {}):
            raise Invalid("A dry run takes only changes to the set-up.", code="no-dry-run")
        if request.scope["query_string"]:
            _check_query(request, self._declared_input)
        body = await request.body() or b"{}"
        try:
            document = parse(body)
        except BadJson as error:
            raise Malformed(str(error), code="bad-json") from None
        if document != {} and not self._declared_input.has_body:
            raise Invalid("This call takes no fields. Send `{}`, or no body.")
        if self.body_field and is_large(body):
            self._large_body_check.check(document)
        return body, document


def hot_routes(router: APIRouter) -> list[Route]:
    """Plain routes for the router's `hot_path` endpoints. They must be tried before the router."""
    return [
        route.as_plain_route()
        for route in router.routes
        if isinstance(route, _StrictRoute) and hasattr(route.endpoint, _HOT_PATH)
    ]


def _allows_array(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "array" or any(map(_allows_array, schema.get("anyOf", [])))


def _check_query(request: Request, declared: _DeclaredInput) -> None:
    """Rejects unknown and repeated query parameters, which FastAPI would silently drop."""
    seen = set()
    for name, _ in request.query_params.multi_items():
        if name not in declared.query_names:
            known = ", ".join(sorted(declared.query_names)) or "none"
            raise Invalid(f"{name}: is not a known query parameter. This call takes: {known}.", field=name)
        if name in seen and name not in declared.repeatable_names:
            raise Invalid(f"{name}: is given more than once.", field=name)
        seen.add(name)
