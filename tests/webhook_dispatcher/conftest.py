import pytest

from floorline_cli.stack.process import free_port
from floorline_sim.receiver import Receiver
from tests.webhook_dispatcher.plant import DISPATCHER, Plant


@pytest.fixture
async def receiver():
    """On a port that is its own while it is down, and that no other test's webhook still calls."""
    async with Receiver(free_port()) as receiver:
        yield receiver


@pytest.fixture
async def plant(shared_site, receiver):
    await shared_site.ensure(DISPATCHER)
    plant = Plant(await shared_site.company(), receiver)
    yield plant
    await plant.remove_webhooks()
