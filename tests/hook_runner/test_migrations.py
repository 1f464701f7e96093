from alembic import command

from floorline_runtime.db.revisions import with_alembic
from tests.hook_runner.plant import Plant, main
from tests.support.site import service_named


async def test_hooks_from_the_first_schema_still_run_and_their_numbers_are_not_used_again(site):
    plant = Plant(site)
    company = await plant.company()
    migrations = service_named("hook-runner").migration_sets()[-1]
    await with_alembic(site.database_url, migrations, lambda config: command.upgrade(config, "0001"))
    db = await site.database("hook-runner")
    await db.execute("INSERT INTO setups VALUES ($1, 'rev_1', 7)", company.id)  # hooks 2 to 7 were removed
    await db.execute(
        "INSERT INTO scripts (id, company_id, name, source, version, time_limit_sec, active)"
        " VALUES ('script_1', $1, 'Veto', $2, 1, 30, true)",
        company.id,
        main("return {veto: true, reason: 'No'}"),
    )
    await db.execute(
        'INSERT INTO hooks (id, company_id, number, position, transaction, "when", script_id, required,'
        " time_limit_sec, enabled)"
        " VALUES ('hook_1', $1, 1, 1, 'shop_floor.scrap', 'before', 'script_1', true, 10, true)",
        company.id,
    )

    await plant.start()
    assert (await company.before()).stopped == "Stopped by a hook: No"
    assert (await company.hook())["number"] == 8
