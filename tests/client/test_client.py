import asyncio
from decimal import Decimal

import pytest

from floorline import ApiError, Client, Unanswered, Unreachable
from tests.escalations_api.helpers import ROWS, act, ids, keyed, park, resolve
from tests.support.waiting import until


def client_of(account):
    return Client(account.site.replica("escalations-api").url, account.token)


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure("escalations-api")
    return await shared_site.company()


@pytest.fixture
async def client(admin):
    async with client_of(admin) as client:
        yield client


async def test_ask_needs_only_the_grant_to_park_and_a_second_run_gets_the_same_answer(admin):
    planner = await admin.user("planner", {"role": "packer", "access": "park"})
    async with client_of(planner) as client:
        asking = asyncio.create_task(client.ask("weigh", role="packer", timeout="1h", description="Weigh it"))
        row = await keyed(admin, "weigh")
        assert (row["timeout"], row["description"]) == ("1h", "Weigh it")
        await resolve(admin, row, {"kg": Decimal("1.10")})

        assert (await asking).resolution == {"kg": Decimal("1.10")}
        assert await client.ask("weigh", role="packer") == await asking
        assert await ids(admin) == [row["id"]]

        with pytest.raises(ApiError, match="grant to park") as refusal:
            await client.ask("other", role="bonder")
        assert (refusal.value.status, refusal.value.code) == (403, "forbidden")


async def test_silence_is_not_an_answer(admin, client):
    with pytest.raises(Unanswered, match="expired"):
        await client.ask("quick", role="packer", timeout="50ms")
    await act(admin, await park(admin, key="dropped"), "cancel")
    with pytest.raises(Unanswered) as silence:
        await client.ask("dropped", role="packer")
    assert silence.value.row.status == "cancelled"


async def test_ask_waits_through_a_crash(site, caplog):
    [replica] = await site.start("escalations-api")
    admin = await site.company()
    async with client_of(admin) as client:
        before = asyncio.create_task(client.ask("before", role="packer"))
        await keyed(admin, "before")
        await replica.kill()
        during = asyncio.create_task(client.ask("during", role="packer"))
        with pytest.raises(Unreachable):
            await client.request("escalations-api", "GET", "/api/me")
        await until(lambda: "Cannot reach escalations-api" in caplog.text)

        await replica.start()
        for key in ("before", "during"):
            await client.resolve((await keyed(admin, key))["id"], {"key": key})
        assert [(await asked).resolution["key"] for asked in (before, during)] == ["before", "during"]


async def test_lists_are_read_through_their_pages_and_names_may_hold_anything(admin, client):
    odd = "a/../b c?#%41"
    trace = [{"unitId": odd, "materials": [{"material": "film", "lot": odd}]}]
    rows = [await park(admin, metadata={"trace": trace}) for _ in range(3)]
    await park(admin)

    found = client.items("escalations-api", ROWS, facets={"lots": [odd]}, status=None, limit=2)
    assert [row["id"] async for row in found] == [row["id"] for row in reversed(rows)]
    assert [unit["unitId"] for unit in (await client.trace_lot(odd))["units"]] == [odd]
    assert (await client.trace_unit(odd))["lots"] == [odd]
