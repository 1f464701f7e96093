"""What the migrations carry over from the tables of the first release."""

from alembic import command

from floorline_runtime.db.revisions import with_alembic
from floorline_runtime.db.schema import migrate
from floorline_runtime.identity.installation import join, mark_restored
from floorline_runtime.settings import Settings
from floorline_runtime.vault import Vault
from tests.support.site import service_named
from tests.support.waiting import until

_FAILED_WRITE = """
INSERT INTO entries (
    id, attempt, result, company_id, lane, kind, surface, user_name, correlation_id, version, state, tries,
    request, hooks_ran, notes, waived
) VALUES ($1, $2, $3, 'co', 'lane', 'production', 'manual', '', 'c', 1, 'failed', 1, '[30]', true, '{}', '{}')
"""
_STEP = "INSERT INTO steps (entry_id, attempt, result, state, by) VALUES ($1, $2, $3, 'failed', 'floorline')"


async def test_a_stored_request_is_a_base_only_if_no_hook_has_changed_it_since_its_last_correction(site):
    *shared, own = service_named("outbox-sender").migration_sets()
    await migrate(site.database_url, *shared)
    await with_alembic(site.database_url, own, lambda config: command.upgrade(config, "0001"))
    database = await site.database("outbox-sender")
    patched, corrected = "Failed. A hook changed quantity.", "Queued again by al. al corrected the request."
    histories = {
        "write_untouched": [(1, "Failed.")],
        "write_patched": [(1, patched), (2, "Failed.")],
        "write_corrected": [(1, patched), (2, corrected)],
        "write_corrected-and-patched": [(2, corrected), (2, patched), (3, "Failed.")],
    }
    for entry_id, steps in histories.items():
        await database.execute(_FAILED_WRITE, entry_id, *steps[-1])
        for step in steps:
            await database.execute(_STEP, entry_id, *step)

    await migrate(site.database_url, own)

    with_base = await database.values("SELECT id FROM entries WHERE base_request::text = request::text")
    assert sorted(with_base) == ["write_corrected", "write_untouched"]


async def test_restoring_a_backup_of_the_first_release_pauses_its_companies(site):
    *shared, own = service_named("outbox-sender").migration_sets()
    await migrate(site.database_url, *shared)
    await with_alembic(site.database_url, own, lambda config: command.upgrade(config, "0001"))
    admin = await site.company()
    database = await site.database("outbox-sender")
    await database.execute("INSERT INTO revisions VALUES ($1, 7)", admin.company_id)
    await join(site.identity, Vault(Settings(**site.settings)))
    await mark_restored(site.identity)

    await site.start("outbox-sender")

    async def pause():
        return (await admin.outbox.get("/api/sender"))["paused"]

    assert (await until(pause))["afterRestore"]
