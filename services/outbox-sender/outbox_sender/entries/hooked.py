"""An entry as its hooks see it."""

from typing import get_args

from floorline_contracts.base import JsonObject
from floorline_contracts.hooks import History, HookTarget, PastAttempt, ReadHistory, Transaction
from floorline_contracts.writes import REQUESTS
from floorline_runtime.db.database import Database
from outbox_sender.entries import store
from outbox_sender.entries.models import Entry, Kind

_TRANSACTIONS: dict[Kind, Transaction] = {
    transaction.removeprefix("shop_floor."): transaction for transaction in get_args(Transaction)
}
_KINDS = {transaction: kind for kind, transaction in _TRANSACTIONS.items()}
_BLANK: dict[Kind, JsonObject] = {
    kind: {field.alias or name: None for name, field in request.model_fields.items()}
    for kind, request in REQUESTS.items()
}
_LONGEST_HISTORY = 1000


def hooked(entry: Entry) -> HookTarget:
    return HookTarget(
        transaction=_TRANSACTIONS[entry.kind],
        ref=f"write:{entry.id}" if entry.noun == "write" else f"plex_move:{entry.id}",
        attempt=entry.attempt,
        site_id=entry.site_id,
        request=_BLANK[entry.kind] | entry.request,
        changeable=entry.approved_by is None and entry.kind != "master_unit_build",
        details={"id": entry.id, "kind": entry.kind, **_details(entry), "attempt": entry.attempt},
        user=entry.user_name,
        surface=entry.surface,
    )


def _details(entry: Entry) -> JsonObject:
    if entry.noun == "move":
        return {
            "container": entry.container,
            "masterUnit": entry.master_unit,
            "containers": entry.containers,
            "materialRequest": entry.material_request,
            "transportOrder": entry.transport_order,
        }
    return {
        "workcenter": entry.workcenter,
        "plexCode": entry.plex_code,
        "surface": entry.surface,
        "statusKey": entry.status_key,
        "eventKey": entry.event_key,
        "detailReasonKey": entry.detail_reason_key,
        "approved": entry.approved_by is not None,
    }


async def read_history(db: Database, call: ReadHistory) -> History:
    limit = min(max(call.limit, 0), _LONGEST_HISTORY)
    latest = await store.latest(db, call.company_id, _KINDS[call.transaction], limit)
    return History(attempts=[PastAttempt(target=hooked(entry), result=entry.answer) for entry in latest])
