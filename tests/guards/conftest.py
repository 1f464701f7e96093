import pytest

from floorline_contracts.bus import SERVICES
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver


@pytest.fixture(scope="module")
async def plex():
    async with PlexStandIn() as plex:
        yield plex


@pytest.fixture(scope="module")
async def receiver():
    async with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
async def documents(module_site):
    """Each service's OpenAPI document."""
    await module_site.start(*SERVICES)
    urls = {service: f"{module_site.replica(service).url}/openapi.json" for service in SERVICES}
    return {service: (await module_site.http.get(url)).json() for service, url in urls.items()}
