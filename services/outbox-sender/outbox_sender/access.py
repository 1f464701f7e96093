"""At which sites a caller may submit, read and approve."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, true

from floorline_runtime.identity.caller import ADMIN, APPROVER, BUILT_IN, INTEGRATOR, Caller
from floorline_runtime.problems import Forbidden


@dataclass(frozen=True)
class Reach:
    """`None` among the sites stands for the whole company."""

    sites: frozenset[str | None]
    needs: str

    def require(self, site_id: str | None) -> None:
        if not self.sites & {None, site_id}:
            where = f"at the site {site_id}" if site_id else "for the whole company"
            raise Forbidden(f"This needs {self.needs} {where}. Ask an admin to grant it.")

    def within(self, site_id: ColumnElement[str]) -> ColumnElement[bool]:
        return true() if None in self.sites else site_id.in_(self.sites)

    @property
    def only_site(self) -> str | None:
        return next(iter(self.sites)) if len(self.sites) == 1 else None


def to_submit(caller: Caller) -> Reach:
    roles = {grant.role for grant in caller.grants} - set(BUILT_IN) | {INTEGRATOR}
    return _reach(caller, roles, "the role integrator or a floor role")


def to_read(caller: Caller) -> Reach:
    return _reach(caller, {grant.role for grant in caller.grants}, "a role")


def to_approve(caller: Caller) -> Reach:
    return _reach(caller, {APPROVER}, "the role approver")


def _reach(caller: Caller, roles: set[str], needs: str) -> Reach:
    sites = frozenset(
        grant.site_id for grant in caller.grants if grant.access == "work" and grant.role in {*roles, ADMIN}
    )
    if not sites:
        raise Forbidden(f"This needs {needs}. Ask an admin to grant it.")
    return Reach(sites, needs)
