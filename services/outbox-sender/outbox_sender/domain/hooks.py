"""What hooks are shown of an entry, and how their verdict changes it."""

from dataclasses import dataclass
from typing import get_args

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import BadJson, dumps, parse
from floorline_contracts.hooks import HookTarget, Transaction, Verdict
from floorline_contracts.keys import EntryRef
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import REQUESTS
from outbox_sender.domain.entry import Entry, Kind
from outbox_sender.domain.states import StateChange, transition

_TRANSACTIONS: dict[Kind, Transaction] = {
    transaction.removeprefix("shop_floor."): transaction for transaction in get_args(Transaction)
}
KIND_OF_TRANSACTION = {transaction: kind for kind, transaction in _TRANSACTIONS.items()}
_NULL_REQUESTS: dict[Kind, JsonObject] = {
    kind: {field.alias or name: None for name, field in request.model_fields.items()}
    for kind, request in REQUESTS.items()
}


_WAITS_FOR_HOOKS = phrase("Queued until its hooks can be read.")


@dataclass(frozen=True)
class NoVerdict:
    """hook-runner gave no verdict in time."""

    failed: bool  # it answered the last call with a failure, as opposed to being away or busy


def with_every_field(entry: Entry, request: JsonObject) -> JsonObject:
    """A request as hooks see it: a field that was not given is null."""
    return _NULL_REQUESTS[entry.kind] | request


def waits_for_hooks(entry: Entry) -> bool:
    return entry.state == "queued" and entry.result.startswith(_WAITS_FOR_HOOKS)


def hook_target(entry: Entry) -> HookTarget:
    return HookTarget(
        transaction=_TRANSACTIONS[entry.kind],
        ref=str(EntryRef(entry.noun, entry.id)),
        attempt=entry.attempt,
        site_id=entry.site_id,
        request=with_every_field(entry, entry.request),
        changeable=entry.approved_by is None and entry.kind != "master_unit_build",
        details={"id": entry.id, "kind": entry.kind, **_details(entry), "attempt": entry.attempt},
        user=entry.user_name,
        surface=entry.surface,
        erp_name=entry.erp_name,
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


def apply_verdict(entry: Entry, verdict: Verdict | NoVerdict) -> Entry | StateChange:
    """Returns the patched entry if it may go ahead, or else the change that keeps it from its call."""
    if isinstance(verdict, NoVerdict):
        if not verdict.failed:
            return transition(entry, "queued", _WAITS_FOR_HOOKS)
        message = phrase("Not sent to {erp}: the hooks could not be read.", erp=entry.erp_name)
        return transition(entry, "not_sent", message, cause="hooks-unreadable")
    if verdict.patch and entry.approved_by:
        # hook-runner stored this verdict before the write needed approval. An approved request must not
        # be patched, so a new attempt gets a new verdict.
        return transition(entry, "queued", None, attempt=entry.attempt + 1)
    entry = entry.replace(hooks_ran=True, notes=[*map(_without_nul, verdict.notes), *entry.notes])
    mistake = None
    # A request that has no base was stored by the first release with its patch already in it.
    if verdict.patch and entry.base_request is not None:
        try:
            entry.request = parse(dumps(entry.request | verdict.patch))
        except BadJson as error:
            mistake = phrase("Refused: a hook's change is not valid. {error_text}", error_text=error)
    if verdict.stopped is not None:
        return transition(entry, "stopped", _without_nul(verdict.stopped))
    return transition(entry, "refused", mistake) if mistake else entry


def _without_nul(text: str) -> str:
    """Postgres cannot store a NUL character in text."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")
