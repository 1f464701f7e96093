"""Makes entries of what people, programs and the line submit."""

import hashlib
from decimal import Decimal

from pydantic import ValidationError

from floorline_contracts.base import JsonObject, explain, new_id, now
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Invalid, Problem
from outbox_sender import access
from outbox_sender.entries.models import Entry, Kind, NewMove, NewWrite, Noun, checked_request
from outbox_sender.entries.recorder import Recorder
from outbox_sender.sending.rules import AWAITING_APPROVAL, needs_approval, no_such_workcenter
from outbox_sender.workcenters.models import Workcenter

_LONGEST_NAME = 200


def valid_request(kind: Kind, request: JsonObject) -> JsonObject:
    try:
        return checked_request(kind, request)
    except ValueError as error:
        raise Invalid(f"request.{error}", field=f"request.{str(error).partition(':')[0]}") from None


class Intake:
    def __init__(self, db: Database, recorder: Recorder) -> None:
        self._recorder = recorder
        self._commits = GroupCommit(db, self._store)

    async def submit(self, caller: Caller, body: NewWrite | NewMove, key: str | None) -> Entry:
        reach = access.to_submit(caller)
        body.request = valid_request(body.kind, body.request)
        if isinstance(body, NewMove):
            entry = _move(caller.company_id, body)
            entry.site_id = entry.site_id or (None if body.workcenter else reach.only_site)
        elif caller.is_machine:
            entry = _write(caller.company_id, dict(body) | {"surface": "plc"})
        else:
            entry = _write(
                caller.company_id, dict(body) | {"surface": "manual", "user_name": caller.full_name}
            )
        entry.submitted_by = caller.name
        if key is not None:
            entry.key, entry.key_digest = key, _digest(caller.company_id, entry.noun, key)
            entry.body_digest = _digest(_meaning(body.model_dump()))
        return await self._commits.submit((entry, reach))

    async def on_submitted(self, tx: Tx, events: list[SubmitWrite]) -> None:
        """What cannot be sent is stored as refused, since the line is not there to be told."""
        new = [_from_the_line(event) for event in events]
        workcenters = await _workcenters_of(tx, new)
        for entry in new:
            if workcenter := workcenters.get((entry.company_id, entry.workcenter)):
                _place(entry, workcenter)
            elif entry.state == "queued":
                entry.state, entry.result = "refused", no_such_workcenter(entry)
        await self._recorder.add(tx, new)

    async def _store(self, tx: Tx, submitted: list[tuple[Entry, access.Reach]]) -> list[Entry | Exception]:
        workcenters = await _workcenters_of(tx, [entry for entry, _ in submitted])
        answers: dict[str, Entry | Exception] = {}
        for entry, reach in submitted:
            try:
                _admit(entry, workcenters.get((entry.company_id, entry.workcenter)), reach)
            except Problem as problem:
                answers[entry.id] = problem
        admitted = [entry for entry, _ in submitted if entry.id not in answers]
        for entry, stored in zip(admitted, await self._recorder.add(tx, admitted), strict=True):
            answers[entry.id] = stored if stored.body_digest == entry.body_digest else _key_reused(stored)
        return [answers[entry.id] for entry, _ in submitted]


async def _workcenters_of(db: Queries, new: list[Entry]) -> dict[tuple[str, str | None], Workcenter]:
    found = await db.rows(
        "SELECT * FROM workcenters WHERE (company_id, id) IN (SELECT * FROM unnest($1::text[], $2::text[]))",
        [entry.company_id for entry in new],
        [entry.workcenter for entry in new],
    )
    return {(row["company_id"], row["id"]): Workcenter.model_validate(dict(row)) for row in found}


def _admit(entry: Entry, workcenter: Workcenter | None, reach: access.Reach) -> None:
    if workcenter:
        if entry.site_id not in (None, workcenter.site_id):
            raise Invalid(f"siteId: {workcenter.id} is at the site {workcenter.site_id}.", field="siteId")
        _place(entry, workcenter)
    elif entry.workcenter:
        raise Invalid(
            f"workcenter: there is no workcenter {entry.workcenter}. An admin can add it.",
            code="unknown-workcenter",
            field="workcenter",
        )
    reach.require(entry.site_id)


def _place(entry: Entry, workcenter: Workcenter) -> None:
    entry.site_id, entry.plex_code = workcenter.site_id, workcenter.plex_code
    if entry.state == "queued" and needs_approval(entry, workcenter):
        entry.state, entry.result = "awaiting_approval", AWAITING_APPROVAL


def _key_reused(stored: Entry) -> Conflict:
    return Conflict(
        f"This Idempotency-Key was used for {stored.id}, with another body. Use a new key.",
        code="idempotency-key-reused",
    )


def _from_the_line(event: SubmitWrite) -> Entry:
    given = event.model_dump(by_alias=False, include=set(NewWrite.model_fields) - {"correlation_id"})
    try:
        NewWrite.model_validate(given)
    except ValidationError as error:
        mistake: str | None = explain(error)
        # Kept in a shape that fits the columns, so that it is at least on the record.
        given |= {
            "workcenter": event.workcenter[:_LONGEST_NAME],
            "unit_id": event.unit_id and event.unit_id[:_LONGEST_NAME],
            "status_key": event.status_key if 0 <= (event.status_key or 0) < 2**63 else None,
        }
    else:
        try:
            mistake, given["request"] = None, checked_request(event.kind, event.request)
        except ValueError as error:
            mistake = f"request.{error}"
    entry = _write(
        event.company_id, given | {"surface": event.surface, "correlation_id": event.correlation_id}
    )
    entry.key, entry.key_digest = event.key, _digest(event.company_id, "line", event.key)
    if mistake:
        entry.state, entry.result = "refused", f"Refused: it is not valid. {mistake}."
    return entry


def _write(company_id: str, fields: JsonObject) -> Entry:
    return _entry("write", company_id, f"{company_id}/workcenter/{fields['workcenter']}", fields)


def _move(company_id: str, body: NewMove) -> Entry:
    serials = [body.container] if body.container else body.containers or []
    subjects = [f"{company_id}/master-unit/{body.master_unit}"] if body.master_unit else []
    subjects += [f"{company_id}/container/{serial}" for serial in serials]
    # Plex is taken to ignore case in a serial number, so `s1` waits for `S1`.
    subjects = [subject.casefold() for subject in subjects]
    return _entry("move", company_id, subjects[0], dict(body) | {"surface": "material", "subjects": subjects})


def _entry(noun: Noun, company_id: str, lane: str, fields: JsonObject) -> Entry:
    entry_id, submitted = new_id(noun), now()
    return Entry(
        **fields | {"correlation_id": fields["correlation_id"] or entry_id},
        id=entry_id,
        company_id=company_id,
        lane=lane,
        created_at=submitted,
        updated_at=submitted,
    )


def _meaning(value: object) -> object:
    """The same for two bodies that differ only in the order of fields, in nulls, or as 5 and 5.0 do."""
    if isinstance(value, dict):
        return sorted((name, _meaning(member)) for name, member in value.items() if member is not None)
    return value.normalize() if isinstance(value, Decimal) else value


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
