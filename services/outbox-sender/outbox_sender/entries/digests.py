"""Keeps the digests' escalations in step with their items.

Whoever saves an entry only adds or withdraws items. A background task opens, amends and closes the
escalations, so that a failing backlog costs one amendment a second and takes no lock in the lanes.
"""

from collections.abc import Iterable
from functools import partial

from floorline_contracts.escalations import AlertEnded
from floorline_contracts.hooks import AfterHookFailed
from floorline_contracts.keys import AlertKey, EntryRef
from floorline_contracts.lines import LineWorkcentersDeclared
from floorline_runtime.db.database import Tx
from floorline_runtime.runtime import Runtime
from outbox_sender.domain.digests import (
    APPROVALS,
    DIGEST_KINDS,
    DIGESTED_STATES,
    DigestItem,
    after_hook_item,
    approval_items,
    digest_escalation,
    unsent_item,
)
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.states import StateChange, UnsentCause
from outbox_sender.entries import store
from outbox_sender.workcenters.lines import on_workcenters_declared, read_line_ids

_ADD = """
INSERT INTO digest_items (company_id, entry_id, kind, subject, detail)
SELECT (SELECT company_id FROM entries WHERE id = entry_id), new.*
FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS new (entry_id, kind, subject, detail)
WHERE EXISTS (SELECT FROM entries WHERE id = entry_id)
"""
_WITHDRAW = "UPDATE digest_items SET withdrawn = true, shown_in = NULL WHERE entry_id = ANY ($1)"
_ANY_UNSHOWN = "SELECT true FROM digest_items WHERE shown_in IS NULL LIMIT 1"
_LOCK = "SELECT pg_advisory_xact_lock(hashtext('outbox digests'))"
_NEXT_REVISION = "SELECT nextval(pg_get_serial_sequence('digest_items', 'id'))"

# Returns the digests that have gained or lost an item.
_TAKE_UNSHOWN = """
WITH unshown AS (SELECT * FROM digest_items WHERE shown_in IS NULL FOR UPDATE SKIP LOCKED), removed AS (
    DELETE FROM digest_items WHERE id = ANY (ARRAY(SELECT id FROM unshown WHERE withdrawn))
), shown AS (
    UPDATE digest_items SET shown_in = $1 WHERE id = ANY (ARRAY(SELECT id FROM unshown WHERE NOT withdrawn))
)
SELECT DISTINCT company_id, kind, subject FROM unshown
"""
_OF_DIGEST = "company_id = $1 AND kind = $2 AND subject = $3"
_LATEST = f"""
SELECT entries.*, latest.* FROM (
    SELECT entry_id, detail, count(*) OVER () FROM digest_items
    WHERE {_OF_DIGEST} AND shown_in IS NOT NULL ORDER BY id DESC LIMIT 1
) AS latest JOIN entries ON entries.id = entry_id
"""
_ACKNOWLEDGE = f"DELETE FROM digest_items WHERE {_OF_DIGEST} AND shown_in <= $4"
_SHOW_AGAIN = f"UPDATE digest_items SET shown_in = NULL WHERE {_OF_DIGEST}"


class DigestReviewer:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db.queues
        self._alerts = runtime.alerts
        for kind in DIGEST_KINDS:
            runtime.alerts.on_ended(kind, partial(_on_ended, kind))

    async def review(self) -> None:
        if not await self._db.value(_ANY_UNSHOWN):
            return
        async with self._db.transaction() as tx:
            await tx.execute(_LOCK)
            revision = await tx.value(_NEXT_REVISION)
            for company_id, kind, subject in await tx.rows(_TAKE_UNSHOWN, revision):
                await self._update(tx, company_id, AlertKey(kind, subject), revision)

    async def _update(self, tx: Tx, company_id: str, digest: AlertKey, revision: int) -> None:
        row = await tx.row(_LATEST, company_id, *digest)
        if not row:
            await self._alerts.close(tx, company_id, digest, "None is left.")
            return
        latest = Entry.model_validate(dict(row))
        escalation = digest_escalation(digest, row["count"], latest, row["detail"], revision)
        if not await self._alerts.open(tx, company_id, digest, escalation):
            await self._alerts.amend(tx, company_id, digest, escalation)


async def _on_ended(kind: str, tx: Tx, subject: str, ended: AlertEnded) -> None:
    """Ending a digest acknowledges the items that it showed, except approvals. Any others raise a new one."""
    await tx.execute(_LOCK)
    if kind != APPROVALS:
        await tx.execute(_ACKNOWLEDGE, ended.company_id, kind, subject, ended.metadata["revision"])
    await tx.execute(_SHOW_AGAIN, ended.company_id, kind, subject)


async def add_to_digests(tx: Tx, entries: Iterable[tuple[Entry, UnsentCause | None]]) -> None:
    """For entries that have just reached their state. It runs no statement for those on their way."""
    items: list[DigestItem] = []
    for entry, cause in entries:
        if entry.state == "awaiting_approval":
            line_ids = await read_line_ids(tx, entry.company_id, entry.site_id, entry.workcenter)
            items += approval_items(entry, line_ids)
        elif entry.state in DIGESTED_STATES and (item := unsent_item(entry, cause)):
            items.append(item)
    await _add(tx, items)


async def update_digests(tx: Tx, changes: list[StateChange]) -> None:
    """A move that a hold has stopped is left out, since it has an escalation of its own."""
    moved_on = [change for change in changes if change.before.state != change.after.state]
    if left := [change.before.id for change in moved_on if change.before.state in DIGESTED_STATES]:
        await tx.execute(_WITHDRAW, left)
    await add_to_digests(
        tx, ((change.after, change.cause) for change in moved_on if not change.stopped_by_hold)
    )


async def on_after_hooks_failed(tx: Tx, events: list[AfterHookFailed]) -> None:
    await _add(tx, [after_hook_item(EntryRef.parse(e.ref).entry_id, e.number, e.reason) for e in events])


async def on_lines_changed(tx: Tx, events: list[LineWorkcentersDeclared]) -> None:
    """Stores each line's workcenters, and moves writes to the digests of those who may approve them."""
    await on_workcenters_declared(tx, events)
    for company_id, site_id in sorted({(event.company_id, event.site_id) for event in events}):
        if writes := await store.lock_awaiting_approval(tx, company_id, site_id):
            await tx.execute(_WITHDRAW, [write.id for write in writes])
            await add_to_digests(tx, ((write, None) for write in writes))


async def _add(tx: Tx, items: list[DigestItem]) -> None:
    if items:
        rows = ((item.entry_id, *item.digest, item.detail) for item in items)
        await tx.execute(_ADD, *zip(*rows, strict=True))
