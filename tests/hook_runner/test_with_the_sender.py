"""hook-runner beside the real outbox-sender."""

from decimal import Decimal

import pytest

from floorline_sim.plex import PlexStandIn
from tests.hook_runner.plant import Company, Plant

SCRAP = {"quantity": 3, "reason": "Burr", "container": "S1"}


@pytest.fixture
async def plex():
    async with PlexStandIn() as plex:
        yield plex


@pytest.fixture
async def company(shared_site, plex):
    await shared_site.ensure("hook-runner", "outbox-sender")
    company = await Plant(shared_site).company()
    await company.account.outbox.put("/api/plex", plex.settings)
    workcenter = {"siteId": "north", "plexKey": 7, "plexCode": "PRESS-7"}
    await company.account.outbox.put("/api/workcenters/press-7", workcenter)
    return company


async def submit(company: Company, path, body, state="sent"):
    made = await company.account.outbox.post(path, body)
    return await company.account.outbox.when(f"{path}/{made['id']}", state=state)


async def test_a_patch_reaches_plex_and_a_trial_replays_the_write(company, plex):
    await company.hook("return {patch: {quantity: context.request.quantity * 1.1}}")
    await company.hook("return context.request", when="after")
    sent = await submit(company, "/api/writes", {"kind": "scrap", "workcenter": "press-7", "request": SCRAP})
    assert "A hook changed quantity." in sent["result"]
    assert [Decimal("3.3") in booking.values() for booking in plex.bookings("scrap")] == [True]
    _, after = await company.executions(2, correlationId=sent["correlationId"])
    assert after["output"]["quantity"] == Decimal("3.3")

    draft = {
        "transaction": "shop_floor.scrap",
        "when": "before",
        "source": "const main = () => ({veto: true})",
    }
    [run] = (await company.api.post("/api/hooks/trial", draft))["runs"]
    assert (run["ref"], run["outcome"]) == (f"write:{sent['id']}", "stopped")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/writes", {"kind": "scrap", "workcenter": "press-7", "request": SCRAP}),
        ("/api/moves", {"kind": "container_move", "container": "S1", "request": {"location": "Dock"}}),
    ],
)
async def test_a_sample_has_the_fields_of_the_real_thing(company, path, body):
    test_path = f"/api/hooks/{(await company.hook('', body['kind'], 'after'))['id']}/test"
    sample = await company.api.post(test_path)
    await submit(company, path, body)
    latest = await company.api.post(test_path)
    [real] = await company.executions(1, test=False)

    assert (sample["builtFrom"], latest["builtFrom"]) == ("sample", "latest")
    assert latest["input"] == real["input"] | {"surface": "setup_test", "test": True, "user": "admin"}
    for part in ("request", "details", "result"):
        assert sample["input"][part].keys() == real["input"][part].keys()
