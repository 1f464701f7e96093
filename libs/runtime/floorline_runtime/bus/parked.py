"""Events that could not be applied. They wait here for a person, while their topic goes on."""

from datetime import datetime

from fastapi import APIRouter
from sqlalchemy import delete, exists, insert, select, update

from floorline_contracts.base import JsonObject, Model, new_id
from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.rows import NewRow
from floorline_runtime.bus.handlers import Handlers
from floorline_runtime.db.database import Database, Tx, will_pass
from floorline_runtime.db.paging import Correlated, Page, page
from floorline_runtime.episodes import Episodes
from floorline_runtime.http.access import Admin
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.logs import log
from floorline_runtime.problems import NotFound
from floorline_runtime.tables import parked_events
from floorline_runtime.workers import Workers

_CAUSE = "parked-events"


class ParkedEvent(Model):
    id: str
    topic: str
    seq: int
    event: JsonObject
    error: str
    requeued: bool
    correlation_id: str | None
    created_at: datetime


def _describe(error: Exception) -> str:
    return ascii(error)[:2000]


class ParkedEvents:
    def __init__(
        self, service: str, db: Database, handlers: Handlers, episodes: Episodes, workers: Workers
    ) -> None:
        self._service = service
        self._db = db
        self._handlers = handlers
        self._episodes = episodes
        self._retrier = workers.every("requeued events", 5, self._retry_requeued)

    async def park(self, tx: Tx, topic: str, seq: int, line: str, error: Exception) -> None:
        event = loads(line)
        company_id, correlation_id = event["companyId"], event["correlationId"]
        log.error("event parked", topic=topic, seq=seq, correlationId=correlation_id, exc_info=error)
        await tx.execute(
            insert(parked_events).values(
                id=new_id("parked"),
                company_id=company_id,
                topic=topic,
                seq=seq,
                event=event,
                error=_describe(error),
                correlation_id=correlation_id,
            )
        )
        row = NewRow(
            role="admin",
            type="parked-event",
            description=f"{self._service} could not apply an event from {topic} and has set it aside."
            " See why with `floorline parked list`, fix the cause, then requeue it.",
            metadata={"service": self._service, "topic": topic},
        )
        await self._episodes.open(tx, company_id, _CAUSE, row, correlation_id=correlation_id)
        try:
            async with tx.savepoint():
                await self._handlers.tell_parked(tx, line)
        except Exception as second:
            # What broke the event may break this too, and must not keep it in its topic's way.
            if will_pass(second):
                raise
            log.error("parked event not announced", topic=topic, seq=seq, exc_info=second)

    async def _retry_requeued(self) -> None:
        for parked_id in await self._db.values("SELECT id FROM parked_events WHERE requeued ORDER BY id"):
            this = parked_events.c.id == parked_id
            try:
                async with self._db.transaction() as tx:
                    if row := await tx.row(delete(parked_events).where(this).returning(parked_events)):
                        await self._handlers.apply(tx, [dumps(row["event"]).decode()])
                        await self._close_if_last(tx, row["company_id"])
            except Exception as error:
                if will_pass(error):
                    raise
                await self._db.execute(
                    update(parked_events).where(this).values(requeued=False, error=_describe(error))
                )

    async def _close_if_last(self, tx: Tx, company_id: str) -> None:
        if not await tx.value(select(exists().where(parked_events.c.company_id == company_id))):
            await self._episodes.close(tx, company_id, _CAUSE, "No event is parked any more.")

    def routes(self) -> APIRouter:
        api = api_router("Operations")

        @api.get("/api/parked-events")
        async def list_parked_events(caller: Admin, paging: InQuery[Correlated]) -> Page[ParkedEvent]:
            query = select(parked_events).where(parked_events.c.company_id == caller.company_id)
            return await page(self._db, ParkedEvent, query, paging)

        @api.post("/api/parked-events/{parked_id}/requeue", status_code=202)
        async def requeue_parked_event(caller: Admin, parked_id: str) -> ParkedEvent:
            """Applies the event again. It leaves the list if that works, and gets a new error if not."""
            parked = await self._db.first(
                ParkedEvent,
                update(parked_events)
                .where(parked_events.c.id == parked_id, parked_events.c.company_id == caller.company_id)
                .values(requeued=True)
                .returning(parked_events),
            )
            if parked is None:
                raise NotFound(f"No event is parked as {parked_id}.")
            self._retrier.set()
            return parked

        return api
