"""A small row can make an event that is larger than RabbitMQ's limit for a message."""

from floorline_sim.plex import PlexStandIn
from tests.line_gateway.lines import line
from tests.line_gateway.plant import running
from tests.support.waiting import until


async def test_a_scrap_decision_is_carried_out_behind_an_event_over_the_brokers_limit(site):
    await site.start("escalations-api", "line-gateway", "outbox-sender", "hook-runner", "webhook-dispatcher")
    other = await site.company()
    # 360 KB as it is sent, and 18 MB once Postgres's jsonb has written the digits out.
    body = b'{"role": "packer", "type": "note", "metadata": {"n": [%b]}}' % b",".join([b"1e300"] * 60_000)

    async with running(site, line(cut={"workcenter": "CUT"})) as plant, PlexStandIn() as plex:
        await plant.admin.outbox.put("/api/plex", plex.settings)
        workcenter = {"siteId": "site-1", "plexKey": 7, "plexCode": "CUT"}
        await plant.admin.outbox.put("/api/workcenters/CUT", workcenter)
        plant.sim["cut-01"].jam()
        route = await plant.start("order-1", {"unitId": "U1", "container": "S1"})
        await plant.open_row("handoff-error")

        note = await other.rows.post("/api/escalations", content=body)
        claimed = await other.rows.send("POST", f"/api/escalations/{note['id']}/claim")
        assert len(claimed.content) > 16 * 1024 * 1024

        await plant.decide("scrap")
        assert await plant.finished(route) == {"U1": "scrapped"}
        await until(lambda: len(plex.bookings("scrap")) == 1)

    await until(lambda: other.webhooks.items("/api/events", type="escalation.claimed"))
    assert [error for replicas in site.replicas.values() for each in replicas for error in each.errors] == []
