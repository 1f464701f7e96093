"""Strict routes depend on how FastAPI describes an endpoint and reads a body. These fail if that changes."""

from decimal import Decimal
from typing import Annotated

import httpx
import pytest
from fastapi import Depends, FastAPI, Header, Query, Request

from floorline_contracts.base import Input
from floorline_runtime.http.app import build_app
from floorline_runtime.http.callers import Integrator
from floorline_runtime.http.errors import add_exception_handlers
from floorline_runtime.http.routing import InQuery, api_router, hot_path
from floorline_runtime.identity.caller import Caller, Grant
from floorline_runtime.problems import Conflict


class PartFilter(Input):
    line_id: str | None = None
    lot: list[str] | None = None


class NewPart(Input):
    weight: Decimal


def site_in_query(site: str = ""):
    return site


@pytest.fixture
async def http():
    router = api_router("parts")

    @router.get("/parts")
    async def list_parts(wanted: InQuery[PartFilter]):
        return wanted

    @router.get("/parts/{number}", dependencies=[Depends(site_in_query)], include_in_schema=False)
    async def get_part(
        number: int, form: Annotated[str, Query(alias="format")] = "", shift: Annotated[str, Header()] = ""
    ):
        return [number, form, shift]

    @router.post("/parts")
    async def add_part(part: NewPart, request: Request):
        return [part.weight, (await request.body()).decode()]

    app = FastAPI()
    add_exception_handlers(app)
    app.include_router(router)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://parts.test") as client:
        yield client


async def test_only_a_list_parameter_may_be_repeated(http):
    assert (await http.get("/parts?lineId=1&lot=a&lot=b")).json() == {"lineId": "1", "lot": ["a", "b"]}
    assert (await http.get("/parts?lineId=1&lineId=2")).json()["detail"] == "lineId: is given more than once."


async def test_aliases_and_the_parameters_of_dependencies_are_known(http):
    assert (await http.get("/parts/7?format=csv&site=1", headers={"shift": "B"})).json() == [7, "csv", "B"]


@pytest.mark.parametrize("name", ["number", "shift", "form"])
async def test_a_path_parameter_a_header_or_a_python_name_is_no_query_parameter(http, name):
    problem = (await http.get(f"/parts/7?{name}=1")).json()
    assert problem["detail"] == f"{name}: is not a known query parameter. This call takes: format, site."


@pytest.mark.parametrize("content_type", ["application/json", "application/x-www-form-urlencoded"])
async def test_fastapi_validates_the_exactly_parsed_body(http, content_type):
    response = await http.post("/parts", content='{"weight":1.10}', headers={"Content-Type": content_type})
    assert response.text == r'[1.10,"{\"weight\":1.10}"]'


class TokensNamedAfterRoles:
    async def check(self, role):
        return Caller(company_id="c", user_id="u", name=role, full_name=role, grants=(Grant(role=role),))


def parts_app(mark):
    router = api_router("parts")

    @router.post("/api/parts", status_code=202)
    @mark
    async def add_part(caller: Integrator, body: NewPart) -> NewPart:
        if not body.weight:
            raise Conflict(f"{caller.name} weighed nothing.")
        return body

    return build_app("parts", "Takes parts.", [router], TokensNamedAfterRoles(), max_body_bytes=100)


@pytest.fixture(scope="module")
def hot_and_usual():
    return parts_app(hot_path), parts_app(lambda endpoint: endpoint)


@pytest.mark.parametrize(
    ("call", "role", "body", "status"),
    [
        ("POST /api/parts", "integrator", '{"weight":1.10}', 202),
        ("POST /parts/api/parts", "admin", '{"weight":1}', 202),
        ("POST /api/parts", "integrator", '{"weight":0}', 409),
        ("POST /api/parts", "packer", '{"weight":"heavy"}', 403),
        ("POST /api/parts", "integrator", '{"weight":"heavy","colour":1}', 422),
        ("POST /api/parts", "integrator", "", 422),
        ("POST /api/parts", "integrator", "null", 422),
        ("POST /api/parts", "integrator", "[]", 422),
        ("POST /api/parts", "integrator", "{", 400),
        ("POST /api/parts", "integrator", " " * 101, 413),
        ("POST /api/parts?wait=1", "integrator", '{"weight":1}', 422),
        ("PUT /api/parts", "integrator", '{"weight":1}', 405),
        ("GET /openapi.json", "integrator", "", 200),
    ],
)
async def test_a_hot_path_answers_as_the_usual_route_does(hot_and_usual, call, role, body, status):
    answers = []
    for app in hot_and_usual:
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://parts.test"
        ) as http:
            answer = await http.request(
                *call.split(), content=body, headers={"Authorization": f"Bearer {role}"}
            )
        answers.append((answer.status_code, answer.headers.raw, answer.text))
    assert answers[0] == answers[1]
    assert answers[0][0] == status
