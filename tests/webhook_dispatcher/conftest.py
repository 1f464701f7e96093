import pytest

from floorline_sim.receiver import Receiver
from tests.webhook_dispatcher.plant import DISPATCHER, Plant


@pytest.fixture
async def receiver():
    async with Receiver() as receiver:
        yield receiver


@pytest.fixture
async def plant(shared_site, receiver):
    await shared_site.ensure(DISPATCHER)
    plant = Plant(await shared_site.company(), receiver)
    yield plant
    await plant.remove_webhooks()
