"""Setting Plex up, checking it, and waiting while it is away or paused."""

import pytest

from floorline_sim.plex import PlexStandIn
from tests.outbox_sender.plant import build, move, production, scrap, status


async def test_the_password_is_never_shown_and_never_follows_a_new_address(plant):
    plant.plex.password = "pässword-123"
    saved = await plant.connect()
    without = {name: value for name, value in plant.plex.settings.items() if name != "password"}
    await plant.api.put("/api/plex", without | {"baseUrl": f"{plant.plex.url}/", "timeoutSec": 5})
    await plant.send(scrap())

    async with PlexStandIn() as other:
        for change in ({"baseUrl": other.url}, {"username": "other"}):
            assert "password" in (await plant.api.put("/api/plex", without | change, expect=422))["detail"]
    database = await plant.site.database("outbox-sender")
    shown = [
        saved,
        await plant.api.get("/api/plex"),
        await plant.api.items("/api/audit", action="plex.saved"),
    ]
    stored = await database.values("SELECT encode(sealed_password, 'escape') FROM connections")
    assert [record["changes"]["passwordChanged"] for record in shown[-1][:2]] == [False, True]
    assert "ssword-123" not in f"{shown}{stored}{plant.site.replica('outbox-sender').log}"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"baseUrl": "plex"}, "baseUrl"),
        ({"baseUrl": "http://127.0.0.1/api/datasources/1"}, "must end before"),
        ({"username": "a:b"}, "colon"),
        ({"timeoutSec": 0}, "timeoutSec"),
        ({"dataSources": {"scarp": {"id": 1}}}, "scarp"),
        (
            {"dataSources": {"scrap": {"inputs": {"Qty": "quantity"}}}},
            "scrap.inputs.Qty: quantity is not one of",
        ),
    ],
)
async def test_a_bad_connection_is_refused_with_its_cause(plant, change, named):
    assert named in (await plant.api.put("/api/plex", plant.plex.settings | change, expect=422))["detail"]


async def test_without_a_connection_or_a_source_id_it_is_not_sent_and_the_setting_is_named(plant):
    await plant.connect(dataSources={})
    sources = {
        "status": status(),
        "masterUnitMove": move(None, masterUnit="M1"),
        "masterUnitBuild": build("S1"),
    }
    for source, body in sources.items():
        assert f"dataSources.{source}.id" in (await plant.send(body, "not_sent"))["result"]
    await plant.api.delete("/api/plex")
    write = await plant.send(scrap(), "not_sent")
    assert "Plex is not set up" in write["result"]
    await plant.api.post("/api/plex/check", {}, expect=404)
    assert not plant.plex.calls

    await plant.connect()
    await plant.do("retry", write)
    await plant.reaches(write, "sent")


async def test_inputs_and_constants_can_be_mapped(plant):
    mapped = {"inputs": {"Description": "workcenter.plexCode"}, "constants": {"Workcenter_Event_Key": 5}}
    await plant.connect(dataSources={"status": {"id": 900001, **mapped}})
    await plant.send(status(7))
    assert plant.plex.bookings("status") == [
        {"Workcenter_Key": 101, "Workcenter_Status_Key": 7, "Workcenter_Event_Key": 5, "Description": "CUT"}
    ]


async def test_the_check_compares_each_source_with_its_description(plant):
    assert (await plant.api.post("/api/plex/check", {}))["ok"]
    await plant.connect(
        dataSources={
            "scrap": {"inputs": {"serial_no": "request.container"}},
            "production": {"id": 1},
            "status": {"id": 900001, "outputs": {"ResultError": "error"}},
            "containerRead": {"outputs": {"Place": "location"}},
        }
    )
    checked = await plant.api.post("/api/plex/check", {})
    sources = {source["name"]: source for source in checked["sources"]}
    assert not checked["ok"]
    assert sources["scrap"]["problems"] == [
        "Plex has no input serial_no. It has: Serial_No, Scrap_Reason, Scrap_Quantity.",
        "Plex requires the input Serial_No. Give it in dataSources.scrap.inputs or .constants.",
    ]
    assert "DATA_SOURCE_NOT_FOUND" in sources["production"]["problems"][0]
    assert "Plex gives no Place" in sources["containerRead"]["problems"][0]
    assert "Plex gives no ResultError" in sources["status"]["problems"][0]
    assert (sources["masterUnitMove"]["status"], sources["operators"]["status"]) == ("not_set", "ok")

    await plant.connect(password="wrong")
    assert "password" in (await plant.api.post("/api/plex/check", {}))["sources"][0]["problems"][0]
    assert not plant.plex.calls


async def test_while_plex_is_unreachable_writes_wait_under_one_row_then_drain_with_hooks_run_once(plant):
    await plant.hook("return {patch: {quantity: context.request.quantity + 10}}", "production")
    await plant.workcenter("bond", plexKey=102, requireOperator=True)
    plant.plex.state.operators[102] = ["Ana"]
    await plant.plex.down()
    writes = [await plant.submit(production(n, name)) for name in ("bond", "cut") for n in (1, 2)]
    row = await plant.row("plex-unreachable")
    assert (row["role"], row["subtype"]) == ("admin", "connection")
    assert "could not connect" in (await plant.api.get("/api/sender"))["outage"]["reason"]

    await plant.plex.up()
    for write in writes:
        await plant.reaches(write, "sent", attempt=1)
        assert len(await plant.runs(write, 1)) == 1
    assert sorted(inputs["Quantity"] for inputs in plant.plex.bookings("production")) == [11, 11, 12, 12]
    await plant.row("plex-unreachable", "resolved")
    assert len(await plant.rows("plex-unreachable")) == 1


async def test_saving_the_right_password_wakes_waiting_writes(plant):
    plant.plex.password = "changed in Plex"
    write = await plant.submit(scrap())
    assert (await plant.row("plex-unreachable"))["subtype"] == "credentials"
    assert "rejects the user name or password" in (await plant.reaches(write, "queued"))["result"]
    await plant.connect()
    await plant.reaches(write, "sent", attempt=1)


async def test_a_pause_holds_one_company_until_its_row_is_answered(plant):
    await plant.api.post("/api/sender/pause", {"note": "Stocktaking"})
    await plant.api.post("/api/sender/pause", {}, expect=409)
    write = await plant.submit(scrap())
    first = await plant.row("sender-paused")
    assert first["description"] == "Nothing is being sent to Plex. admin paused the sender. Stocktaking"
    await plant.admin.rows.post(f"/api/escalations/{first['id']}/cancel", {})
    second = await plant.row("sender-paused")
    assert not plant.plex.calls

    await plant.answer(second, resume=True)
    await plant.reaches(write, "sent")
    await plant.api.post("/api/sender/resume", {}, expect=409)
    assert len(await plant.api.items("/api/audit", target="sender")) == 2
