"""A script as an `ErpConnector`. hook-runner runs it, and sees to it that an attempt is booked only once."""

import time

from prometheus_client import Histogram

from floorline_contracts.base import JsonObject
from floorline_contracts.erp_scripts import CheckReply, ErpReply, RunBook, RunCheck, RunFind
from floorline_runtime.bus.calls import Calls, NoAnswer
from outbox_sender.domain.calls import CALL_START_SEC
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.findings import CannotTell, Finding, NoFind, NotFound, Unanswered
from outbox_sender.domain.hooks import hook_target
from outbox_sender.domain.outcomes import Accepted, CallOutcome, Down, Refused, Unknown, Up, text_of
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.erp.connector import ErpConnector
from outbox_sender.erp.errors import ErpDown, LookupFailed
from outbox_sender.erp.gate import CallGate
from outbox_sender.script.models import StoredScriptConnection

#: Beyond the script's own time: a call may start late, and hook-runner stores the outcome before it replies.
_REPLY_MARGIN_SEC = CALL_START_SEC + 2
#: After this many unanswered look-ups of one entry, an outage is suspected.
_FINDS_BEFORE_PING = 2


async def check_script(calls: Calls, call: RunCheck) -> CheckReply:
    """Raises `NoAnswer`."""
    running_sec = call.timeout_sec if call.probe else 0
    return await calls.ask("hook-runner", call, timeout=running_sec + _REPLY_MARGIN_SEC)


class ScriptConnector(ErpConnector):
    def __init__(
        self, stored: StoredScriptConnection, gate: CallGate, calls: Calls, latency: Histogram
    ) -> None:
        super().__init__(stored, gate)
        self._calls = calls
        self._latency = latency
        self._wait_sec = self.timeout_sec + _REPLY_MARGIN_SEC
        self._script: JsonObject = {
            "company_id": stored.company_id,
            "script_id": stored.script_id,
            "timeout_sec": self.timeout_sec,
        }

    async def describe(self) -> CheckReply:
        """Which functions the script has. It does not call the ERP. Raises `NoAnswer`."""
        return await check_script(self._calls, RunCheck(**self._script, probe=False))

    async def ping(self) -> Up | Unknown | Down:
        try:
            reply = await check_script(self._calls, RunCheck(**self._script))
        except NoAnswer as error:
            return Down(error.detail)
        if reply.outcome == "ok":
            return self._gate.note(Up(signed_in=reply.has_check))
        if reply.outcome == "unusable" or reply.credentials:
            return self._gate.note(_down(reply))
        return Unknown(_reason(reply))  # one lost answer is no outage

    async def book(self, entry: Entry, workcenter: Workcenter | None) -> CallOutcome:
        started = time.monotonic()
        outcome = await self._book(entry)
        self._latency.labels("book", type(outcome).__name__.lower()).observe(time.monotonic() - started)
        return self._gate.note(outcome)

    async def _book(self, entry: Entry) -> CallOutcome:
        assert entry.call_id
        assert entry.deadline
        call = RunBook(**self._about(entry), call_id=entry.call_id, deadline=entry.deadline)
        try:
            reply = await self._calls.ask("hook-runner", call, timeout=self._wait_sec)
        except NoAnswer as error:
            return Unknown(error.detail, may_still_start=True)
        match reply.outcome:
            case "booked":
                return _accepted(entry, reply)
            case "refused":
                return Refused(_reason(reply))
            case "not_reached":
                return _down(reply)
        return Unknown(_reason(reply))

    async def find(self, entry: Entry) -> Finding:
        finding = await self._find(entry)
        if isinstance(finding, Unanswered) and entry.unanswered_finds >= _FINDS_BEFORE_PING:
            ping = await self.ping()
            if ping != Up(signed_in=True):
                raise ErpDown(ping if isinstance(ping, Down) else Down(finding.reason))
        return self._gate.note(finding)

    async def _find(self, entry: Entry) -> Finding:
        try:
            script = await self.describe()
            if script.outcome == "unusable":
                raise ErpDown(_down(script))
            if script.outcome == "ok" and not script.has_find:
                return NoFind()
            call = RunFind(**self._about(entry), submitted_at=entry.created_at)
            reply = await self._calls.ask("hook-runner", call, timeout=self._wait_sec)
        except NoAnswer as error:
            return Unanswered(error.detail)
        match reply.outcome:
            case "found":
                return _accepted(entry, reply)
            case "not_found":
                return NotFound()
            case "cannot_tell":
                return CannotTell(_reason(reply))
        if reply.credentials:
            raise ErpDown(self._gate.note(_down(reply)))
        return Unanswered(_reason(reply))

    async def anyone_clocked_in(self, write: Entry, workcenter: Workcenter) -> bool:
        raise LookupFailed("a script connection cannot look that up. Turn the workcenter's rule off")

    async def master_unit_contents(self, master_unit: str) -> dict[str, str] | None:
        raise LookupFailed("a script connection cannot list a master unit. Move its containers one by one")

    def _about(self, entry: Entry) -> JsonObject:
        target = hook_target(entry)
        return self._script | {
            "correlation_id": entry.correlation_id,
            "target": target,
            "unit_id": entry.unit_id,
        }


def _accepted(entry: Entry, reply: ErpReply) -> Accepted:
    made = {"production": "serialNo", "master_unit_build": "masterUnit"}.get(entry.kind)
    return Accepted({made: reply.container} if made else {}, text_of(reply.reference))


def _down(reply: ErpReply) -> Down:
    return Down(_reason(reply), reply.credentials)


def _reason(reply: ErpReply) -> str:
    return text_of(reply.reason) or "the script gave no reason"
