"""Runs retention on the upgraded database, as if all that is in it were old."""

from datetime import timedelta

from escalations_api.retention import facts, genealogy, machine_history
from escalations_api.tables import escalations
from floorline_runtime.retention import delete_where
from line_gateway.routes import pruning as route_pruning
from outbox_sender.entries.pruning import IS_UNNEEDED
from outbox_sender.tables import entries
from tests.support.waiting import until

#: The log goes by whole months, so its limit must lie beyond the present one.
_KEEP_NOTHING = timedelta(days=-32)


async def routes(site):
    await route_pruning.prune(await site.database("line-gateway"), _KEEP_NOTHING)


async def all_but_genealogy(site):
    await routes(site)
    await delete_where(await site.database("outbox-sender"), entries, *IS_UNNEEDED)
    db = await site.database("escalations-api")
    await delete_where(db, escalations, escalations.c.ended_at.is_not(None))
    await machine_history.prune(db, _KEEP_NOTHING)

    async def facts_are_pruned():
        await facts.prune(db, _KEEP_NOTHING)  # it does nothing while the log is behind
        return await db.value("SELECT true FROM facts WHERE kind = 'pruned'")

    await until(facts_are_pruned)


async def one_level_of_genealogy(site):
    await genealogy.prune(await site.database("escalations-api"), _KEEP_NOTHING)
