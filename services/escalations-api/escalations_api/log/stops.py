"""Keeps the table of stops. A stop is one row there, however many `handoff-error`s ask about it."""

from collections.abc import Sequence

from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.facets import text_of
from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.keys import DecisionKey
from floorline_runtime.db.database import Tx

_UPSERT = """
INSERT INTO stops AS old SELECT * FROM json_populate_recordset(NULL::stops, $1) ORDER BY 1, 2
ON CONFLICT (company_id, id) DO UPDATE SET
    asked_at = least(old.asked_at, excluded.asked_at),
    decided_at = greatest(old.decided_at, excluded.decided_at),
    open_asks = old.open_asks + excluded.open_asks
"""


async def record(tx: Tx, changes: Sequence[EscalationChange]) -> None:
    stops: dict[tuple[str, str], JsonObject] = {}
    for change in changes:
        ask = change.escalation
        if ask.type != EscalationType.HANDOFF_ERROR or change.action not in ("parked", ask.status):
            continue
        stop_id = ask.id if ask.creator_id else DecisionKey.parse(ask.key).stop_id
        stop = stops.setdefault(
            (ask.company_id, stop_id),
            {
                "company_id": ask.company_id,
                "id": stop_id,
                "site_id": ask.site_id,
                "line_id": ask.line_id,
                "machine": text_of(ask.metadata, Facet.STOPPED_AT),
                "cause": text_of(ask.metadata, Facet.ERROR_CODE),
                "reason": text_of(ask.metadata, "reason"),
                "asked_at": ask.created_at,
                "open_asks": 0,
            },
        )
        stop["open_asks"] += 1 if change.action == "parked" else -1
        if change.action == "resolved" and change.by != SYSTEM:
            stop["decided_at"] = change.at
    if stops:
        await tx.execute(_UPSERT, list(stops.values()))
