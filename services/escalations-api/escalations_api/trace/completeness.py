"""Checks that refuse a trace report which would be incomplete."""

from collections.abc import Iterable

from floorline_contracts.exact_json import dumps
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import Conflict, Forbidden

# Searched as text, since a dead letter may contain what jsonb cannot store.
_FIND_DEAD_LETTER = (
    "SELECT id FROM dead_letters WHERE company_id = $1 AND strpos(event::text, $2) > 0 LIMIT 1"
)


def check_scope(caller: Caller, subject: str, places: Iterable[tuple[str | None, str | None]]) -> None:
    scope = access.to_trace(caller)
    if not all(scope.covers(*place) for place in set(places)):
        raise Forbidden(
            f"The trace of {subject} goes beyond your sites and lines, and part of one would mislead."
            f" Ask somebody whose {QUALITY} role covers the whole company.",
            code="report-not-whole",
        )


async def check_no_dead_letters(db: Database, company_id: str, field: str, name: str) -> None:
    if dead_letter_id := await db.value(_FIND_DEAD_LETTER, company_id, dumps({field: name})[1:-1].decode()):
        raise Conflict(
            f"An event about {name} was not applied, so the report would lack it. Ask an admin to look at"
            f" {dead_letter_id} with `floorline parked list`, and to requeue it.",
            code="report-not-whole",
        )
