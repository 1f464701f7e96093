"""Who may have a report, and when. Each is whole, or refused."""

from collections.abc import Iterable

from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import Conflict, Forbidden

# Searched as text, since an event may have been parked for holding what jsonb cannot.
_PARKED = "SELECT id FROM dead_letters WHERE company_id = $1 AND strpos(event::text, $2) > 0 LIMIT 1"


def may_trace(caller: Caller) -> bool:
    return caller.is_admin or any(grant.role == QUALITY and grant.access == "work" for grant in caller.grants)


def check_role(caller: Caller) -> None:
    if not may_trace(caller):
        raise Forbidden(f"This needs the role {QUALITY}. Ask an admin to grant it.")


def check_reach(caller: Caller, subject: str, places: Iterable[tuple[str | None, str | None]]) -> None:
    if not all(caller.may(QUALITY, *place) for place in set(places)):
        raise Forbidden(
            f"The trace of {subject} goes beyond your sites and lines, and part of one would mislead."
            f" Ask somebody whose {QUALITY} role covers the whole company.",
            code="report-not-whole",
        )


async def check_nothing_is_parked(db: Database, company_id: str, field: str, name: str) -> None:
    if parked_id := await db.value(_PARKED, company_id, dumps({field: name})[1:-1].decode()):
        raise Conflict(
            f"News of {name} could not be applied, and the report would lack it. Ask an admin to look at"
            f" {parked_id} with `floorline parked list`, and to requeue it.",
            code="report-not-whole",
        )
