"""All that comes before the call, in order: approval, before hooks, validation, plant rules."""

from dataclasses import dataclass

from floorline_runtime.db.database import Database
from outbox_sender.entries import store
from outbox_sender.entries.models import Entry, checked_request
from outbox_sender.entries.states import Change, sentence, to
from outbox_sender.plex import questions
from outbox_sender.plex.client import Plex
from outbox_sender.plex.outcomes import Down
from outbox_sender.plex.sources import SourceName
from outbox_sender.sending import rules
from outbox_sender.sending.hooks import BeforeHooks, apply_verdict
from outbox_sender.setup import Setup
from outbox_sender.workcenters.models import Workcenter


@dataclass(frozen=True)
class Cleared:
    entry: Entry
    plex: Plex
    source: SourceName
    variables: dict[str, object]


@dataclass(frozen=True)
class Postponed:
    """Plex went away while a plant rule was being checked."""

    entry: Entry
    down: Down


class Clearance:
    def __init__(self, db: Database, hooks: BeforeHooks) -> None:
        self._db = db
        self._hooks = hooks

    async def clear(self, entry: Entry, setup: Setup) -> Cleared | Postponed | Change:
        workcenter = setup.workcenters.get(entry.workcenter or "")
        if workcenter:
            entry = entry.but(site_id=workcenter.site_id, plex_code=workcenter.plex_code)
            if rules.needs_approval(entry, workcenter):
                return to(entry, "awaiting_approval", rules.AWAITING_APPROVAL)
        elif entry.noun == "write":
            return to(entry, "refused", rules.no_such_workcenter(entry))
        if not entry.hooks_ran:
            hooked = apply_verdict(entry, await self._hooks.verdict(entry))
            if isinstance(hooked, Change):
                return hooked
            entry = hooked
        try:
            entry.request = checked_request(entry.kind, entry.request)
        except ValueError as error:
            return to(entry, "refused", f"Refused: it is not valid. request.{error}.")
        if newer := await store.overtaken_by(self._db, entry):
            return rules.overtaken(entry, newer)
        return await _by_plant_rules(entry, workcenter, setup.plex)


async def _by_plant_rules(
    entry: Entry, workcenter: Workcenter | None, plex: Plex | None
) -> Cleared | Postponed | Change:
    ruled = workcenter if entry.noun == "write" else None
    if ruled and (broken := rules.is_active(entry, ruled) or rules.is_within_limit(entry, ruled)):
        return broken
    source, variables = source_of(entry), variables_of(entry, workcenter)
    if plex is None:
        return to(entry, "not_sent", "Not sent: Plex is not set up. Save the connection, then retry.")
    if plex.sources[source].id is None:
        missing = f"dataSources.{source}.id"
        return to(entry, "not_sent", f"Not sent: the Plex connection has no {missing}. Set it, then retry.")
    if ruled and rules.asks_for_operator(entry, ruled):
        try:
            async with plex.slots:
                clocked_in = await questions.anyone_clocked_in(plex, variables)
        except questions.CannotTell as error:
            if error.down:
                return Postponed(entry, error.down)
            why = sentence(f"Not sent: Plex could not say who is clocked in: {error}")
            return to(entry, "not_sent", why, broken_rule="operator")
        if broken := rules.has_operator(entry, ruled, clocked_in):
            return broken
    return Cleared(entry, plex, source, variables)


def source_of(entry: Entry) -> SourceName:
    match entry.kind:
        case "container_move":
            return "containerMove" if entry.container else "masterUnitMove"
        case "master_unit_build":
            return "masterUnitBuild"
        case kind:
            return kind


def variables_of(entry: Entry, workcenter: Workcenter | None) -> dict[str, object]:
    """What can fill a data source's inputs."""
    return {f"request.{name}": value for name, value in entry.request.items()} | {
        "id": entry.id,
        "createdAt": f"{entry.created_at:%Y-%m-%dT%H:%M:%SZ}",
        "siteId": entry.site_id,
        "user": entry.user_name or None,
        "workcenter.id": entry.workcenter,
        "workcenter.plexKey": workcenter and workcenter.plex_key,
        "workcenter.plexCode": workcenter and workcenter.plex_code,
        "statusKey": entry.status_key,
        "eventKey": entry.event_key,
        "detailReasonKey": entry.detail_reason_key,
        "container": entry.container,
        "masterUnit": entry.master_unit,
        "containers": entry.containers and ",".join(entry.containers),
        "materialRequest": entry.material_request,
        "transportOrder": entry.transport_order,
    }
