"""Works out what each row of a sheet would do to the company's accounts. It does no I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from escalations_api.accounts.editor import check_is_local
from escalations_api.accounts.models import NewUser, User, UserChange
from escalations_api.people_import.sheet import as_cells
from floorline_contracts.base import JsonObject
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.imports.report import ImportedRow
from floorline_runtime.imports.sheet import SheetRow
from floorline_runtime.problems import Conflict


@dataclass
class PersonPlan:
    row: SheetRow
    current: User | None
    wanted: NewUser | None  # None if the row is not valid. Its `badge` is the row's, if the row has one
    disabled: bool
    badge_hash: bytes | None

    @property
    def changes_badge(self) -> bool:
        return self.badge_hash != (self.current.badge_hash if self.current else None)

    def report(self) -> ImportedRow:
        before, after = None, as_cells(self.wanted) if self.wanted else {}
        if self.current:
            before = as_cells(self.current) | {"disabled": "yes" if self.current.disabled else "no"}
            before["badge"] = "a badge" if self.current.has_badge else None
        if self.current or self.disabled:
            after["disabled"] = "yes" if self.disabled else "no"
        if self.changes_badge:
            after["badge"] = "a new badge" if self.badge_hash else None
        return ImportedRow.of(self.row, before, after)

    def change(self) -> UserChange:
        """Only the fields that differ, so that the audit records no others."""
        assert self.wanted
        wanted = self.wanted.model_dump() | {"disabled": self.disabled}
        changed = {each.column for each in self.report().changes}
        return UserChange.model_validate(
            {each.field: wanted[each.field] for each in self.row.columns if each.heading in changed}
        )


def plan_people(
    rows: Sequence[SheetRow], people: Sequence[User], caller: Caller, hash_badge: Callable[[str], bytes]
) -> list[PersonPlan]:
    by_name = {person.name.lower(): person for person in people}
    plans = [_plan_row(row, by_name.get(row.values.get("name", "").lower()), hash_badge) for row in rows]
    _check_badges(plans, people)
    for plan in plans:
        if plan.current and plan.current.id == caller.user_id:
            _check_stays_admin(plan)
        if plan.current:
            _check_may_get_access(plan, plan.current)
    return plans


def _plan_row(row: SheetRow, current: User | None, hash_badge: Callable[[str], bytes]) -> PersonPlan:
    values = dict(row.values)
    disabled = values.pop("disabled", bool(current and current.disabled))
    place = {name: values.pop(name) for name in ("siteId", "lineId") if name in values}
    if "roles" in values:
        values["roles"] = [grant if "siteId" in grant else grant | place for grant in values["roles"]]
    elif place:
        row.refuse("roles", "Site and Line limit the roles beside them, so give those too")
    kept: JsonObject = {"roles": []}
    if current:
        kept = current.model_dump(include={"full_name", "email", "language", "roles"})
    wanted = row.validated(NewUser, kept | values)
    badge_hash = current.badge_hash if current else None
    if "badge" in values:
        badge_hash = hash_badge(values["badge"]) if values["badge"] else None
    return PersonPlan(row, current, wanted, disabled, badge_hash)


def _check_badges(plans: Sequence[PersonPlan], people: Sequence[User]) -> None:
    """A badge may pass from one person to another if the sheet also replaces or removes the first one's."""
    giving_up = {plan.current.id for plan in plans if plan.current and plan.changes_badge}
    holders = {
        person.badge_hash: f"This is the badge of {person.name}. Remove it from that account first"
        for person in people
        if person.id not in giving_up
    }
    for plan in plans:
        if plan.badge_hash and plan.changes_badge:
            if plan.badge_hash in holders:
                plan.row.refuse("badge", holders[plan.badge_hash])
            holders.setdefault(plan.badge_hash, f"This badge is on line {plan.row.line} too")


def _check_may_get_access(plan: PersonPlan, current: User) -> None:
    changes_roles = plan.wanted and as_cells(plan.wanted)["roles"] != as_cells(current)["roles"]
    if plan.changes_badge or changes_roles:
        try:
            check_is_local(current)
        except Conflict as refusal:
            plan.row.refuse("badge" if plan.changes_badge else "roles", refusal.detail)


def _check_stays_admin(plan: PersonPlan) -> None:
    if plan.disabled:
        plan.row.refuse("disabled", "This is your own account, which an import cannot disable")
    if plan.wanted and ADMIN not in (grant.as_written() for grant in plan.wanted.roles):
        plan.row.refuse("roles", f"This is your own account, so its roles must include {ADMIN}")
