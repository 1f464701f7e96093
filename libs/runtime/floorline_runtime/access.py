"""Authorization: who may do what, and at which sites and lines. No other module interprets a grant.

Each `to_…` function returns the caller's `Scope` for one kind of action. An admin's scope is always
the whole company. A `park` grant allows only `to_create_escalations`.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, any_, false, func, or_, true

from floorline_contracts.line_file import LineFile
from floorline_contracts.phrases import phrase
from floorline_runtime.identity.caller import (
    ADMIN,
    APPROVER,
    BUILT_IN,
    INTEGRATOR,
    QUALITY,
    Access,
    Caller,
    Grant,
)
from floorline_runtime.problems import Forbidden


class Place(NamedTuple):
    """The whole company, one site, or one line of a site."""

    site_id: str | None = None
    line_id: str | None = None

    def contains(self, site_id: str | None, line_id: str | None) -> bool:
        return self.site_id in (None, site_id) and self.line_id in (None, line_id)


_WHOLE_COMPANY = frozenset([Place()])


@dataclass(frozen=True, slots=True)
class Scope:
    """The places at which a caller may do something. It is false if there are none."""

    places: frozenset[Place]
    needs: str  # what to tell a caller who is refused, such as "the role approver"

    def __bool__(self) -> bool:
        return bool(self.places)

    def covers(self, site_id: str | None = None, line_id: str | None = None) -> bool:
        """Something with no line needs a grant for its whole site, and with no site a company-wide one."""
        return any(place.contains(site_id, line_id) for place in self.places)

    def covers_sql(self, site_id: ColumnElement[Any], line_id: ColumnElement[Any]) -> ColumnElement[bool]:
        """`covers` as a condition on a query's columns."""
        return self._sql(site_id, lambda line: line_id == line)

    def covers_workcenter(self, site_id: str | None, line_ids: Collection[str]) -> bool:
        """A workcenter belongs to the lines whose files name it. If none does, the site's lines share it."""
        return any(
            place.site_id in (None, site_id) and (not line_ids or place.line_id in (None, *line_ids))
            for place in self.places
        )

    def covers_workcenter_sql(
        self, site_id: ColumnElement[Any], line_ids: ColumnElement[Any]
    ) -> ColumnElement[bool]:
        """`covers_workcenter` as a condition. `line_ids` is an array of text, and never null."""
        return self._sql(site_id, lambda line: or_(func.cardinality(line_ids) == 0, any_(line_ids) == line))

    def require_anywhere(self) -> "Scope":
        if not self:
            raise Forbidden(
                phrase("This needs {needs_phrase}. Ask an admin to grant it.", needs_phrase=self.needs)
            )
        return self

    def require(self, site_id: str | None = None, line_id: str | None = None) -> None:
        if not self.covers(site_id, line_id):
            raise self._refusal(site_id, [line_id] if line_id else [])

    def require_at_site(self, site_id: str) -> None:
        """For what a site's lines share: a grant on any of them will do."""
        self.require_workcenter(site_id, ())

    def require_workcenter(self, site_id: str | None, line_ids: Collection[str]) -> None:
        if not self.covers_workcenter(site_id, line_ids):
            raise self._refusal(site_id, line_ids)

    @property
    def only_site(self) -> str | None:
        """The one site that the scope lies in, if there is just one."""
        sites = {place.site_id for place in self.places}
        return sites.pop() if len(sites) == 1 else None

    def _sql(
        self, site_id: ColumnElement[Any], on_line: Callable[[str], ColumnElement[bool]]
    ) -> ColumnElement[bool]:
        if self.covers():
            return true()
        return or_(
            false(),
            *(
                and_(site_id == site, on_line(line) if line else true())
                for site, line in sorted(self.places, key=str)
            ),
        )

    def _refusal(self, site_id: str | None, line_ids: Collection[str]) -> Forbidden:
        if not site_id:
            refusal = phrase(
                "This needs {needs_phrase} for the whole company. Ask an admin to grant it.",
                needs_phrase=self.needs,
            )
        elif line_ids:
            refusal = phrase(
                "This needs {needs_phrase} on {lines} at the site {site}. Ask an admin to grant it.",
                needs_phrase=self.needs,
                lines=" or ".join(sorted(line_ids)),
                site=site_id,
            )
        else:
            refusal = phrase(
                "This needs {needs_phrase} at the site {site}. Ask an admin to grant it.",
                needs_phrase=self.needs,
                site=site_id,
            )
        return Forbidden(refusal)


def _scope(caller: Caller, needs: str, accepts: Callable[[str], bool], access: Access = "work") -> Scope:
    if is_admin(caller):
        return Scope(_WHOLE_COMPANY, needs)
    granted = (grant for grant in caller.grants if grant.access == access and accepts(grant.role))
    return Scope(frozenset(Place(grant.site_id, grant.line_id) for grant in granted), needs)


def floor_grants(grants: Iterable[Grant]) -> tuple[Grant, ...]:
    """What a badge gives. It leaves out `park` grants too, since those can command a machine."""
    return tuple(grant for grant in grants if grant.access == "work" and grant.role not in BUILT_IN)


def is_admin(caller: Caller) -> bool:
    return any(grant.role == ADMIN and grant.access == "work" for grant in caller.grants)


def to_act_as(caller: Caller, *roles: str) -> Scope:
    """To have any of these roles. With a role goes seeing and answering its escalations."""
    if len(roles) > 1:
        needs = phrase("the role {roles} or {last}", roles=", ".join(roles[:-1]), last=roles[-1])
    else:
        needs = phrase("the role {role}", role="".join(roles))
    return _scope(caller, needs, roles.__contains__)


def is_granted(grants: Iterable[Grant], role: str, site_id: str | None, line_id: str | None) -> bool:
    """Whether the grants name this role at this place. Being an admin does not count for other roles."""
    return any(
        (grant.role, grant.access) == (role, "work")
        and Place(grant.site_id, grant.line_id).contains(site_id, line_id)
        for grant in grants
    )


def roles_of(caller: Caller, *accesses: Access) -> list[str]:
    """The roles on which the caller has a grant of one of these kinds, at any place."""
    return sorted({grant.role for grant in caller.grants if grant.access in accesses})


def to_create_escalations(caller: Caller, role: str | None = None) -> Scope:
    """To put escalations on this role or, with None, on any role at all."""
    return _scope(caller, phrase("the grant to park"), lambda granted: role in (None, granted), "park")


def to_read_all_escalations(caller: Caller) -> Scope:
    return to_act_as(caller, QUALITY)


def to_trace(caller: Caller) -> Scope:
    """To read recall reports and units' histories."""
    return to_act_as(caller, QUALITY)


def to_correct_trace(caller: Caller) -> Scope:
    """To correct or withdraw a fact, and to clear a reject."""
    return to_act_as(caller, QUALITY)


def to_hold(caller: Caller) -> Scope:
    """To place and release quality holds."""
    return to_act_as(caller, QUALITY)


def to_see_work(caller: Caller) -> Scope:
    """To read figures, backlogs, units' places, writes and workcenters, and to sign in at a station."""
    return _scope(caller, phrase("a role"), lambda _: True)


def to_call_for_help(caller: Caller) -> Scope:
    """To call for help from a station, and to see and withdraw such calls."""
    return _scope(
        caller, phrase("a floor role or quality"), lambda role: role == QUALITY or role not in BUILT_IN
    )


def to_submit_writes(caller: Caller) -> Scope:
    return _scope(
        caller,
        phrase("the role integrator or a floor role"),
        lambda role: role == INTEGRATOR or role not in BUILT_IN,
    )


def to_pack(caller: Caller) -> Scope:
    """To put units into boxes and pallets, and to take them out."""
    return _scope(
        caller,
        phrase("a floor role, or the role {integrator} or {quality}", integrator=INTEGRATOR, quality=QUALITY),
        lambda role: role in (INTEGRATOR, QUALITY) or role not in BUILT_IN,
    )


def to_approve_writes(caller: Caller) -> Scope:
    return to_act_as(caller, APPROVER)


def require_approver(scope: Scope, site_id: str | None, line_ids: Collection[str]) -> None:
    """As `require_workcenter`, except that one line's approver has no say over a shared workcenter."""
    if line_ids:
        scope.require_workcenter(site_id, line_ids)
    else:
        scope.require(site_id)


def approves_sql(
    scope: Scope, site_id: ColumnElement[Any], line_ids: ColumnElement[Any]
) -> ColumnElement[bool]:
    """`require_approver` as a condition. `line_ids` is an array of text."""
    return scope.covers_sql(site_id, any_(line_ids))


def may_see_line(caller: Caller, line: LineFile) -> bool:
    """To read its file, board, messages and routes."""
    return to_act_as(caller, INTEGRATOR, QUALITY, *line.all_roles).covers(line.site_id, line.line_id)


def require_line_reader(caller: Caller, line: LineFile) -> None:
    if not may_see_line(caller, line):
        raise Forbidden(
            phrase(
                "This needs one of the roles of {line}, or {integrator} or {quality}.",
                line=line.line_id,
                integrator=INTEGRATOR,
                quality=QUALITY,
            )
        )


def require_line_worker(caller: Caller, line: LineFile) -> None:
    """To set its machines' lots and orders, and to close their containers."""
    if not to_act_as(caller, INTEGRATOR, *line.people).covers(line.site_id, line.line_id):
        raise Forbidden(
            phrase(
                "This needs one of the people's roles on {line}, or {integrator}.",
                line=line.line_id,
                integrator=INTEGRATOR,
            )
        )


def require_line_operator(caller: Caller, line: LineFile) -> None:
    """To start and cancel routes."""
    if not to_act_as(caller, INTEGRATOR, line.roles.operator).covers(line.site_id, line.line_id):
        raise Forbidden(
            phrase(
                "This needs the role {operator} on {line}, or {integrator}.",
                operator=line.roles.operator,
                line=line.line_id,
                integrator=INTEGRATOR,
            )
        )
