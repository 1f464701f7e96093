"""The checks on a user's action that depend on the escalation: its creator, its claim and its facets.

What the user's grants allow is decided by `floorline_runtime.access`.
"""

from escalations_api.domain import facets, ladder, unknown_lots
from escalations_api.domain.commands import (
    AddItem,
    Cancel,
    Claim,
    EscalationAction,
    Reassign,
    Release,
    Resolve,
    TakeOver,
)
from escalations_api.domain.escalation import StoredEscalation
from floorline_contracts.base import JsonObject, time_in_text
from floorline_contracts.facets import Facet
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Forbidden, Invalid, NotFound


def is_shared(escalation: StoredEscalation) -> bool:
    """Whether it can have readers besides its role's holders and those who may read every escalation."""
    return bool(escalation.creator_id or escalation.escalated_to) or ladder.is_help(escalation)


class EscalationAccess:
    """One caller's rights to escalations. `escalations/search.py` has `may_read` and `has_role` in SQL.

    It keeps the scopes that it has looked up, since an open stream asks about every change in the company.
    """

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self._read_all = access.to_read_all_escalations(caller)
        self._create = access.to_create_escalations(caller)
        self._call_for_help = access.to_call_for_help(caller)
        self._by_role: dict[str, access.Scope] = {}

    def may_read(self, escalation: StoredEscalation) -> bool:
        return escalation.company_id == self.caller.company_id and (
            self.has_role(escalation)
            or self.is_creator(escalation)
            or self._shares_call(escalation)
            or self._read_all.covers(escalation.site_id, escalation.line_id)
        )

    def may_read_any_on(self, role: str) -> bool:
        """Whether this role's escalations are readable anywhere, apart from those that `is_shared` names."""
        return bool(self._read_all or self._scope_of(role))

    def has_role(self, escalation: StoredEscalation) -> bool:
        """Its own role, or one that its ladder has reached."""
        return self._acts_as(escalation.role, escalation) or self._was_called_in(escalation)

    def _was_called_in(self, escalation: StoredEscalation) -> bool:
        """The ladder has reached a further role of the caller's. No claim keeps them from answering."""
        return any(
            role != escalation.role and self._acts_as(role, escalation) for role in escalation.escalated_to
        )

    def _acts_as(self, role: str, escalation: StoredEscalation) -> bool:
        return self._scope_of(role).covers(escalation.site_id, escalation.line_id)

    def _scope_of(self, role: str) -> access.Scope:
        if role not in self._by_role:
            self._by_role[role] = access.to_act_as(self.caller, role)
        return self._by_role[role]

    def _shares_call(self, escalation: StoredEscalation) -> bool:
        """A call for help is the whole line's to follow and to withdraw, since its caller's shift may end."""
        return ladder.is_help(escalation) and self._call_for_help.covers(
            escalation.site_id, escalation.line_id
        )

    def is_creator(self, escalation: StoredEscalation) -> bool:
        """A creator's rights last only while they may still create escalations at that site and line."""
        return escalation.creator_id == self.caller.user_id and self._create.covers(
            escalation.site_id, escalation.line_id
        )

    def check_action(self, escalation: StoredEscalation, action: EscalationAction) -> None:
        """Raises the reason why the caller cannot take this action on an escalation that they may read."""
        caller, is_admin = self.caller, access.is_admin(self.caller)
        withdraws_call = isinstance(action, Cancel) and self._shares_call(escalation)
        is_owner = is_admin or self.is_creator(escalation) or withdraws_call
        if not (self.has_role(escalation) or (is_owner and isinstance(action, Cancel | AddItem | Reassign))):
            raise Forbidden(
                phrase("This work is for {role}. Ask an admin for that role.", role=escalation.role)
            )
        if escalation.status != "pending":
            if escalation.resolved_by:
                ended = phrase(
                    "This has already ended: {status_code} by {by}.",
                    status_code=escalation.status,
                    by=escalation.resolved_by,
                )
            else:
                ended = phrase("This has already ended: {status_code}.", status_code=escalation.status)
            raise Conflict(ended, code="row-ended")
        match action:
            case Claim():
                _check_not_claimed_by_another(caller, escalation)
            case TakeOver():
                _check_may_take_over(caller, escalation, action)
            case Release() if escalation.claimed_by is None:
                raise Conflict(
                    phrase("Nobody holds this, so there is nothing to release."), code="not-claimed"
                )
            case Release() if not is_admin:
                _check_not_claimed_by_another(caller, escalation)
            case Cancel() if not is_owner:
                _check_not_claimed_by_another(caller, escalation)
            case Reassign(role):
                check_may_assign(caller, escalation, role)
            case Resolve(resolution):
                if not self._was_called_in(escalation):
                    _check_not_claimed_by_another(caller, escalation)
                _check_decision(escalation, resolution)
                _check_traced_units(escalation.metadata, resolution, "resolution.trace", by_creator=is_owner)
                if unknown_lots.is_question(escalation):
                    unknown_lots.read_answer(escalation, resolution)
            case AddItem(item):
                _check_fixed_facets(escalation, item.metadata, by_creator=is_owner)
                metadata = facets.merged(escalation.metadata, item.metadata)
                _check_traced_units(metadata, item.metadata, "metadata.trace", by_creator=is_owner)


def not_found(id_or_key: str | None) -> NotFound:
    """The error for an escalation that is missing or unreadable. The caller is not told which."""
    return NotFound(phrase("{id_or_key} is not among the work of your roles.", id_or_key=id_or_key))


def check_may_assign(caller: Caller, escalation: StoredEscalation, role: str) -> None:
    """Putting an escalation on a role always needs the `park` grant: on a machine's role, it is a command."""
    if not access.to_create_escalations(caller, role).covers(escalation.site_id, escalation.line_id):
        place = "/".join(filter(None, (escalation.site_id, escalation.line_id)))
        where = f"at {place}" if place else "with no siteId in its metadata"
        raise Forbidden(f"You may not put a row on {role} {where}. Ask an admin for the grant to park there.")


def _check_not_claimed_by_another(caller: Caller, escalation: StoredEscalation) -> None:
    if escalation.claimed_until is None or escalation.claimant_id == caller.user_id:
        return
    # The gateway claims in a machine's name, so that machine's bot account counts as the claimant.
    if escalation.claimant_id is None and caller.is_machine and escalation.claimed_by == caller.name:
        return
    raise Conflict(
        phrase(
            "{name} has claimed this until {time}. Ask for a release, or reassign it.",
            name=escalation.claimed_by,
            time=time_in_text(escalation.claimed_until),
        ),
        code="row-claimed",
    )


def _check_may_take_over(caller: Caller, escalation: StoredEscalation, action: TakeOver) -> None:
    """A machine's claim is never taken, since it stands for a job that is running."""
    roles = (action.supervisor_role, *escalation.escalated_to)
    if not access.to_act_as(caller, *roles).covers(escalation.site_id, escalation.line_id):
        raise Forbidden(phrase("Only {role} can take over somebody's work.", role=action.supervisor_role))
    if escalation.claimant_id is None or escalation.claimed_by != action.holder:
        _check_not_claimed_by_another(caller, escalation)


def _check_decision(escalation: StoredEscalation, resolution: JsonObject) -> None:
    offered = facets.list_of(escalation.metadata, Facet.DECISIONS)
    if offered and resolution.get("decision") not in offered:
        raise Invalid(
            phrase("The decision must be one of: {decisions}.", decisions=", ".join(map(str, offered))),
            code="decision-not-offered",
            field="resolution.decision",
        )


def _check_fixed_facets(escalation: StoredEscalation, added: JsonObject, *, by_creator: bool) -> None:
    if facet := facets.first_forbidden_change(escalation, added, by_creator=by_creator):
        raise Invalid(
            f"An item cannot change the row's {facet}. Leave it out, or put it in the payload.",
            code="facet-fixed",
            field=f"metadata.{facet}",
        )


def _check_traced_units(metadata: JsonObject, document: JsonObject, field: str, *, by_creator: bool) -> None:
    """Only work on the escalation's own units counts. If it has none, its creator may trace any."""
    if trace := facets.trace_in(document):
        listed = facets.unit_ids_in(metadata)
        if listed or not by_creator:
            facets.check_listed((entry.unit_id for entry in trace), listed, field)
