"""A press that only counts, from its MQTT events to the recall, a hold and the outbox."""

from floorline.machine import Connection, Machine
from tests.escalations_api import tracing
from tests.escalations_api.holding import HOLDS, place, release
from tests.line_gateway.pressing import press_line
from tests.support.plant import apply_line
from tests.support.waiting import until

LINE = "/api/lines/site-1/line-1"
PRESS = f"{LINE}/machines/press-01"


async def test_counted_parts_are_recalled_held_and_booked(site):
    await site.ensure("escalations-api", "line-gateway", "outbox-sender")
    admin = await site.company()
    gateway, file = admin.gateway, press_line(scrapContainer="S-1")
    login = (await apply_line(admin, file))["press-01"]
    board = await gateway.get(f"{LINE}/board")
    assert board["stages"][0] == {"process": "stamp", "machineIds": ["press-01"]}
    assert board["line"]["defaultStations"][0] == "cut-01"
    await gateway.put(LINE, board["line"]["file"])

    async def has(good, reject=0):
        return await gateway.when(PRESS, count={"good": good, "reject": reject})

    async def writes():
        items = await admin.outbox.items("/api/writes")
        return sorted((each["kind"], each["request"]["quantity"]) for each in items)

    connection = Connection(
        "127.0.0.1",
        site.mosquitto.port,
        topic=login["topic"],
        username=login["username"],
        password=login["password"],
    )
    async with Machine(connection, software="1") as press:
        order = {"orderRef": "PO-1", "part": "Bracket", "containerSize": 100, "idealCycleSec": 0.5}
        assert order.items() <= (await gateway.put(f"{PRESS}/order", order))["order"].items()
        press.loaded("steel", "C-12")
        press.counted(130)
        machine = await has(130)
        filling, full = (each["unitId"] for each in machine["containers"])
        assert machine["container"] == {"unitId": filling, "quantity": 30}
        recall = await tracing.lot(admin, "C-12")
        assert {each["unitId"]: each["status"] for each in recall["units"]} == {
            full: "done",
            filling: "moving",
        }

        press.counted(140, 3)

        async def is_traced_with_40():
            trace = await tracing.unit(admin, filling)
            return trace["filling"] and [step["quantity"] for step in trace["steps"]] == [40]

        await until(is_traced_with_40)
        hold = await place(admin, lot="C-12", expect=None)
        await admin.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
        await gateway.post(f"{PRESS}/close-container", {"unitId": "other"}, expect=409)
        for body in ({"unitId": filling}, {"unitId": filling}, {}):
            await gateway.post(f"{PRESS}/close-container", body)
        await gateway.when(PRESS, container=None)
        trace = await tracing.unit(admin, filling)
        assert (trace["filling"], trace["place"]["status"], trace["steps"][0]["quantity"]) == (
            False,
            "held",
            40,
        )
        await release(admin, hold)

        for _ in range(2):
            press.made("A1", materials=[{"material": "bracket", "lot": full}])
        await until(lambda: admin.rows.items("/api/escalations", type="handoff-error", status="pending"))
        assert (await tracing.lot(admin, full))["statuses"] == {"waiting": 1}
        assert (await gateway.delete(f"{PRESS}/order"))["order"] is None

    async def is_all_booked():
        return await writes() == [("production", 1), ("production", 40), ("production", 100), ("scrap", 3)]

    await until(is_all_booked)
