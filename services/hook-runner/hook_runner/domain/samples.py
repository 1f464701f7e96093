"""Sample writes and moves, for testing a hook in a company that has no real ones yet."""

from floorline_contracts.base import JsonObject
from floorline_contracts.hooks import HookTarget, Transaction
from floorline_contracts.keys import EntryRef

SAMPLE_SITE = "sample-site"

_WRITE_REQUESTS: dict[Transaction, JsonObject] = {
    "shop_floor.status": {"description": "Sample status"},
    "shop_floor.scrap": {"quantity": 5, "reason": "Damaged", "container": "S000001", "description": None},
    "shop_floor.production": {"quantity": 100, "containerStatus": None, "description": None},
}
_MOVE_REQUESTS: dict[Transaction, JsonObject] = {
    "shop_floor.container_move": {"location": "Line 1"},
    "shop_floor.master_unit_build": {},
    "shop_floor.container_status": {"status": "Hold", "description": "The mill reports cracks"},
}


def sample_target(transaction: Transaction) -> HookTarget:
    kind = transaction.removeprefix("shop_floor.")
    is_write, is_build = transaction in _WRITE_REQUESTS, kind == "master_unit_build"
    details = _write_details(kind) if is_write else _move_details(is_build)
    return HookTarget(
        transaction=transaction,
        ref=str(EntryRef("write" if is_write else "move", "sample")),
        attempt=1,
        site_id=SAMPLE_SITE,
        request=(_WRITE_REQUESTS | _MOVE_REQUESTS)[transaction],
        changeable=not is_build,
        details={"id": "sample", "kind": kind, **details, "attempt": 1},
        user="",
        surface="manual" if is_write else "material",
    )


def sample_result(transaction: Transaction) -> JsonObject:
    if transaction in _WRITE_REQUESTS:
        return {"state": "sent", "resultCode": 0, "resultMessage": "Success", "plexLogKey": 1}
    return {"status": "sent", "result": "The ERP accepted it.", "readBack": None, "dataSourceId": 1}


def _write_details(kind: str) -> JsonObject:
    return {
        "workcenter": "sample-workcenter",
        "plexCode": "SAMPLE",
        "surface": "manual",
        "statusKey": 1 if kind == "status" else None,
        "eventKey": None,
        "detailReasonKey": None,
        "approved": False,
    }


def _move_details(is_build: bool) -> JsonObject:
    return {
        "container": None if is_build else "S000001",
        "masterUnit": "M000001" if is_build else None,
        "containers": ["S000001", "S000002"] if is_build else None,
        "materialRequest": "MR-1",
        "transportOrder": None,
    }
