"""Who may see a row, and who may do what to it. search.py says the same of reading in SQL."""

from escalations_api.rows import facets
from escalations_api.rows.actions import Action, AddItem, Cancel, Claim, Reassign, Release, Resolve
from escalations_api.rows.models import StoredRow
from floorline_contracts.base import JsonObject
from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import Conflict, Forbidden, Invalid, NotFound


def no_such_row(row_id: str | None) -> NotFound:
    return NotFound(f"There is no row {row_id} among those of your roles.")


def may_read(caller: Caller, row: StoredRow) -> bool:
    return row.company_id == caller.company_id and (
        _works(caller, row) or _parked(caller, row) or caller.may(QUALITY, row.site_id, row.line_id)
    )


def check_parking(caller: Caller, role: str, row: StoredRow) -> None:
    """However a row gets onto a role, it takes this grant: on a machine's role, a row is a command."""
    if not caller.may(role, row.site_id, row.line_id, access="park"):
        place = "/".join(filter(None, (row.site_id, row.line_id)))
        where = f"at {place}" if place else "with no siteId in its metadata"
        raise Forbidden(f"You may not put a row on {role} {where}. Ask an admin for the grant to park there.")


def check(caller: Caller, row: StoredRow, action: Action) -> None:
    """Raises the reason why the caller cannot do this to a row that they may read."""
    owns = _parked(caller, row) or caller.is_admin
    if not (_works(caller, row) or (owns and isinstance(action, Cancel | AddItem | Reassign))):
        raise Forbidden(f"This row is for {row.role}. Ask an admin for that role.")
    if row.status != "pending":
        by = f" by {row.resolved_by}" if row.resolved_by else ""
        raise Conflict(f"This row has already ended: {row.status}{by}.", code="row-ended")
    match action:
        case Claim():
            _check_not_held_by_another(caller, row)
        case Release() if row.claimed_by is None:
            raise Conflict("Nobody holds this row, so there is nothing to release.", code="not-claimed")
        case Release() if not caller.is_admin:
            _check_not_held_by_another(caller, row)
        case Cancel() if not owns:
            _check_not_held_by_another(caller, row)
        case Reassign(role):
            check_parking(caller, role, row)
        case Resolve(resolution):
            _check_not_held_by_another(caller, row)
            _check_decision(row, resolution)
            _check_traced_units(row, resolution, "resolution.trace")
        case AddItem(item):
            if facet := facets.first_rewritten(row, item.metadata, by_parker=owns):
                raise Invalid(
                    f"An item cannot change the row's {facet}. Leave it out, or put it in the payload.",
                    code="facet-fixed",
                    field=f"metadata.{facet}",
                )
            if not owns:
                _check_traced_units(row, item.metadata, "metadata.trace")


def may_park(caller: Caller) -> bool:
    """Somebody who may no longer park anywhere loses the rows that they parked."""
    return any(grant.access == "park" for grant in caller.grants)


def _parked(caller: Caller, row: StoredRow) -> bool:
    return row.parker_id == caller.user_id and may_park(caller)


def _works(caller: Caller, row: StoredRow) -> bool:
    return caller.may(row.role, row.site_id, row.line_id)


def _check_not_held_by_another(caller: Caller, row: StoredRow) -> None:
    if row.claimed_until is None or row.claimant_id == caller.user_id:
        return
    # The gateway claims in a machine's name, and that machine's bot account is the same holder.
    if row.claimant_id is None and caller.is_machine and row.claimed_by == caller.name:
        return
    raise Conflict(
        f"{row.claimed_by} holds this row until {row.claimed_until:%Y-%m-%d %H:%M} UTC."
        " Ask for a release, or reassign it.",
        code="row-claimed",
    )


def _check_decision(row: StoredRow, resolution: JsonObject) -> None:
    on_offer = facets.list_of(row.metadata, "decisions")
    if on_offer and resolution.get("decision") not in on_offer:
        raise Invalid(
            f"The decision must be one of: {', '.join(map(str, on_offer))}.",
            code="decision-not-offered",
            field="resolution.decision",
        )


def _check_traced_units(row: StoredRow, document: JsonObject, field: str) -> None:
    if "trace" in document and (unit := facets.first_stranger(row, facets.trace_in(document))):
        raise Invalid(
            f"{unit} is not one of this row's units. Check its id.", code="unit-not-on-row", field=field
        )
