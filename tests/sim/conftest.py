import pytest

from tests.sim.bench import Broker


@pytest.fixture(scope="session")
async def bench_broker(tmp_path_factory):
    async with Broker(tmp_path_factory.mktemp("bench-broker")) as broker:
        yield broker
