import pytest

from tests.line_gateway.plant import running


@pytest.fixture
async def floor_site(shared_site):
    await shared_site.ensure("escalations-api", "line-gateway")
    return shared_site


@pytest.fixture
async def plant(floor_site):
    async with running(floor_site) as plant:
        yield plant
