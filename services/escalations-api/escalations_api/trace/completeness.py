"""Finds what a report could be missing, so that it is whole or says why not."""

from collections.abc import Iterable
from typing import Literal

from escalations_api.trace.models import Doubt, Report
from floorline_contracts.base import now
from floorline_contracts.exact_json import dumps
from floorline_runtime import access
from floorline_runtime.bus.lag import StreamLag
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import Conflict, Forbidden

CATCH_UP_SEC = 3.0
MAX_DOUBTS = 1000

# Searched as text, since a dead letter may contain what jsonb cannot store.
_DEAD_LETTERS = f"""
SELECT id FROM dead_letters
WHERE company_id = $1 AND EXISTS (SELECT FROM unnest($2::text[]) AS part WHERE strpos(event::text, part) > 0)
ORDER BY id LIMIT {MAX_DOUBTS}
"""
_UNKNOWN_LOTS = f"""
SELECT unit_id, site_id, line_id, station, occurred_at, count(*) OVER () AS total
FROM doubts WHERE company_id = $1 ORDER BY occurred_at, unit_id LIMIT {MAX_DOUBTS}
"""
_ANY_DOUBT = """
SELECT EXISTS (SELECT FROM dead_letters WHERE company_id = $1)
    OR EXISTS (SELECT FROM doubts WHERE company_id = $1)
"""


def check_scope(caller: Caller, subject: str, places: Iterable[tuple[str | None, str | None]]) -> None:
    scope = access.to_trace(caller)
    if not all(scope.covers(*place) for place in set(places)):
        raise Forbidden(
            f"The trace of {subject} goes beyond your sites and lines, and part of one would mislead."
            f" Ask somebody whose {QUALITY} role covers the whole company.",
            code="report-not-whole",
        )


def refuse_unless_whole(report: Report) -> None:
    if report.doubts:
        causes = {doubt.cause: doubt.detail for doubt in reversed(report.doubts)}
        more = len(report.doubts) - len(causes)
        others = f" The report has {more:,} more such doubts." if more else ""
        raise Conflict(" ".join(reversed(causes.values())) + others, code="report-not-whole")


def unknown_lots_detail(unit_id: str, station: str | None) -> str:
    return f"It is not known which lots {station} used for {unit_id}. Ask the line's operator to give them."


class Completeness:
    """Call it before reading the report, so that a doubt which is lifted meanwhile hides nothing."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lag = StreamLag(db, "escalations-api", ("line-gateway", "outbox-sender"))

    async def catch_up(self) -> Report:
        """Waits a moment for what the other services have committed. The result heads the report."""
        report = Report(made_at=now(), doubts=[])
        for source in await self._lag.wait_until_applied(CATCH_UP_SEC):
            detail = (
                f"The log has not caught up with {source}, so the latest work may be missing."
                " Try again soon. If this lasts, ask an admin to look at `floorline status`."
            )
            report.doubts.append(Doubt(cause="log-behind", detail=detail))
        return report

    async def of_lot(self, caller: Caller, lot: str) -> Report:
        report = await self.catch_up()
        if await self._db.value(_ANY_DOUBT, caller.company_id):
            report.doubts += await self.dead_letters(caller, "lot", lot)
            report.doubts += await self._unknown_lots(caller)
        return report

    async def dead_letters(self, caller: Caller, field: Literal["lot", "unitId"], name: str) -> list[Doubt]:
        also = {"lotsUnknown": True} if field == "lot" else {"name": name}
        parts = [dumps(part)[1:-1].decode() for part in ({field: name}, also)]
        return [
            Doubt(
                cause="parked-event",
                detail=f"An event that may concern {name} was not applied, so the report would lack it."
                f" Ask an admin to look at {dead_letter_id} with `floorline parked list`, and to requeue it.",
            )
            for dead_letter_id in await self._db.values(_DEAD_LETTERS, caller.company_id, parts)
        ]

    async def _unknown_lots(self, caller: Caller) -> list[Doubt]:
        """Any of these units may have consumed any lot. Those beyond the caller's lines are only counted."""
        scope, rows = access.to_trace(caller), await self._db.rows(_UNKNOWN_LOTS, caller.company_id)
        doubts = [
            Doubt(
                cause="unknown-lots",
                detail=unknown_lots_detail(row["unit_id"], row["station"]),
                unit_id=row["unit_id"],
                station=row["station"],
                at=row["occurred_at"],
            )
            for row in rows
            if scope.covers(row["site_id"], row["line_id"])
        ]
        if unlisted := (rows[0]["total"] - len(doubts) if rows else 0):
            detail = (
                f"Units with unknown lots that are not listed here: {unlisted:,}. Their operators are asked."
            )
            doubts.append(Doubt(cause="unknown-lots", detail=detail))
        return doubts
