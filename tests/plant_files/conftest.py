import shutil

import pytest

from floorline_contracts.bus import SERVICES
from floorline_sim.receiver import Receiver
from tests.plant_files.plant import floorline, furnish


@pytest.fixture(scope="module")
async def receiver():
    async with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
async def exported(shared_site, receiver, tmp_path_factory):
    """The folder of a test install that has every kind of record. No test changes it."""
    await shared_site.ensure(*SERVICES)
    admin, folder = await shared_site.company(), tmp_path_factory.mktemp("exported")
    await furnish(admin, receiver.url)
    await floorline(admin, "export", folder)
    return folder


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "plant")


@pytest.fixture
async def empty(shared_site, exported):
    return await shared_site.company()


@pytest.fixture
async def copy(empty, exported):
    """An install that matches the folder."""
    await floorline(empty, "apply", exported, "--use-all-addresses")
    return empty
