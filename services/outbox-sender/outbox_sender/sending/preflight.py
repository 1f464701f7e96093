"""The checks before a call to the ERP, in order: approval, holds, before hooks, validation, plant rules."""

from dataclasses import dataclass, field, replace

from floorline_contracts.phrases import phrase
from floorline_runtime.db.database import Database
from outbox_sender.config import SendingConfig
from outbox_sender.domain import rules
from outbox_sender.domain.entry import Entry, validate_request
from outbox_sender.domain.holds import HeldItem, refuse_held
from outbox_sender.domain.hooks import apply_verdict
from outbox_sender.domain.outcomes import Down
from outbox_sender.domain.states import StateChange, transition
from outbox_sender.domain.text import as_sentence
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.entries import store
from outbox_sender.erp.connector import ErpConnector
from outbox_sender.erp.errors import LookupFailed
from outbox_sender.holds.checks import HoldChecks, NotHeld
from outbox_sender.sending.hooks import BeforeHooksClient


@dataclass(frozen=True)
class ReadyToSend:
    """An entry that has passed every check, and where to book it."""

    entry: Entry
    erp: ErpConnector
    workcenter: Workcenter | None
    not_held: NotHeld = field(default_factory=NotHeld)


@dataclass(frozen=True)
class Postponed:
    """An entry that stays queued, because the ERP was found to be down before its call."""

    entry: Entry
    down: Down


class Preflight:
    def __init__(self, db: Database, hooks: BeforeHooksClient, holds: HoldChecks) -> None:
        self._db = db.queues
        self._hooks = hooks
        self._holds = holds

    async def check(self, entry: Entry, config: SendingConfig) -> ReadyToSend | Postponed | StateChange:
        """A `StateChange` means that this attempt makes no call. Nothing is saved here."""
        workcenter = config.workcenters.get(entry.workcenter or "")
        if config.erp:
            entry = entry.replace(erp_name=config.erp.name)
        if workcenter:
            entry = entry.replace(site_id=workcenter.site_id, plex_code=workcenter.plex_code)
            if rules.needs_approval(entry, workcenter):
                return transition(entry, "awaiting_approval", rules.AWAITING_APPROVAL)
        elif entry.noun == "write":
            return transition(entry, "refused", rules.unknown_workcenter_result(entry))
        if held := await self._holds.by_name(entry):
            return refuse_held(entry, held)
        if not entry.hooks_ran:
            patched = apply_verdict(entry, await self._hooks.get_verdict(entry))
            if isinstance(patched, StateChange):
                return patched
            entry = patched
        try:
            entry.request = validate_request(entry.kind, entry.request)
        except ValueError as error:
            return transition(entry, "refused", f"Refused: it is not valid. request.{error}.")
        if newer_id := await store.overtaken_by(self._db, entry):
            return rules.refuse_overtaken(entry, newer_id)
        checked = await _check_plant_rules(entry, workcenter, config.erp)
        return await self._check_contents(checked) if isinstance(checked, ReadyToSend) else checked

    async def is_still_free(self, ready: ReadyToSend) -> bool:
        """Whether no hold has come since `check`. Ask once the entry is committed as `sending`."""
        return await self._holds.still_passes(ready.entry, ready.not_held)

    async def _check_contents(self, ready: ReadyToSend) -> ReadyToSend | Postponed | StateChange:
        entry = ready.entry
        try:
            found = await self._holds.by_contents(entry, ready.erp)
        except LookupFailed as error:
            if error.down:
                return Postponed(entry, error.down)
            message = f"{entry.erp_name} could not say whether {entry.master_unit} has anything held: {error}"
            return transition(entry, "not_sent", as_sentence(f"Not sent: {message}"))
        return refuse_held(entry, found) if isinstance(found, HeldItem) else replace(ready, not_held=found)


async def _check_plant_rules(
    entry: Entry, workcenter: Workcenter | None, erp: ErpConnector | None
) -> ReadyToSend | Postponed | StateChange:
    write_workcenter = workcenter if entry.noun == "write" else None  # plant rules do not apply to moves
    if write_workcenter and (
        refusal := rules.check_active(entry, write_workcenter)
        or rules.check_quantity(entry, write_workcenter)
    ):
        return refusal
    if erp is None:
        return transition(
            entry,
            "not_sent",
            phrase("Not sent: Plex is not set up, nor is another ERP. Connect one, then retry."),
        )
    if missing := erp.missing_set_up(entry, workcenter):
        return transition(entry, "not_sent", f"Not sent: {missing}. Set it, then retry.")
    if write_workcenter and rules.needs_operator(entry, write_workcenter):
        try:
            async with erp.slot():
                clocked_in = await erp.anyone_clocked_in(entry, write_workcenter)
        except LookupFailed as error:
            if error.down:
                return Postponed(entry, error.down)
            message = as_sentence(f"Not sent: {erp.name} could not say who is clocked in: {error}")
            return transition(entry, "not_sent", message, broken_rule="operator")
        if refusal := rules.check_operator(entry, write_workcenter, clocked_in):
            return refusal
    return ReadyToSend(entry, erp, workcenter)
