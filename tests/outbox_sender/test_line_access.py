"""What a grant for one line may do on its own, other lines' and shared workcenters."""

import pytest

from floorline_contracts.lines import LineWorkcentersDeclared
from tests.outbox_sender.plant import Plant, move, path, scrap
from tests.support.plant import apply_line, line_with_workcenters
from tests.support.waiting import until

WORKCENTERS = ["both", "cut", "unnamed", "weld"]


def grant(role, line=None, site="north"):
    return {"role": role, "siteId": site, "lineId": line}


async def sees_workcenters(account, *names):
    async def sees_only_those():
        return [each["id"] for each in await account.outbox.items("/api/workcenters")] == list(names)

    await until(sees_only_those)


@pytest.fixture(scope="module")
async def gateway(module_site):
    await module_site.start("outbox-sender")
    return await module_site.play("line-gateway")


def declared(plant, line, *workcenters, site="north"):
    return LineWorkcentersDeclared(
        company_id=plant.admin.company_id, site_id=site, line_id=line, workcenters=workcenters
    )


@pytest.fixture
async def plant(module_site, gateway):
    """Line l1 names `cut` and `both`, and l2 `weld` and `both`. Ana works on l1, and Ben on l2."""
    async with Plant(module_site) as plant:
        await plant.pause()
        for name in WORKCENTERS:
            await plant.workcenter(name, approve=["scrap"])
        plant.ana = await plant.admin.user("ana", grant("cutter", "l1"))
        plant.ben = await plant.admin.user("ben", grant("welder", "l2"))
        await gateway.emit(declared(plant, "l1", "cut", "both", "cut"), declared(plant, "l2", "weld", "both"))
        await sees_workcenters(plant.ana, "both", "cut", "unnamed")
        yield plant


async def test_one_line_submits_on_its_own_and_on_shared_workcenters(plant):
    for workcenter in ("cut", "both", "unnamed"):
        await plant.submit(scrap(workcenter=workcenter), plant.ana)
        await plant.submit(move(workcenter=workcenter), plant.ana)
    await plant.submit(move(), plant.ana)

    problem = await plant.ana.outbox.post("/api/writes", scrap(workcenter="weld"), expect=403)
    assert "on l2 at the site north" in problem["detail"]
    await plant.ana.outbox.post("/api/moves", move(workcenter="weld"), expect=403)
    for noun in ("writes", "moves"):
        assert await plant.api.items(f"/api/{noun}", workcenter="weld") == []

    await plant.submit(scrap(workcenter="weld"), await plant.admin.user("cy", grant("cutter")))


async def test_one_line_reads_nothing_of_another_lines_workcenter(plant):
    job = {"materialRequest": "MR-1", "transportOrder": "TO-1"}
    writes = {name: await plant.submit(scrap(workcenter=name)) for name in WORKCENTERS}
    moves = {name: await plant.submit(move(workcenter=name, **job)) for name in WORKCENTERS}
    moves[None] = await plant.submit(move(siteId="north", **job))
    await plant.submit(move(siteId="south", **job))
    api = plant.ana.outbox

    for noun, entries in (("writes", writes), ("moves", moves)):
        hidden = entries.pop("weld")
        newest_first = list(entries.values())[::-1]
        assert await api.items(f"/api/{noun}", limit=2) == newest_first
        assert await api.items(f"/api/{noun}", workcenter="weld") == []
        assert sum((await api.get(f"/api/{noun}/counts")).values()) == len(entries)
        await api.get(path(hidden), expect=403)
        await api.get(f"{path(hidden)}/history", expect=403)
        assert await plant.ben.outbox.get(path(hidden)) == hidden
        for entry in newest_first:
            assert await api.get(path(entry)) == entry
            assert len(await api.items(f"{path(entry)}/history")) == 1
    for history in ("material-requests/MR-1", "transport-orders/TO-1"):
        steps = await api.items(f"/api/{history}/history")
        assert [step["entryId"] for step in steps] == [entry["id"] for entry in moves.values()][::-1]

    await api.get("/api/workcenters/weld", expect=403)
    for name in ("cut", "both", "unnamed"):
        assert (await api.get(f"/api/workcenters/{name}"))["id"] == name

    on_both_lines = await plant.admin.user("cy", grant("cutter", "l1"), grant("welder", "l2"))
    assert len(await on_both_lines.outbox.items("/api/writes")) == len(WORKCENTERS)


@pytest.mark.parametrize(("action", "state"), [("approve", "queued"), ("decline", "declined")])
async def test_one_lines_approver_decides_only_on_workcenters_that_it_names(plant, action, state):
    of_the_line = await plant.admin.user("cy", grant("approver", "l1"))
    of_the_site = await plant.admin.user("di", grant("approver"))
    for workcenter in ("cut", "both"):
        write = await plant.submit(scrap(workcenter=workcenter))
        assert (await plant.do(action, write, actor=of_the_line))["state"] == state
    for workcenter in ("weld", "unnamed"):
        write = await plant.submit(scrap(workcenter=workcenter))
        await plant.do(action, write, actor=of_the_line, expect=403)
        assert (await plant.do(action, write, actor=of_the_site))["state"] == state


async def test_a_repeated_idempotency_key_reveals_nothing_outside_the_callers_scope(plant):
    key = {"headers": {"Idempotency-Key": "k1"}}
    write = await plant.submit(scrap(workcenter="weld"), plant.ben, **key)
    await plant.ana.outbox.post("/api/writes", scrap(workcenter="weld"), expect=403, **key)
    problem = await plant.ana.outbox.post("/api/writes", scrap(), expect=409, **key)
    assert problem["code"] == "idempotency-key-reused"
    assert write["id"] not in str(problem)
    problem = await plant.ben.outbox.post("/api/writes", scrap(workcenter="both"), expect=409, **key)
    assert write["id"] in problem["detail"]

    # A move with no site takes its caller's, so the same body can be allowed at two sites.
    moved = await plant.submit(move(), plant.ana, **key)
    southerner = await plant.admin.user("cy", grant("cutter", site="south"))
    assert moved["id"] not in str(await southerner.outbox.post("/api/moves", move(), expect=409, **key))
    assert await plant.submit(move(), plant.ben, **key) == moved


async def test_a_declaration_replaces_the_lines_earlier_one(plant, gateway):
    write = await plant.submit(scrap(), plant.ana)
    await gateway.emit(declared(plant, "l1", "unnamed"), declared(plant, "l2", "cut"))
    await sees_workcenters(plant.ana, "both", "unnamed", "weld")
    await sees_workcenters(plant.ben, "both", "cut", "weld")
    await plant.ana.outbox.get(path(write), expect=403)


async def test_a_line_of_the_same_name_at_another_site_or_company_counts_for_nothing(plant, gateway):
    stranger = await plant.site.company()
    await gateway.emit(
        declared(plant, "l1", "weld", site="south"),
        declared(plant, "l1", "weld").model_copy(update={"company_id": stranger.company_id}),
        declared(plant, "l3", "unnamed"),
    )
    await sees_workcenters(plant.ana, "both", "cut")
    await plant.ana.outbox.post("/api/writes", scrap(workcenter="weld"), expect=403)
    southerner = await plant.admin.user("cy", grant("cutter", "l1", "south"))
    await southerner.outbox.post("/api/writes", scrap(workcenter="weld"), expect=403)


async def test_line_files_saved_in_the_gateway_decide_whose_a_workcenter_is(site):
    await site.start("outbox-sender", "line-gateway")
    admin = await site.company()
    await admin.outbox.post("/api/sender/pause", {})
    for line_id in ("line-1", "line-2"):
        await apply_line(admin, line_with_workcenters(line_id))
    everything = [each["id"] for each in await admin.outbox.items("/api/workcenters")]
    ana = await admin.user("ana", grant("cutter", "line-1", "site-1"))

    await sees_workcenters(ana, "line-1-bond", "line-1-cut", "line-1-inspect")
    await ana.outbox.post("/api/writes", scrap(workcenter="line-1-cut"), expect=202)
    await ana.outbox.post("/api/writes", scrap(workcenter="line-2-cut"), expect=403)

    await admin.gateway.delete("/api/lines/site-1/line-2")
    await sees_workcenters(ana, *everything)
    await ana.outbox.post("/api/writes", scrap(workcenter="line-2-cut"), expect=202)
