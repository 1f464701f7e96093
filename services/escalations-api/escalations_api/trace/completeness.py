"""Finds what a report could be missing, so that it is whole or says why not."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from escalations_api.trace.models import Doubt, Report
from floorline_contracts.base import now
from floorline_contracts.bus import ServiceName
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.bus.lag import StreamLag
from floorline_runtime.db.database import Database, Record
from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import Conflict, Forbidden

CATCH_UP_SEC = 3.0
MAX_DOUBTS = 1000

# Searched as text, since a dead letter may contain what jsonb cannot store.
_DEAD_LETTERS = r"""
SELECT id, strpos(event::text, '"lotsUnknown":true') > 0 AS lots_unknown, ARRAY(
    SELECT DISTINCT member[1]
    FROM regexp_matches(event::text, '("(?:lot|unitId|name|container)":"(?:[^"\\]|\\.)*")', 'g') AS member
) AS members
FROM dead_letters WHERE company_id = $1 ORDER BY id
"""
_DEAD_MACHINE_FACTS = f"""
SELECT id FROM dead_letters WHERE company_id = $1 AND topic = 'line-gateway.facts'
ORDER BY id LIMIT {MAX_DOUBTS}
"""
_UNKNOWN_LOTS = f"""
SELECT unit_id, site_id, line_id, station, occurred_at, count(*) OVER () AS total
FROM doubts WHERE company_id = $1 ORDER BY occurred_at, unit_id LIMIT {MAX_DOUBTS}
"""
# A report that never came, or that names no unit, leaves nothing in the log. Its alert is all that there is.
_LOST_REPORTS = f"""
SELECT site_id, line_id, metadata ->> 'machineId' AS station, created_at FROM escalations
WHERE company_id = $1 AND status = 'pending' AND creator_id IS NULL
    AND type IN ('{EscalationType.LINE_ALARM}', '{EscalationType.CONNECTOR_CHANGED}')
    AND '{Facet.MAY_LACK_RESULTS}' = ANY(creator_facets)
ORDER BY id LIMIT {MAX_DOUBTS}
"""


@dataclass(slots=True)
class DeadLetter:
    """What an event that was not applied mentions."""

    id: str
    lots_unknown: bool
    lots: set[str]
    unit_ids: set[str]
    containers: set[str]

    @classmethod
    def parse(cls, row: Record) -> "DeadLetter":
        found: dict[str, set[str]] = defaultdict(set)
        for member in row["members"]:
            [(field, value)] = json.loads(f"{{{member}}}").items()
            found[field].add(value)
        containers = found["name"] | found["container"]
        return cls(row["id"], row["lots_unknown"], found["lot"], found["unitId"], containers)

    def may_add_descendants(self, names: set[str]) -> bool:
        """Whether it could make a unit consume one of the names, or give one of them another name."""
        may_rename = bool(self.containers and self.unit_ids) and self.may_add_origins(names)
        return self.lots_unknown or may_rename or not self.lots.isdisjoint(names)

    def may_add_origins(self, names: set[str]) -> bool:
        """Whether it could add to the history of a unit that has one of the names."""
        return not (self.unit_ids.isdisjoint(names) and self.containers.isdisjoint(names))

    def doubt(self, subject: str) -> Doubt:
        return _parked_event(self.id, subject)


def _parked_event(letter_id: str, subject: str) -> Doubt:
    return Doubt(
        cause="parked-event",
        detail=phrase(
            "An event that may concern {subject} was not applied, so the report would lack it. Ask an admin"
            " to look at {letter_id} with `floorline parked list`, and to requeue it.",
            subject=subject,
            letter_id=letter_id,
        ),
    )


@dataclass(slots=True)
class RecallDoubts:
    """All that could cast doubt on a recall. Which dead letters do is known only after the walk."""

    head: Report
    dead_letters: list[DeadLetter]
    unknown_lots: list[Doubt]

    def report(self, subject: str, names: set[str]) -> Report:
        """`names` is `Descendants.names`."""
        parked = [each.doubt(subject) for each in self.dead_letters if each.may_add_descendants(names)]
        doubts = [*self.head.doubts, *parked[:MAX_DOUBTS], *self.unknown_lots]
        return Report(made_at=self.head.made_at, doubts=doubts)


def check_scope(caller: Caller, subject: str, places: Iterable[tuple[str | None, str | None]]) -> None:
    scope = access.to_trace(caller)
    if not all(scope.covers(*place) for place in set(places)):
        raise Forbidden(
            phrase(
                "The trace of {subject} goes beyond your sites and lines, and part of one would mislead. Ask "
                "somebody whose {quality} role covers the whole company.",
                subject=subject,
                quality=QUALITY,
            ),
            code="report-not-whole",
        )


def refuse_unless_whole(report: Report) -> None:
    if report.doubts:
        causes = {doubt.cause: doubt.detail for doubt in reversed(report.doubts)}
        more = len(report.doubts) - len(causes)
        others = f" The report has {more:,} more such doubts." if more else ""
        raise Conflict(" ".join(reversed(causes.values())) + others, code="report-not-whole")


def unknown_lots(unit_id: str, station: str | None, at: datetime) -> Doubt:
    return Doubt(
        cause="unknown-lots",
        detail=phrase(
            "It is not known which lots {station} used for {unit}. Ask the line's operator to give them.",
            station=station,
            unit=unit_id,
        ),
        unit_id=unit_id,
        station=station,
        at=at,
    )


class Completeness:
    """Call it before reading the report, so that a doubt which is lifted meanwhile hides nothing."""

    def __init__(
        self, db: Database, sources: Sequence[ServiceName] = ("line-gateway", "outbox-sender")
    ) -> None:
        self._db = db
        self._lag = StreamLag(db, "escalations-api", sources)

    async def catch_up(self) -> Report:
        """Waits a moment for what the other services have committed. The result heads the report."""
        report = Report(made_at=now(), doubts=[])
        for source in await self._lag.wait_until_applied(CATCH_UP_SEC):
            detail = phrase(
                "The log has not caught up with {source_code}, so the latest work may be missing. Try again "
                "soon. If this lasts, ask an admin to look at `floorline status`.",
                source_code=source,
            )
            report.doubts.append(Doubt(cause="log-behind", detail=detail))
        return report

    async def before_recall(self, caller: Caller) -> RecallDoubts:
        head = await self.catch_up()
        dead_letters = await self.read_dead_letters(caller.company_id)
        lost = await self._lost_reports(caller)
        return RecallDoubts(head, dead_letters, [*await self._unknown_lots(caller), *lost])

    async def before_machine_report(self, company_id: str) -> Report:
        head = await self.catch_up()
        for letter_id in await self._db.values(_DEAD_MACHINE_FACTS, company_id):
            head.doubts.append(_parked_event(letter_id, "these machines"))
        return head

    async def read_dead_letters(self, company_id: str) -> list[DeadLetter]:
        return [DeadLetter.parse(row) for row in await self._db.rows(_DEAD_LETTERS, company_id)]

    async def _unknown_lots(self, caller: Caller) -> list[Doubt]:
        """Any of these units may have consumed any lot. Those beyond the caller's lines are only counted."""
        scope, rows = access.to_trace(caller), await self._db.rows(_UNKNOWN_LOTS, caller.company_id)
        doubts = [
            unknown_lots(row["unit_id"], row["station"], row["occurred_at"])
            for row in rows
            if scope.covers(row["site_id"], row["line_id"])
        ]
        if unlisted := (rows[0]["total"] - len(doubts) if rows else 0):
            detail = phrase(
                "Units with unknown lots that are not listed here: {unlisted}. Their operators are asked.",
                unlisted=f"{unlisted:,}",
            )
            doubts.append(Doubt(cause="unknown-lots", detail=detail))
        return doubts

    async def _lost_reports(self, caller: Caller) -> list[Doubt]:
        """A machine beyond the caller's lines is not named."""
        scope, doubts = access.to_trace(caller), []
        for row in await self._db.rows(_LOST_REPORTS, caller.company_id):
            station = row["station"]
            if not scope.covers(row["site_id"], row["line_id"]):
                station, source = None, phrase("a machine on another line")
            elif station:
                source = phrase("{station} on {line}", station=station, line=row["line_id"])
            else:
                source = phrase("a machine on {line}", line=row["line_id"])
            detail = phrase(
                "A report of {source_phrase} was lost or names no unit, so a use of any lot may be "
                "missing. Ask that line's operator to check its units, and to answer the alarm.",
                source_phrase=source,
            )
            doubts.append(Doubt(cause="lost-report", detail=detail, station=station, at=row["created_at"]))
        return doubts
