"""A standby that lags behind its primary is promoted."""

import asyncio

import asyncpg
import pytest

from floorline_cli.stack.postgres import Postgres
from floorline_contracts.hooks import RunBeforeHooks, Verdict
from floorline_runtime.db.errors import DatabaseDown
from tests.outbox_sender.plant import Plant, scrap
from tests.support.servers import Servers
from tests.support.site import Site
from tests.support.waiting import until


@pytest.fixture
async def postgres(tmp_path):
    postgres = Postgres(tmp_path / "postgres")
    await postgres.start()
    yield postgres
    await postgres.kill()


def without_hooks(runtime):
    async def go_ahead(_call):
        return Verdict()

    runtime.calls.answer(RunBeforeHooks, go_ahead)


async def copy_as_standby(postgres, folder):
    """The copy is given no primary to follow, so it lacks all that happens from here on."""
    await postgres.stop()
    copying = await asyncio.create_subprocess_exec("cp", "--archive", postgres.data, folder)
    assert await copying.wait() == 0
    (folder / "cluster/standby.signal").touch()
    await postgres.start()


async def test_after_a_failover_the_sender_pauses_and_books_nothing_twice(postgres, servers, tmp_path):
    async with Site(Servers(postgres, servers.rabbitmq), tmp_path) as site:
        [sender] = await site.start("outbox-sender")
        hooks = await site.play("hook-runner", without_hooks)
        async with Plant(site) as plant:
            await plant.plex.down()
            write = await plant.submit(scrap("S1"))
            await until(lambda: site.identity.value("SELECT true FROM outbox_sender.outages"))
            await sender.stop()  # so that the standby has the write as queued, and not being tried
            await copy_as_standby(postgres, tmp_path / "standby")
            await plant.plex.up()
            await sender.start()
            await plant.reaches(write, "sent")  # a mere restart of Postgres pauses nothing

            await postgres.stop()
            postgres.wipe()
            (tmp_path / "standby").rename(postgres.data)
            await postgres.start()
            with pytest.raises(DatabaseDown, match="standby"):
                await hooks.runtime.db.execute("SELECT")
            connection = await asyncpg.connect(postgres.url)
            assert await connection.fetchval("SELECT pg_promote()")
            await connection.close()

            with pytest.raises(DatabaseDown, match="replaced"):
                await hooks.runtime.db.execute("SELECT")
            assert await sender.child.wait() == 1
            assert "a standby took over" in sender.log
            await sender.start()

            async def pause():
                return (await plant.api.get("/api/sender"))["paused"]

            assert (await until(pause))["afterRestore"]
            assert (await plant.read(write))["state"] == "queued"
            await site.play("hook-runner", without_hooks)
            await plant.do("settle", write, booked=True)
            await plant.resume()
            await plant.send(scrap("S2"))
            assert [booking["Serial_No"] for booking in plant.plex.bookings("scrap")] == ["S1", "S2"]
