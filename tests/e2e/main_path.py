"""A jam on the line reaches the tablet, Plex and a webhook."""

from playwright.async_api import expect
from standardwebhooks import Webhook

from floorline_sim.example import example_line
from floorline_sim.line import SimLine
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.escalations_api import tracing
from tests.support.api import Api
from tests.support.plant import add_hook, apply_line, line_with_workcenters, route
from tests.support.waiting import until

BEFORE = """
function main({ request }) {
  if (request.container === "S-U6") return { veto: true, reason: "Quality wants to see this one." };
  return { patch: { reason: request.reason.toUpperCase() + "-NIGHT" } };
}
"""
AFTER = "async function main(context) { console.log('booked', context.request.container); }"
PASSWORD = "a night shift's password"


class Walk:
    def __init__(self, admin, sim, tablet):
        self.admin, self.sim, self.tablet = admin, sim, tablet

    async def rows_of(self, started, **wanted):
        return (
            await self.admin.rows.items("/api/escalations", correlationId=started["correlationId"], **wanted)
        )[::-1]

    async def start(self, key, *unit_ids):
        return await self.admin.gateway.post("/api/routes", route(key, *unit_ids))

    async def units_at_the_end(self, started):
        ended = await self.admin.gateway.when(f"/api/routes/{started['id']}", status="finished")
        return {unit["unitId"]: unit["status"] for unit in ended["units"]}

    async def pack(self, started, packer):
        async def all_released():
            rows = await self.rows_of(started, role="packer", status="pending")
            return rows and len(rows[0]["metadata"].get("trace", [])) == len(started["units"]) and rows[0]

        row = await until(all_released)
        await packer.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {"received": True}})

    async def jam(self, key, *unit_ids):
        self.sim["cut-01"].jam()
        started = await self.start(key, *unit_ids)
        sentence = f"{', '.join(unit_ids)} stopped at cut-01: jam. Choose retry, manual, scrap."
        card = self.tablet.get_by_role("article").filter(has_text=sentence)
        for decision in ("retry", "manual", "scrap"):
            await expect(card.get_by_role("button", name=decision)).to_be_visible()
        return started, card

    async def a_route_runs_through(self, packer):
        started = await self.start("smooth", "U3", "U4")
        await self.pack(started, packer)
        assert await self.units_at_the_end(started) == {"U3": "done", "U4": "done"}
        hops = await self.rows_of(started, type="handoff")
        stations = ["cut-01", "bond-01", "inspect-01"]
        assert [hop["resolvedBy"] for hop in hops] == [*stations, "pat"]
        assert [hop["claimedBy"] for hop in hops[:3]] == stations
        assert hops[1]["resolution"] == {"received": True, "receiver": "bond-01", "units": ["U3", "U4"]}
        releases_and_arrivals = (await self.admin.rows.get(f"/api/escalations/{hops[1]['id']}"))["items"]
        assert len(releases_and_arrivals) == 4

    async def a_jam_is_retried(self, packer):
        started, card = await self.jam("jammed", "U1", "U2")
        await card.get_by_role("button", name="retry").click()
        await self.pack(started, packer)
        assert await self.units_at_the_end(started) == {"U1": "done", "U2": "done"}
        jobs = [hop["metadata"]["jobId"] for hop in await self.rows_of(started, role="bond-cell")]
        assert len(set(jobs)) == 2
        assert [told.command.args["jobId"] for told in self.sim.history.commands("dispatch", "bond-01")][
            -2:
        ] == jobs
        [decision] = await self.rows_of(started, type="handoff-error")
        assert (decision["resolvedBy"], decision["resolution"]["decision"]) == ("olga", "retry")

    async def a_jam_is_scrapped(self, plex):
        started, card = await self.jam("scrapped", "U5", "U6")
        await card.get_by_role("button", name="scrap").click()
        assert not plex.ledger
        await card.page.get_by_role("button", name="Confirm scrap").click()
        assert await self.units_at_the_end(started) == {"U5": "scrapped", "U6": "scrapped"}

        async def settled():
            writes = await self.admin.outbox.items("/api/writes", correlationId=started["correlationId"])
            by_state = {write["state"]: write for write in writes}
            assert by_state.keys() == {"sent", "stopped"}
            return by_state

        writes = await until(settled)
        assert writes["sent"]["workcenter"] == "line-1-cut"
        assert "A hook changed reason" in writes["sent"]["result"]
        assert "Stopped by a hook: Quality wants to see this one." in writes["stopped"]["result"]
        assert plex.bookings("scrap") == [
            {"Serial_No": "S-U5", "Scrap_Reason": "JAM-NIGHT", "Scrap_Quantity": 2}
        ]

        async def after_hook_ran():
            runs = await self.admin.hooks.items("/api/executions", ref=f"write:{writes['sent']['id']}")
            return any("booked S-U5" in str(run["console"]) for run in runs)

        await until(after_hook_ran)
        return writes["sent"]

    async def the_lot_is_found(self):
        rows = await self.admin.rows.items("/api/escalations", facets='{"lots":["LOT-7"]}')
        assert [(row["metadata"]["fromMachine"], row["role"]) for row in rows] == [
            ("bond-01", "inspect-cell")
        ]
        recall = await tracing.lot(self.admin, "LOT-7")
        assert [unit["unitId"] for unit in recall["units"]] == ["U1"]


async def walk_the_main_path(admin, browser, dashboard_url, mqtt_host, mqtt_port, *, tls=None):
    await admin.gateway.put("/api/lines/site-1/line-1", example_line())
    line = line_with_workcenters()
    credentials = await apply_line(admin, line)
    await add_hook(admin, "before", BEFORE)
    await add_hook(admin, "after", AFTER)
    await admin.rows.post("/api/users", {"name": "olga", "password": PASSWORD, "roles": ["line-operator"]})
    pat = await admin.rows.post("/api/users", {"name": "pat", "roles": ["packer"]})
    token = await admin.rows.post(f"/api/users/{pat['id']}/tokens", {})
    packer = Api(admin.site, "escalations-api", token["token"])

    tablet = await browser.sign_in(dashboard_url, "olga", PASSWORD, ignore_https_errors=bool(tls))
    await tablet.evaluate("window.neverReloaded = true")
    async with (
        PlexStandIn() as plex,
        Receiver() as receiver,
        SimLine(line, mqtt_host, mqtt_port, credentials, tls=tls) as sim,
    ):
        await admin.outbox.put("/api/plex", plex.settings)
        wanted = {"name": "planning", "url": f"{receiver.url}/planning", "events": ["write.sent"]}
        webhook = await admin.webhooks.post("/api/webhooks", wanted)
        sim["bond-01"].load("film", "LOT-7", units=["U1"])

        walk = Walk(admin, sim, tablet)
        await walk.a_route_runs_through(packer)
        await walk.a_jam_is_retried(packer)
        write = await walk.a_jam_is_scrapped(plex)
        [delivery] = await until(lambda: receiver.deliveries)
        told = Webhook(webhook["secret"]).verify(delivery.body, dict(delivery.headers))
        assert (told["type"], told["data"]["id"]) == ("write.sent", write["id"])
        await walk.the_lot_is_found()
        assert await tablet.evaluate("window.neverReloaded")
