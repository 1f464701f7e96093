"""Lines, routes and users' rows through the HTTP APIs."""

import pytest

from floorline_sim.receiver import Receiver
from tests.line_gateway.lines import LINE, line, route
from tests.line_gateway.plant import PATH, PLACE, declare
from tests.support.waiting import until


@pytest.fixture
async def admin(floor_site):
    admin = await floor_site.company()
    await admin.gateway.put(PATH, LINE)
    return admin


async def test_a_mistake_is_named_with_its_place(admin):
    for file, detail in [
        (line(bond={"queueDepth": 0}), "machines[1].queueDepth: "),
        (line(bond={"machineId": "cut-01"}), "machines[1].machineId: "),
        (line(lineId="line-2"), 'lineId: the file says "line-2"'),
    ]:
        assert (await admin.gateway.put(PATH, file, expect=422))["detail"].startswith(detail)
    for asked, detail in [
        (route("a", stations=["cut-01", "oven"]), 'stations[1]: line-1 has no "oven"'),
        (route("a", "U1", "U1"), "units[1].unitId: U1 is listed twice"),
        (route("a", recipes={"bond-01": {"id": "RCP-BOND-A", "version": "9"}}), "recipes.bond-01: choose"),
        (route("a", recipes={"packer": {"id": "X", "version": "1"}}), "recipes.packer: "),
    ]:
        assert (await admin.gateway.post("/api/routes", asked, expect=422))["detail"].startswith(detail)
    await admin.gateway.post("/api/routes", route("a", lineId="line-9"), expect=404)
    await admin.gateway.post(f"{PATH}/machines/oven/credentials", {}, expect=404)
    assert (await admin.gateway.put(PATH, LINE))["version"] == 1
    assert await admin.gateway.items("/api/routes") == []


async def test_routes_are_idempotent_and_can_be_found(admin):
    asked = route("a", {"unitId": "U1", "carrierId": "C-7"})
    first = await admin.gateway.post("/api/routes", asked, expect=201)
    assert (await admin.gateway.post("/api/routes", asked, expect=200))["id"] == first["id"]
    assert (await admin.gateway.post("/api/routes", route("a", "U2"), expect=409))["code"] == "key-reused"
    second = await admin.gateway.post("/api/routes", route("b", "U2", correlationId="thread"))

    cancel = f"/api/routes/{second['id']}/cancel"
    assert (await admin.gateway.post(cancel, {}))["status"] == "cancelled"
    await admin.gateway.post(cancel, {}, expect=409)
    [row] = await until(lambda: admin.rows.items("/api/escalations", type="off-route"))
    assert row["correlationId"] == "thread"
    for wanted, keys in [
        ({}, ["b", "a"]),
        ({"status": "running", **PLACE}, ["a"]),
        ({"status": "cancelled"}, ["b"]),
        ({"unitId": "U2"}, ["b"]),
        ({"carrierId": "C-7"}, ["a"]),
        ({"correlationId": "thread"}, ["b"]),
        ({"lineId": "line-2"}, []),
    ]:
        assert [each["key"] for each in await admin.gateway.items("/api/routes", limit=1, **wanted)] == keys


async def test_each_role_gets_what_is_its_own(admin, floor_site):
    started = f"/api/routes/{(await admin.gateway.post('/api/routes', route('a')))['id']}"
    elsewhere = {"role": "line-operator", "siteId": "site-1", "lineId": "line-2"}
    accounts = [
        (await admin.user("ana", {"role": "line-operator", **PLACE}), 200, 201),
        (await admin.user("mes", "integrator"), 200, 201),
        (await admin.user("pat", "packer"), 200, 403),
        (await admin.user("quinn", "quality"), 200, 403),
        (await admin.user("olga", elsewhere), 403, 403),
        (await floor_site.company(), 404, 404),
    ]
    for account, reads, starts in accounts:
        for path in (PATH, f"{PATH}/board", f"{PATH}/messages", f"{PATH}/machines/cut-01", started):
            await account.gateway.get(path, expect=reads)
        for path in ("/api/lines", "/api/routes"):
            assert bool(await account.gateway.items(path)) == (reads == 200)
        await account.gateway.post("/api/routes", route(account.name, f"U-{account.name}"), expect=starts)
        if starts != 201:
            await account.gateway.post(f"{started}/cancel", {}, expect=starts)
        await account.gateway.post(f"{PATH}/machines/cut-01/credentials", {}, expect=max(403, reads))


async def test_a_line_is_removed_only_once_its_routes_have_ended(admin):
    await declare(admin)
    started = await admin.gateway.post("/api/routes", route("a"))
    assert (await admin.gateway.delete(PATH, expect=409))["code"] == "line-in-use"
    await admin.gateway.post(f"/api/routes/{started['id']}/cancel", {})
    await admin.gateway.delete(PATH)
    assert await admin.gateway.items("/api/lines") == []
    await until(lambda: admin.rows.items("/api/escalations", type="off-route"))
    assert (await admin.gateway.get(f"/api/routes/{started['id']}"))["units"][0]["status"] == "manual"

    await admin.gateway.put(PATH, LINE)
    assert not (await admin.gateway.get(f"{PATH}/machines/cut-01"))["hasCredentials"]
    await admin.gateway.post("/api/routes", route("b"))
    await until(lambda: admin.rows.items("/api/escalations", type="handoff", status="pending"))
    actions = [record["action"] for record in await admin.gateway.items("/api/audit")]
    assert actions[:3] == ["line.declared", "line.removed", "route.cancelled"]


async def test_the_board_shows_the_line_and_a_change_takes_effect_at_once(plant):
    await plant.gateway.put(PATH, line(cut={"queueDepth": 1}))
    plant.sim["cut-01"].pause("maintenance")
    plant.sim["cut-01"].raise_alarm("door", "critical", "Door open")
    await plant.start("a", "U1")
    await plant.start("b", "U2")
    await plant.resolve(await plant.open_row("line-alarm"))

    async def shows_it():
        board = await plant.board()
        cut = board["machines"][0]
        assert (cut["online"], cut["mode"], cut["queueLength"]) == (True, "maintenance", 1)
        assert [(job["state"], job["units"]) for job in cut["jobs"]] == [
            ("accepted", [{"unitId": "U1", "state": "due"}])
        ]
        assert [(alarm["text"], alarm["acknowledgedBy"]) for alarm in cut["alarms"]] == [
            ("Door open", "admin")
        ]
        assert [(unit["unitId"], unit["nextStation"]) for unit in board["units"]] == [
            ("U1", "cut-01"),
            ("U2", "cut-01"),
        ]
        return board["leader"]["term"] == plant.sim.history.commands("dispatch")[0].command.term

    await until(shows_it)
    await until(lambda: plant.sim.history.commands("ack-alarm"))
    await plant.gateway.put(PATH, LINE)
    await until(lambda: len(plant.sim["cut-01"].jobs) == 2)


async def test_a_users_workflow_drives_the_machines_with_rows_of_its_own(plant):
    recipe = {"id": "RCP-BOND-A", "version": "1"}
    command = await plant.park(
        "bond-cell", "machine-command", machineId="bond-01", op="changeover", args={"recipe": recipe}
    )
    command = await plant.ended(command)
    assert (command["resolution"], command["resolvedBy"]) == ({"status": "accepted"}, "bond-01")

    units = [{"unitId": "U1"}]
    first = await plant.ended(await plant.park("cut-cell", "handoff", units=units, jobId="o1-cut"))
    assert (first["resolvedBy"], first["resolution"]["units"]) == ("cut-01", ["U1"])
    await until(
        lambda: len(plant.sim.history.events("released")) and not plant.sim["cut-01"].connection.unacked
    )
    await plant.park("packer", "handoff", units=units, fromMachine="cut-01", senderJobId="o1-cut")
    await plant.open_row("handoff", {"lots": ["LOT-CUT-01"]}, role="packer")

    for malformed, reason in [({"jobId": "o1-cut"}, "is taken"), ({"lineId": "line-9"}, "a declared line")]:
        row = await plant.ended(await plant.park("cut-cell", "handoff", units=units, **malformed))
        assert reason in row["resolution"]["reason"]


async def test_a_row_that_is_older_than_its_line_is_found_by_the_read_back(floor_site):
    admin = await floor_site.company()
    metadata = {**PLACE, "machineId": "cut-01", "op": "explode"}
    row = await admin.rows.post(
        "/api/escalations", {"role": "cut-cell", "type": "machine-command", "metadata": metadata}
    )
    await admin.gateway.put(PATH, LINE)
    answered = await admin.rows.when(f"/api/escalations/{row['id']}", status="resolved")
    assert answered["resolution"]["status"] == "refused"


async def test_a_hop_that_takes_too_long_expires(plant):
    await plant.gateway.put(PATH, line(hopTimeout="1s"))
    plant.sim["cut-01"].pause()
    await plant.start("a")
    await plant.open_row("handoff-error", subtype="handoff-timeout")
    assert [row["status"] for row in await plant.rows("handoff")] == ["expired"]
    await until(lambda: not plant.sim["cut-01"].jobs)


async def test_the_lines_events_reach_a_webhook(plant, floor_site):
    await floor_site.ensure("webhook-dispatcher")
    async with Receiver() as receiver:
        template = "{{event.type}} {{station.name}} {{operation.name}}"
        for path, events, payload in [
            ("/floor", ["carrier.entered", "loading.finalized"], {"formatter": "csv", "template": template}),
            ("/routes", ["route.finished"], None),
        ]:
            webhook = {"name": path, "url": receiver.url + path, "events": events, "payload": payload}
            await plant.admin.webhooks.post("/api/webhooks", webhook)
        await plant.start("a", "U1", stations=["cut-01"])
        await until(lambda: len(receiver.deliveries) == 3)
        assert [delivery.body.replace(b'"', b"").split() for delivery in receiver.at("/floor")] == [
            [event, b"cut-01", b"cut"] for event in (b"carrier.entered", b"loading.finalized")
        ]
        assert receiver.at("/routes")[0].json()["data"]["units"][0]["status"] == "done"


async def test_an_input_that_the_rules_fail_on_blocks_only_itself(plant, floor_site):
    database = await floor_site.database("line-gateway")
    await database.execute(
        "INSERT INTO inputs (company_id, line, input) VALUES ($1, $2, $3)",
        *(
            plant.admin.company_id,
            (await plant.board())["line"]["id"],
            {"kind": "RouteAdded", "route_id": "gone"},
        ),
    )
    assert await plant.finished(await plant.start("a", "U1", stations=["cut-01"])) == {"U1": "done"}
    await plant.open_row("line-alarm", subtype="gateway-fault")
