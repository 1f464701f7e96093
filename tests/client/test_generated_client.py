"""The stock openapi-python-client makes a whole client of each service, which reads the real answers."""

import asyncio
import importlib
import inspect
import os
import re
import sys
from pathlib import Path

import pytest

from floorline_contracts.bus import SERVICES, snake_name
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.guards.furnished import MARK, furnish
from tests.support.plant import route

GENERATOR = Path(__file__).with_name("generator")

#: The stream never ends, and the certificate needs a connector.
NOT_READ = {"/api/stream", "/api/sources/connector-certificate"}


async def run(*command, **environment):
    process = await asyncio.create_subprocess_exec(
        *command,
        env=os.environ | environment,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    assert process.returncode == 0, output.decode()


class GeneratedClient:
    def __init__(self, package, document, url, token):
        self.document = document
        self.models = importlib.import_module(f"{package.name}.models")
        self.client = importlib.import_module(package.name).AuthenticatedClient(
            url, token, raise_on_unexpected_status=True, httpx_args={"trust_env": False}
        )
        #: The name of each call's module, by its method and its path with `{}` for each parameter.
        self.modules = {}
        for file in package.glob("api/*/[!_]*.py"):
            method, path = re.search(r'"method": "(\w+)",\s*"url": "(.*?)"', file.read_text()).groups()
            self.modules[method, unnamed(path)] = f"{package.name}.api.{file.parent.name}.{file.stem}"

    def function(self, method, path):
        return importlib.import_module(self.modules[method, unnamed(path)]).asyncio_detailed

    async def call(self, method, path, *arguments, **named):
        return await self.function(method, path)(*arguments, client=self.client, **named)


def unnamed(path):
    return re.sub(r"\{\w+\}", "{}", path)


@pytest.fixture(scope="module")
async def furnished(shared_site):
    await shared_site.ensure(*SERVICES)
    async with PlexStandIn() as plex, Receiver() as receiver:
        yield await furnish(shared_site, plex, receiver)


@pytest.fixture(scope="module")
async def clients(shared_site, furnished, tmp_path_factory):
    await run("sh", GENERATOR / "install.sh")
    folder = tmp_path_factory.mktemp("clients")
    (folder / "config.yml").write_text("post_hooks: []")  # they only format the code
    made = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        for service in SERVICES:
            url, package = shared_site.replica(service).url, folder / f"{snake_name(service)}_client"
            document = await shared_site.http.get(f"{url}/openapi.json")
            package.with_suffix(".json").write_bytes(document.content)
            await run(
                *(sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"),
                *("--path", package.with_suffix(".json"), "--config", folder / "config.yml"),
                *("--meta", "none", "--output-path", package),
                PYTHONPATH=str(GENERATOR / ".installed"),
            )
            importlib.invalidate_caches()
            made[service] = GeneratedClient(package, document.json(), url, furnished.admin.token)
        yield made
    for generated in made.values():
        await generated.client.get_async_httpx_client().aclose()


@pytest.mark.parametrize("service", SERVICES)
def test_every_call_has_its_function(clients, service):
    generated = clients[service]
    calls = {(method, path) for path, methods in generated.document["paths"].items() for method in methods}
    assert set(generated.modules) == {(method, unnamed(path)) for method, path in calls}
    for call in calls:
        assert inspect.iscoroutinefunction(generated.function(*call))


@pytest.mark.parametrize("service", SERVICES)
async def test_every_read_gives_a_model_that_knows_all_of_its_fields(clients, furnished, service):
    generated, read = clients[service], []
    for path, methods in generated.document["paths"].items():
        if "get" not in methods or path in NOT_READ:
            continue
        parameters = inspect.signature(generated.function("get", path)).parameters.values()
        required = [
            each.name for each in parameters if each.kind is each.KEYWORD_ONLY and each.default is each.empty
        ]
        samples = {"site_id": "site-1", "line_id": MARK, "machine_id": "cut-01"}
        query = {name: samples.get(name, MARK) for name in required if name != "client"}
        answer = await generated.call("get", path, *furnished.parameters(path).values(), **query)
        assert answer.parsed is not None, path
        if answer.status_code == 200 and hasattr(answer.parsed, "__attrs_attrs__"):
            assert list(undeclared_fields(answer.parsed)) == [], path
            read.append(path)
    assert len(read) >= 10


def undeclared_fields(value):
    """A model with no fields of its own stands for a free-form object."""
    if isinstance(value, list):
        for item in value:
            yield from undeclared_fields(item)
    declared = [each.name for each in getattr(value, "__attrs_attrs__", ()) if each.init]
    if declared:
        yield from (f"{type(value).__name__}.{name}" for name in getattr(value, "additional_properties", ()))
    for name in declared:
        yield from undeclared_fields(getattr(value, name))


async def test_a_line_is_saved_and_a_route_is_started_twice(clients):
    gateway, path = clients["line-gateway"], "/api/lines/{siteId}/{lineId}"
    line = (await gateway.call("get", path, "site-1", MARK)).parsed
    file = gateway.models.LineFileInput.from_dict(line.file.to_dict() | {"hopTimeout": "45m"})
    saved = await gateway.call("put", path, "site-1", MARK, body=file, if_match=line.etag)
    assert saved.parsed.file.hop_timeout == "45m"
    stale = await gateway.call("put", path, "site-1", MARK, body=file, if_match=line.etag)
    assert stale.parsed.code == "version-conflict"

    body = gateway.models.NewRoute.from_dict(route("twice", "U-twice", line_id=MARK))
    first, second = [await gateway.call("post", "/api/routes", body=body) for _ in range(2)]
    assert (first.status_code, second.status_code) == (201, 200)
    assert second.parsed.id == first.parsed.id


@pytest.mark.parametrize(
    ("service", "method", "path", "statuses"),
    [
        ("escalations-api", "post", "/api/holds", {"200", "201", "202"}),
        ("line-gateway", "put", "/api/lines/{siteId}/{lineId}/machines/{machineId}/order", {"200", "202"}),
    ],
)
def test_each_status_of_success_is_declared_and_so_is_an_outage(clients, service, method, path, statuses):
    assert set(clients[service].document["paths"][path][method]["responses"]) == statuses | {"4XX", "5XX"}
