"""Outages: while the ERP is unreachable or rejects the credentials, entries stay queued."""

import asyncio
from collections.abc import Callable

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType
from floorline_contracts.keys import AlertKey
from floorline_runtime.config_cache import ConfigCache, bump_revision, lock_revision
from floorline_runtime.db.database import Tx
from floorline_runtime.erp_names import read_erp_name
from floorline_runtime.identity.caller import ADMIN
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import log_failure
from outbox_sender.config import SendingConfig
from outbox_sender.domain.outcomes import Down
from outbox_sender.domain.text import join_sentences
from outbox_sender.erp.gate import IS_REJECTED

_ALERT = AlertKey("plex-unreachable")
_POLL_SEC = 2

# The interval between probes grows with the outage's age. Rejected credentials are not probed, since each
# failed sign-in counts towards locking the account. Only a clock step puts `probe_at` 20 s ahead.
_CLAIM_PROBES = f"""
UPDATE outages SET probe_at = now() + least((now() - since) / 2, interval '10 s')
WHERE (probe_at <= now() OR probe_at > now() + interval '20 s') AND NOT ({IS_REJECTED})
RETURNING company_id, blocking
"""

_IS_NEW_REJECTION = f"""
SELECT credentials_revision <= $2 AND $1 NOT IN (SELECT company_id FROM outages WHERE {IS_REJECTED})
FROM connections WHERE company_id = $1
"""

_BEGIN_OUTAGE = """
INSERT INTO outages (company_id, reason, credentials, blocking) VALUES ($1, $2, $3, true)
ON CONFLICT (company_id) DO UPDATE SET reason = $2, credentials = $3, blocking = true
"""


class Outages:
    """Begins, probes and ends outages.

    One good probe unblocks sending and a second ends the outage, so a flapping ERP raises one alert.
    """

    def __init__(
        self, runtime: Runtime, configs: ConfigCache[SendingConfig], wake_all_lanes: Callable[[], object]
    ) -> None:
        self._db = runtime.db
        self._alerts = runtime.alerts
        self._configs = configs
        self._wake_all_lanes = wake_all_lanes
        self._probing: dict[str, asyncio.Task[None]] = {}
        runtime.alerts.treat_as_ongoing(_ALERT.kind)
        runtime.workers.every("probing the ERP", _POLL_SEC, self._start_probes)

    async def begin(self, company_id: str, revision: int, down: Down) -> None:
        """Does nothing if a change since `revision` may have fixed the cause.

        For a rejection that is only a person's saving or checking of the connection.
        """
        async with self._db.transaction() as tx:
            applies = await lock_revision(tx, company_id) == revision
            if down.credentials:
                applies = await tx.value(_IS_NEW_REJECTION, company_id, revision)
            if not applies:
                return
            await bump_revision(tx, company_id)
            was_rejected = await tx.value("SELECT credentials FROM outages WHERE company_id = $1", company_id)
            if was_rejected is not None and was_rejected != down.credentials:
                await self._alerts.close(tx, company_id, _ALERT, "The cause has changed.")
            await tx.execute(_BEGIN_OUTAGE, company_id, down.reason, down.credentials)
            name = await read_erp_name(tx, company_id)
            if await self._alerts.open(tx, company_id, _ALERT, _escalation(name, down)):
                log.warning("the ERP is away", companyId=company_id, cause=down.reason)

    async def try_again(self, company_id: str) -> None:
        """For a person who asks. It allows one more sign-in with credentials that were rejected."""
        async with self._db.transaction() as tx:
            await tx.execute(
                "UPDATE connections SET credentials_revision = $2 WHERE company_id = $1",
                *(company_id, await bump_revision(tx, company_id)),
            )
            await self.unblock(tx, company_id)

    async def unblock(self, tx: Tx, company_id: str) -> None:
        """Lets entries be sent again. The outage stays open until the next probe succeeds."""
        await tx.execute(
            "UPDATE outages SET blocking = false, probe_at = now() + interval '1 s' WHERE company_id = $1",
            company_id,
        )
        tx.on_commit(self._wake_all_lanes)

    async def end(self, tx: Tx, company_id: str, note: str) -> None:
        await tx.execute("DELETE FROM outages WHERE company_id = $1", company_id)
        await self._alerts.close(tx, company_id, _ALERT, note)
        tx.on_commit(self._wake_all_lanes)

    async def _start_probes(self) -> None:
        """Runs each probe in its own task, so that one company's hanging ERP delays no other company."""
        for company_id, blocking in await self._db.rows(_CLAIM_PROBES):
            if company_id not in self._probing:
                self._probing[company_id] = asyncio.create_task(self._run_probe_task(company_id, blocking))

    async def _run_probe_task(self, company_id: str, blocking: bool) -> None:
        try:
            await self._probe(company_id, blocking)
        except Exception as error:
            log_failure("probing the ERP", error)
        finally:
            del self._probing[company_id]

    async def _probe(self, company_id: str, blocking: bool) -> None:
        config = await self._configs.current(company_id)
        if not (erp := config.erp):
            return
        if down := await erp.probe():
            await self.begin(company_id, config.revision, down)
            return
        async with self._db.transaction() as tx:
            if await lock_revision(tx, company_id) != config.revision:
                return
            await bump_revision(tx, company_id)
            if blocking:
                await self.unblock(tx, company_id)
            else:
                await self.end(tx, company_id, f"{erp.name} answers again.")


def _escalation(erp_name: str, down: Down) -> NewEscalation:
    advice = "Check the connection. Writes and moves stay queued, and go by themselves once it answers."
    if down.credentials:
        advice = (
            "Writes and moves stay queued. So as not to lock the account, Floorline does not try again until"
            " you save the connection or press Check in Setup."
        )
    return NewEscalation(
        role=ADMIN,
        type=EscalationType.PLEX_UNREACHABLE,
        subtype="credentials" if down.credentials else "connection",
        priority=1,
        description=join_sentences(f"Nothing is getting through to {erp_name}: {down.reason}", advice),
        form_schema={"type": "object", "properties": {"note": {"type": "string", "title": "Note"}}},
    )
