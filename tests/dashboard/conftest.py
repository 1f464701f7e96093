import pytest

from floorline_contracts.bus import SERVICES
from floorline_sim.line import SimLine
from floorline_sim.plex import PlexStandIn
from tests.dashboard.windows import ThriftyVisitor
from tests.support.plant import apply_line, line_with_workcenters


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure(*SERVICES)
    return await shared_site.company()


@pytest.fixture(scope="session")
def spare_windows():
    return []


@pytest.fixture
async def browser(chromium, spare_windows, shared_site, admin):
    visitor = ThriftyVisitor(chromium, spare_windows, shared_site.replica("escalations-api").url)
    yield visitor
    assert await visitor.close() == []


@pytest.fixture
async def plex(admin):
    async with PlexStandIn() as plex:
        await admin.outbox.put("/api/plex", plex.settings)
        yield plex


@pytest.fixture
async def sim(shared_site, admin):
    """The example line, with its machines running."""
    line, broker = line_with_workcenters(), shared_site.mosquitto
    async with SimLine(line, "127.0.0.1", broker.port, await apply_line(admin, line)) as sim:
        yield sim
