"""Dead letters: events that could not be applied. They are set aside here, so that their topic goes on.

An admin requeues or discards them. One whose type was unknown is applied as soon as a release knows it.
The API, the command and the manual call them parked events.
"""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import delete, exists, insert, select, update

from floorline_contracts.base import Input, JsonObject, Model, Text, new_id
from floorline_contracts.escalations import AlertEnded, NewEscalation
from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.facets import DeadLetterFacets, EscalationType
from floorline_contracts.keys import AlertKey
from floorline_runtime import audit
from floorline_runtime.alerts import Alerts
from floorline_runtime.bus.handlers import Handlers, UnknownEventType
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.errors import is_transient
from floorline_runtime.db.paging import Correlated, Page, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.logs import log
from floorline_runtime.problems import NotFound
from floorline_runtime.tables import dead_letters
from floorline_runtime.workers import Workers

_ALERT = AlertKey("parked-events")
_RETRY_EVERY_SEC = 5

_DUE = "SELECT id FROM dead_letters WHERE requeued OR unknown_type = ANY ($1) ORDER BY id"
# Serializes adding a dead letter with whatever ends the alert, which could otherwise miss a new one.
_LOCK_COMPANY = "SELECT pg_advisory_xact_lock(hashtext(current_schema()), hashtext($1))"


class DeadLetter(Model):
    id: str
    topic: str
    seq: int
    event: JsonObject
    error: str
    requeued: bool
    correlation_id: str | None
    created_at: datetime


class Discard(Input):
    reason: Text = Field(pattern=r"\S", description="Why the event is given up. It goes into the audit")


async def discard(tx: Tx, alerts: Alerts, by: Caller, dead_letter_id: str, reason: str) -> DeadLetter:
    """Deletes a dead letter without applying it. The audit record keeps the whole event."""
    removed = await tx.first(
        DeadLetter,
        delete(dead_letters).filter_by(id=dead_letter_id, company_id=by.company_id).returning(dead_letters),
    )
    if removed is None:
        raise _not_found(dead_letter_id)
    changes = {"reason": reason, **removed.model_dump(include={"topic", "seq", "event", "error"})}
    await audit.record(
        tx, by, "parked-event.discarded", removed.id, changes, name=f"{removed.topic} {removed.seq}"
    )
    await _close_alert_if_none_left(tx, alerts, by.company_id)
    return removed


class DeadLetters:
    def __init__(
        self, service: str, db: Database, handlers: Handlers, alerts: Alerts, workers: Workers
    ) -> None:
        self._service = service
        self._db = db
        self._handlers = handlers
        self._alerts = alerts
        self._retry_now = workers.every("retrying dead letters", _RETRY_EVERY_SEC, self._retry_due)
        alerts.on_ended(_ALERT.kind, self._on_alert_ended)

    async def add(self, tx: Tx, topic: str, seq: int, line: str, error: Exception) -> None:
        event = loads(line)
        company_id, correlation_id = event["companyId"], event.get("correlationId")
        log.error("event parked", topic=topic, seq=seq, correlationId=correlation_id, exc_info=error)
        await tx.execute(_LOCK_COMPANY, company_id)
        await tx.execute(
            insert(dead_letters).values(
                id=new_id("parked"),
                company_id=company_id,
                topic=topic,
                seq=seq,
                event=event,
                error=_describe(error),
                unknown_type=event["type"] if isinstance(error, UnknownEventType) else None,
                correlation_id=correlation_id,
            )
        )
        await self._open_alert(tx, company_id, topic, correlation_id)
        try:
            async with tx.savepoint():
                await self._handlers.announce_dead_letter(tx, line)
        except Exception as second_error:
            # Whatever broke the event may break this too, which must not block the topic.
            if is_transient(second_error):
                raise
            log.error("parked event not announced", topic=topic, seq=seq, exc_info=second_error)

    def routes(self) -> APIRouter:
        api = api_router("Operations")

        @api.get("/api/parked-events")
        async def list_parked_events(caller: Admin, paging: InQuery[Correlated]) -> Page[DeadLetter]:
            query = select(dead_letters).where(dead_letters.c.company_id == caller.company_id)
            return await page(self._db, DeadLetter, query, paging)

        @api.post("/api/parked-events/{parked_id}/requeue", status_code=202)
        async def requeue_parked_event(caller: Admin, parked_id: str) -> DeadLetter:
            """Applies the event again. It leaves the list if that works, and gets a new error if not."""
            requeued = await self._db.first(
                DeadLetter,
                update(dead_letters)
                .filter_by(id=parked_id, company_id=caller.company_id)
                .values(requeued=True)
                .returning(dead_letters),
            )
            if requeued is None:
                raise _not_found(parked_id)
            self._retry_now.set()
            return requeued

        @api.post("/api/parked-events/{parked_id}/discard")
        async def discard_parked_event(caller: Admin, parked_id: str, body: Discard) -> DeadLetter:
            """Gives the event up: it is never applied. The audit keeps it, with who did this and why."""
            async with self._db.transaction() as tx:
                return await discard(tx, self._alerts, caller, parked_id, body.reason)

        return api

    async def _open_alert(self, tx: Tx, company_id: str, topic: str, correlation_id: str | None) -> None:
        escalation = NewEscalation(
            role=ADMIN,
            type=EscalationType.DEAD_LETTER,
            description=f"{self._service} could not apply an event from {topic} and has set it aside."
            " See why with `floorline parked list`, fix the cause, then requeue it.",
            metadata=DeadLetterFacets(service=self._service, topic=topic),
        )
        await self._alerts.open(tx, company_id, _ALERT, escalation, correlation_id=correlation_id)

    async def _on_alert_ended(self, tx: Tx, _subject: str, ending: AlertEnded) -> None:
        """A dead letter that came after the answer, but before we heard of it, has raised nothing yet."""
        await tx.execute(_LOCK_COMPANY, ending.company_id)
        if unanswered := await tx.row(
            "SELECT topic, correlation_id FROM dead_letters WHERE company_id = $1 AND created_at > $2",
            ending.company_id,
            ending.at,
        ):
            await self._open_alert(tx, ending.company_id, unanswered["topic"], unanswered["correlation_id"])

    async def _retry_due(self) -> None:
        for dead_letter_id in await self._db.values(_DUE, self._handlers.known_types):
            this = dead_letters.c.id == dead_letter_id
            try:
                async with self._db.transaction() as tx:
                    if row := await tx.row(delete(dead_letters).where(this).returning(dead_letters)):
                        await self._handlers.apply(tx, [dumps(row["event"]).decode()])
                        await _close_alert_if_none_left(tx, self._alerts, row["company_id"])
            except Exception as error:
                if is_transient(error):
                    raise
                failed = update(dead_letters).where(this).values(requeued=False, error=_describe(error))
                still_unknown = isinstance(error, UnknownEventType)
                await self._db.execute(failed if still_unknown else failed.values(unknown_type=None))


async def _close_alert_if_none_left(tx: Tx, alerts: Alerts, company_id: str) -> None:
    await tx.execute(_LOCK_COMPANY, company_id)
    if not await tx.value(select(exists().where(dead_letters.c.company_id == company_id))):
        await alerts.close(tx, company_id, _ALERT, "No event is parked any more.")


def _describe(error: Exception) -> str:
    return ascii(error)[:2000]


def _not_found(dead_letter_id: str) -> NotFound:
    return NotFound(f"No event is parked as {dead_letter_id}.")
