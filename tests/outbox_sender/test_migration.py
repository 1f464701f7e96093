"""What the migrations carry over from the tables of the first release."""

from alembic import command

from floorline_runtime.db.revisions import with_alembic
from floorline_runtime.db.schema import migrate
from floorline_runtime.identity.installation import join, mark_restored
from floorline_runtime.vault import Vault
from tests.support.site import service_named
from tests.support.waiting import until


async def test_restoring_a_backup_of_the_first_release_pauses_its_companies(site):
    *shared, own = service_named("outbox-sender").migration_sets()
    await migrate(site.database_url, *shared)
    await with_alembic(site.database_url, own, lambda config: command.upgrade(config, "0001"))
    admin = await site.company()
    database = await site.database("outbox-sender")
    await database.execute("INSERT INTO revisions VALUES ($1, 7)", admin.company_id)
    await join(site.identity, Vault(site.settings["secret_key"]))
    await mark_restored(site.identity)

    await site.start("outbox-sender")

    async def pause():
        return (await admin.outbox.get("/api/sender"))["paused"]

    assert (await until(pause))["afterRestore"]
