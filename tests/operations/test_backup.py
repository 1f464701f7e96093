"""The steps of docs/how-to/back-up.md, without the containers."""

import asyncio

from floorline_cli.stack.programs import POSTGRES
from floorline_sim.plex import PlexStandIn
from tests.support.plant import add_workcenter
from tests.support.waiting import until


async def run(program, *arguments):
    process = await asyncio.create_subprocess_exec(POSTGRES.path().with_name(program), *arguments)
    assert await process.wait() == 0


async def test_after_a_restore_nothing_is_booked_twice(site, tmp_path):
    rows, sender, hooks = await site.start("escalations-api", "outbox-sender", "hook-runner")
    admin, dump = await site.company(), tmp_path / "floorline.dump"

    async def book(serial):
        request = {"quantity": 1, "reason": "burr", "container": serial}
        write = await admin.outbox.post(
            "/api/writes", {"kind": "scrap", "workcenter": "press", "request": request}
        )
        return f"/api/writes/{write['id']}"

    async with PlexStandIn() as plex:
        await plex.down()  # before any call: on a dropped connection, a write would be unconfirmed
        await admin.outbox.put("/api/plex", plex.settings)
        await add_workcenter(admin, "press", 1)
        row = await admin.rows.post("/api/escalations", {"role": "packer", "type": "question"})
        booked_since = await book("S1")
        await until(lambda: admin.rows.items("/api/escalations", type="plex-unreachable"))
        await sender.stop()  # so that the backup finds the write queued, and not being tried
        await run("pg_dump", "--format=custom", f"--file={dump}", site.database_url)
        await plex.up()
        await sender.start()
        await admin.outbox.when(booked_since, state="sent")

        # One service is forgotten. It must stop by itself rather than work on in the restored copy.
        await asyncio.gather(rows.stop(), hooks.stop())
        server = f"--maintenance-db={site.servers.postgres.url}"
        sender.freeze()
        await run("dropdb", server, "--force", site.name)
        await run("createdb", server, site.name)
        await run("pg_restore", f"--dbname={site.database_url}", "--no-owner", "--single-transaction", dump)
        sender.thaw()
        assert await sender.child.wait() == 1
        assert "the database was restored" in sender.log
        await asyncio.gather(rows.start(), sender.start(), hooks.start())

        assert (await admin.rows.get(f"/api/escalations/{row['id']}"))["status"] == "pending"
        await until(lambda: admin.rows.items("/api/escalations", type="sender-paused", status="pending"))
        later = await book("S2")
        assert (await admin.outbox.get(booked_since))["state"] == "queued"
        await admin.outbox.post(f"{booked_since}/settle", {"booked": True})
        pause = (await admin.outbox.get("/api/sender"))["paused"]
        await admin.outbox.post("/api/sender/resume", {"since": pause["since"]})
        await admin.outbox.when(later, state="sent")
        assert [booking["Serial_No"] for booking in plex.bookings("scrap")] == ["S1", "S2"]
