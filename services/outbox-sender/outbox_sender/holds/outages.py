"""While Plex cannot be reached, or rejects our credentials, entries stay queued and a probe tries instead."""

import asyncio
from collections.abc import Callable

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_runtime.db.database import Tx
from floorline_runtime.identity.caller import ADMIN
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import log_failure
from outbox_sender.entries.states import sentence
from outbox_sender.plex.outcomes import Down
from outbox_sender.setup import Setups, revise

_CAUSE = "plex-unreachable"
_POLL_SEC = 2

# Waits grow with the outage. A wrong password is tried least often, since Plex may lock the account.
_CLAIM_PROBES = """
UPDATE outages SET probe_at = now() + least(
    (now() - since) / 2, CASE WHEN credentials AND holds THEN interval '60 s' ELSE interval '10 s' END
)
WHERE probe_at <= now() RETURNING company_id, holds
"""

_HOLD = """
INSERT INTO outages (company_id, reason, credentials, holds) VALUES ($1, $2, $3, true)
ON CONFLICT (company_id) DO UPDATE SET reason = $2, credentials = $3, holds = true
"""


class Outages:
    """One good probe lets entries through, and a second ends the outage, so a flicker is one episode."""

    def __init__(self, runtime: Runtime, setups: Setups, wake_all: Callable[[], object]) -> None:
        self._db = runtime.db
        self._alerts = runtime.alerts
        self._setups = setups
        self._wake_all = wake_all
        self._probing: dict[str, asyncio.Task[None]] = {}
        runtime.alerts.treat_as_ongoing(_CAUSE)
        runtime.workers.every("probing Plex", _POLL_SEC, self._start_probes)

    async def begin(self, company_id: str, revision: int, down: Down) -> None:
        """Does nothing if the set-up has changed since `revision`: the cause may be mended."""
        async with self._db.transaction() as tx:
            if await _stands(tx, company_id, revision):
                await revise(tx, company_id)
                await tx.execute(_HOLD, company_id, down.reason, down.credentials)
                if await self._alerts.open(tx, company_id, AlertKey(_CAUSE), _row(down)):
                    log.warning("Plex is away", companyId=company_id, cause=down.reason)

    async def let_through(self, tx: Tx, company_id: str) -> None:
        await tx.execute(
            "UPDATE outages SET holds = false, probe_at = now() + interval '1 s' WHERE company_id = $1",
            company_id,
        )
        tx.on_commit(self._wake_all)

    async def end(self, tx: Tx, company_id: str, note: str) -> None:
        await tx.execute("DELETE FROM outages WHERE company_id = $1", company_id)
        await self._alerts.close(tx, company_id, AlertKey(_CAUSE), note)
        tx.on_commit(self._wake_all)

    async def _start_probes(self) -> None:
        """Each in a task of its own, so that a tenant that hangs holds up no other company."""
        for company_id, holds in await self._db.rows(_CLAIM_PROBES):
            if company_id not in self._probing:
                self._probing[company_id] = asyncio.create_task(self._supervise(company_id, holds))

    async def _supervise(self, company_id: str, holds: bool) -> None:
        try:
            await self._probe(company_id, holds)
        except Exception as error:
            log_failure("probing Plex", error)
        finally:
            del self._probing[company_id]

    async def _probe(self, company_id: str, holds: bool) -> None:
        setup = await self._setups.current(company_id)
        if setup.plex and (down := await setup.plex.probe()):
            await self.begin(company_id, setup.revision, down)
            return
        async with self._db.transaction() as tx:
            if not await _stands(tx, company_id, setup.revision):
                return
            await revise(tx, company_id)
            if holds:
                await self.let_through(tx, company_id)
            else:
                await self.end(tx, company_id, "Plex answers again.")


async def _stands(tx: Tx, company_id: str, revision: int) -> bool:
    present = await tx.value("SELECT revision FROM revisions WHERE company_id = $1 FOR UPDATE", company_id)
    return bool(present == revision)


def _row(down: Down) -> NewEscalation:
    advice = "Save the right ones under Plex's connection." if down.credentials else "Check the connection."
    return NewEscalation(
        role=ADMIN,
        type=_CAUSE,
        subtype="credentials" if down.credentials else "connection",
        priority=1,
        description=f"{sentence(f'Nothing is getting through to Plex: {down.reason}')} {advice}"
        " Writes and moves stay queued, and go by themselves once Plex answers.",
        form_schema={"type": "object", "properties": {"note": {"type": "string", "title": "Note"}}},
    )
