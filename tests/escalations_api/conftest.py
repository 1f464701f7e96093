import pytest

from tests.escalations_api.tracing import Line


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure("escalations-api")
    return await shared_site.company()


@pytest.fixture(scope="module")
async def gateway(module_site):
    """line-gateway's place on the bus of a site that runs only escalations-api."""
    await module_site.ensure("escalations-api")
    return await module_site.play("line-gateway")


@pytest.fixture
async def plant(module_site, gateway):
    """The admin of a new company on that site."""
    return await module_site.company()


@pytest.fixture
def line(plant):
    return Line(plant)
