import pytest

from tests.outbox_sender.plant import SERVICES, Plant


@pytest.fixture
async def plant(shared_site):
    await shared_site.ensure(*SERVICES)
    async with Plant(shared_site) as plant:
        yield plant
