"""Queues a change of a container's status when its first hold comes, and when its last one goes."""

from collections.abc import Awaitable, Callable

from floorline_contracts.holds import BY_SEVERITY, HoldChange, UnitsHeld, UnitsReleased
from floorline_runtime.config_cache import lock_revision
from floorline_runtime.db.database import Tx
from outbox_sender.connectors import read_stored_connection
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.holds import ContainerStatuses
from outbox_sender.domain.read_back import normalize
from outbox_sender.domain.submissions import new_status_change

_ADD = """
INSERT INTO held_containers (company_id, hold_id, name, spelling)
SELECT $1, $2, * FROM unnest($3::text[], $4::text[])
ON CONFLICT DO NOTHING
"""

_CLAIM_UNQUEUED = """
UPDATE held_containers AS held SET status_queued = true WHERE company_id = $1 AND NOT status_queued
RETURNING spelling, hold_id, (SELECT reason FROM holds WHERE (company_id, id) = ($1, held.hold_id))
"""

_NOTE_DECISION = """
UPDATE held_containers SET decisions = decisions || $3::text
WHERE company_id = $1 AND name = ANY ($2) AND $3 <> ALL (decisions)
"""

_CONTAINERS_OF = """
SELECT name FROM held_names WHERE company_id = $1 AND hold_id = $2 AND unit_id = ANY ($3)
  AND kind = 'container'
"""

_REMOVE_RELEASED = """
DELETE FROM held_containers AS held WHERE company_id = $1 AND name = ANY ($2) AND NOT EXISTS (
    SELECT FROM held_names WHERE (company_id, name, kind) = ($1, held.name, 'container')
)
RETURNING spelling, decisions, status_queued
"""


class StatusChanges:
    def __init__(self, add_entries: Callable[[Tx, list[Entry]], Awaitable[object]]) -> None:
        self._add_entries = add_entries

    async def hold(self, tx: Tx, event: UnitsHeld) -> None:
        if containers := [container for unit in event.units for container in unit.containers]:
            names = [normalize(container) for container in containers]
            await tx.execute(_ADD, event.company_id, event.hold_id, names, containers)
            await self.queue_for_held(tx, event.company_id)

    async def queue_for_held(self, tx: Tx, company_id: str) -> None:
        """Also for a connection that has just been saved, which catches up with the holds in force."""
        if statuses := await _statuses_in_use(tx, company_id):
            entries = [
                new_status_change(company_id, hold_id, container, statuses.hold, reason)
                for container, hold_id, reason in await tx.rows(_CLAIM_UNQUEUED, company_id)
            ]
            if entries:
                await self._add_entries(tx, entries)

    async def note_earlier_decisions(self, tx: Tx, event: UnitsReleased) -> None:
        """Keeps a release for use from undoing scrap or rework. Call it while the units' names are stored."""
        for decision in set(event.earlier_decisions.values()):
            unit_ids = [unit_id for unit_id, each in event.earlier_decisions.items() if each == decision]
            names = await tx.values(_CONTAINERS_OF, event.company_id, event.hold_id, unit_ids)
            await tx.execute(_NOTE_DECISION, event.company_id, names, decision)

    async def release(self, tx: Tx, change: HoldChange, names: list[str]) -> None:
        """For containers that this hold has let go of. One that another hold covers keeps its status."""
        if not names:
            return
        company_id, note = change.company_id, None
        statuses = await _statuses_in_use(tx, company_id)
        if isinstance(change, UnitsReleased):
            note = change.note
            await tx.execute(_NOTE_DECISION, company_id, names, change.decision)
        entries = []
        for container, decisions, status_queued in await tx.rows(_REMOVE_RELEASED, company_id, names):
            decision = max(decisions, key=BY_SEVERITY.index, default="use")
            if status_queued and statuses and (status := getattr(statuses, decision)):
                entries.append(new_status_change(company_id, change.hold_id, container, status, note))
        if entries:
            await self._add_entries(tx, entries)


async def _statuses_in_use(tx: Tx, company_id: str) -> ContainerStatuses | None:
    """None unless the ERP shows holds. The lock keeps a hold and a new connection from missing each other."""
    await lock_revision(tx, company_id)
    connection = await read_stored_connection(tx, company_id)
    return connection.container_statuses if connection and connection.shows_holds else None
