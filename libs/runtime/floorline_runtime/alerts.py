"""Alerts: a problem that needs a person becomes one escalation, which is resolved when the problem is gone.

The `alerts` table remembers which are open, so a problem that is noticed many times is raised once.
"""

from collections.abc import Awaitable, Callable

from floorline_contracts.base import new_id
from floorline_contracts.escalations import (
    SYSTEM,
    AlertEnded,
    AmendEscalation,
    CreateEscalation,
    NewEscalation,
    ReportOutcome,
    ResolveEscalation,
)
from floorline_contracts.keys import AlertKey
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx

#: Gets the alert's subject, and how its escalation ended. It returns False if it does not act on an answer.
EndedHandler = Callable[[Tx, str, AlertEnded], Awaitable[object]]

_OPEN = """
INSERT INTO alerts (company_id, kind, subject, escalation_key) VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING RETURNING escalation_key
"""
_FIND = "SELECT escalation_key FROM alerts WHERE (company_id, kind, subject) = ($1, $2, $3)"
_CLOSE = "DELETE FROM alerts WHERE (company_id, kind, subject) = ($1, $2, $3) RETURNING escalation_key"
_FORGET = """
DELETE FROM alerts WHERE company_id = $1 AND escalation_key = $2 AND kind <> ALL ($3) RETURNING kind, subject
"""
_IS_OPEN = "SELECT true FROM alerts WHERE company_id = $1 AND escalation_key = $2"


class Alerts:
    """When a person ends an alert's escalation, the alert is over, and the next `open` raises a new one."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._ended_handlers: dict[str, EndedHandler] = {}
        self._ongoing_kinds: list[str] = []
        self._self_reporting_kinds: set[str] = set()

    def on_ended(self, kind: str, handler: EndedHandler, *, reports_outcome: bool = False) -> None:
        """Calls `handler` when the escalation of such an alert ends other than by `close`.

        An answer counts as carried out when it returns, unless it `reports_outcome` itself, later.
        """
        self._ended_handlers[kind] = handler
        if reports_outcome:
            self._self_reporting_kinds.add(kind)

    def treat_as_ongoing(self, kind: str) -> None:
        """For a condition that is noticed again every few seconds for as long as it lasts.

        Ending its escalation only acknowledges it: it is not raised again until after `close`.
        """
        self._ongoing_kinds.append(kind)

    async def open(
        self,
        tx: Tx,
        company_id: str,
        key: AlertKey,
        escalation: NewEscalation,
        *,
        correlation_id: str | None = None,
    ) -> bool:
        """Creates the escalation. Returns False, and does nothing, if this alert is already open."""
        escalation_key = await tx.value(_OPEN, company_id, *key, new_id(escalation.type))
        if escalation_key:
            keyed = escalation.model_copy(update={"key": escalation_key})
            await self._events.add(
                tx, CreateEscalation(company_id=company_id, correlation_id=correlation_id, escalation=keyed)
            )
        return escalation_key is not None

    async def amend(self, tx: Tx, company_id: str, key: AlertKey, escalation: NewEscalation) -> None:
        """Gives an open alert's escalation this one's description and facets."""
        if escalation_key := await tx.value(_FIND, company_id, *key):
            amendment = AmendEscalation(
                company_id=company_id,
                key=escalation_key,
                description=escalation.description,
                metadata=escalation.metadata,
            )
            await self._events.add(tx, amendment)

    async def close(self, tx: Tx, company_id: str, key: AlertKey, note: str, *, by: str = SYSTEM) -> bool:
        """Resolves the alert's escalation. Returns False if the alert was not open."""
        escalation_key = await tx.value(_CLOSE, company_id, *key)
        if escalation_key:
            await self._resolve(tx, company_id, escalation_key, note, by, supersedes=True)
        return escalation_key is not None

    async def withdraw(self, tx: Tx, company_id: str, key: AlertKey, note: str, *, by: str = SYSTEM) -> None:
        """`close` for a question that is never asked again under this key.

        Its `on_ended` handler is still called, so an answer that a person has given meanwhile is not lost.
        """
        if escalation_key := await tx.value(_FIND, company_id, *key):
            await self._resolve(tx, company_id, escalation_key, note, by, supersedes=False)

    async def _resolve(
        self, tx: Tx, company_id: str, key: str, note: str, by: str, *, supersedes: bool
    ) -> None:
        request = ResolveEscalation(
            company_id=company_id, key=key, by=by, resolution={"note": note}, supersedes=supersedes
        )
        await self._events.add(tx, request)

    async def apply_endings(self, tx: Tx, endings: list[AlertEnded]) -> None:
        """Every service hears of every alert's ending, and acts on those whose key it has stored."""
        for ending in endings:
            alert = await tx.row(_FORGET, ending.company_id, ending.key, self._ongoing_kinds)
            handler = self._ended_handlers.get(alert["kind"]) if alert else None
            result = await handler(tx, alert["subject"], ending) if alert and handler else None
            if not ending.awaits_outcome or (alert and alert["kind"] in self._self_reporting_kinds):
                continue
            if alert or await tx.value(_IS_OPEN, ending.company_id, ending.key):
                await self._events.add(
                    tx,
                    ReportOutcome(
                        company_id=ending.company_id, key=ending.key, carried_out=result is not False
                    ),
                )
