"""Strict routes depend on how FastAPI describes an endpoint and reads a body. These fail if that changes."""

from decimal import Decimal
from typing import Annotated

import httpx
import pytest
from fastapi import Depends, FastAPI, Header, Query, Request

from floorline_contracts.base import Input
from floorline_runtime.http.errors import add_exception_handlers
from floorline_runtime.http.routing import InQuery, api_router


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
