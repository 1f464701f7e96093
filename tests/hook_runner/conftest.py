import pytest

from floorline_sim.mail import MailCatcher
from floorline_sim.receiver import Receiver
from tests.hook_runner.plant import Plant
from tests.support.site import Site


@pytest.fixture(scope="session")
async def catcher():
    async with MailCatcher() as catcher:
        yield catcher


@pytest.fixture(scope="session")
async def plant(servers, tmp_path_factory, catcher):
    async with Site(servers, tmp_path_factory.mktemp("hooks")) as site:
        yield await Plant(site).start(
            smtp_url=f"smtp://{catcher.host}:{catcher.port}",
            mail_from="floorline@plant.example",
            mail_retry_sec=0.02,
        )


@pytest.fixture
async def company(plant):
    return await plant.company()


@pytest.fixture
async def receiver():
    async with Receiver() as receiver:
        yield receiver
