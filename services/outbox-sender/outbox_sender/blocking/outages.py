"""Outages: while Plex is unreachable or rejects the credentials, entries stay queued and Plex is probed."""

import asyncio
from collections.abc import Callable

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType
from floorline_contracts.keys import AlertKey
from floorline_runtime.config_cache import ConfigCache, bump_revision, lock_revision
from floorline_runtime.db.database import Tx
from floorline_runtime.identity.caller import ADMIN
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import log_failure
from outbox_sender.config import SendingConfig
from outbox_sender.domain.outcomes import Down
from outbox_sender.domain.text import as_sentence

_ALERT = AlertKey("plex-unreachable")
_POLL_SEC = 2

# The interval between probes grows with the outage's age. It grows longest for a wrong password, since
# Plex may lock the account.
_CLAIM_PROBES = """
UPDATE outages SET probe_at = now() + least(
    (now() - since) / 2, CASE WHEN credentials AND blocking THEN interval '60 s' ELSE interval '10 s' END
)
WHERE probe_at <= now() RETURNING company_id, blocking
"""

_BEGIN_OUTAGE = """
INSERT INTO outages (company_id, reason, credentials, blocking) VALUES ($1, $2, $3, true)
ON CONFLICT (company_id) DO UPDATE SET reason = $2, credentials = $3, blocking = true
"""


class Outages:
    """Begins, probes and ends outages.

    One good probe unblocks sending and a second ends the outage, so a flapping Plex raises one alert.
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
        runtime.workers.every("probing Plex", _POLL_SEC, self._start_probes)

    async def begin(self, company_id: str, revision: int, down: Down) -> None:
        """Does nothing if the configuration has changed since `revision`, which may have fixed the cause."""
        async with self._db.transaction() as tx:
            if await lock_revision(tx, company_id) == revision:
                await bump_revision(tx, company_id)
                await tx.execute(_BEGIN_OUTAGE, company_id, down.reason, down.credentials)
                if await self._alerts.open(tx, company_id, _ALERT, _escalation(down)):
                    log.warning("Plex is away", companyId=company_id, cause=down.reason)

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
        """Runs each probe in its own task, so that one company's hanging Plex delays no other company."""
        for company_id, blocking in await self._db.rows(_CLAIM_PROBES):
            if company_id not in self._probing:
                self._probing[company_id] = asyncio.create_task(self._run_probe_task(company_id, blocking))

    async def _run_probe_task(self, company_id: str, blocking: bool) -> None:
        try:
            await self._probe(company_id, blocking)
        except Exception as error:
            log_failure("probing Plex", error)
        finally:
            del self._probing[company_id]

    async def _probe(self, company_id: str, blocking: bool) -> None:
        config = await self._configs.current(company_id)
        if config.erp and (down := await config.erp.probe()):
            await self.begin(company_id, config.revision, down)
            return
        async with self._db.transaction() as tx:
            if await lock_revision(tx, company_id) != config.revision:
                return
            await bump_revision(tx, company_id)
            if blocking:
                await self.unblock(tx, company_id)
            else:
                await self.end(tx, company_id, "Plex answers again.")


def _escalation(down: Down) -> NewEscalation:
    advice = "Save the right ones under Plex's connection." if down.credentials else "Check the connection."
    return NewEscalation(
        role=ADMIN,
        type=EscalationType.PLEX_UNREACHABLE,
        subtype="credentials" if down.credentials else "connection",
        priority=1,
        description=f"{as_sentence(f'Nothing is getting through to Plex: {down.reason}')} {advice}"
        " Writes and moves stay queued, and go by themselves once Plex answers.",
        form_schema={"type": "object", "properties": {"note": {"type": "string", "title": "Note"}}},
    )
