"""Finds the names in a company's set-up that refer to nothing, or to something spelt in another case.

They are warnings and not errors, because a plant is set up in any order.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Model
from floorline_contracts.setup_references import LineReferences
from floorline_runtime.identity.caller import BUILT_IN, Grant

WarningCode = Literal[
    "unknown-workcenter", "workcenter-elsewhere", "unknown-site", "unknown-line", "role-case"
]
HolderKind = Literal["person", "tablet", "group"]
_Finding = tuple[WarningCode, str]


class SetupWarning(Model):
    code: WarningCode
    kind: Literal["line", HolderKind] = Field(description="The kind of record that gives the name")
    name: str = Field(description="That record's name. A line's is `SITE/LINE`")
    message: str


@dataclass(frozen=True)
class GrantHolder:
    kind: HolderKind
    name: str
    grants: Sequence[Grant]


@dataclass(frozen=True)
class PlantSetup:
    lines: Sequence[LineReferences]
    workcenter_sites: Mapping[str, str]
    sites_with_calendar: Collection[str]
    holders: Sequence[GrantHolder]

    def warnings(self) -> Iterator[SetupWarning]:
        for line in self.lines:
            findings = [*self._check_workcenters(line), *self._check_line_roles(line)]
            for code, message in findings:
                yield SetupWarning(code=code, kind="line", name=_name_of(line), message=message)
        for holder in self.holders:
            found = (finding for grant in holder.grants for finding in self._check_grant(grant))
            for code, message in dict.fromkeys(found):
                yield SetupWarning(code=code, kind=holder.kind, name=holder.name, message=message)

    @cached_property
    def _sites(self) -> set[str]:
        of_lines = (line.site_id for line in self.lines)
        return {*of_lines, *self.workcenter_sites.values(), *self.sites_with_calendar}

    @cached_property
    def _held_roles(self) -> list[str]:
        return [grant.role for holder in self.holders for grant in holder.grants]

    @cached_property
    def _usual_spellings(self) -> dict[str, str]:
        """By folded name: the built-in role, or else the commonest spelling in lines, or else in grants."""
        of_lines = [role for line in self.lines for role in line.roles]
        usual: dict[str, str] = {}
        for roles in (BUILT_IN, of_lines, self._held_roles):
            for role, _ in Counter(roles).most_common():
                usual.setdefault(role.casefold(), role)
        return usual

    @cached_property
    def _held_spellings(self) -> dict[str, set[str]]:
        spellings = defaultdict(set)
        for role in self._held_roles:
            spellings[role.casefold()].add(role)
        return dict(spellings)

    def _check_workcenters(self, line: LineReferences) -> Iterator[_Finding]:
        for machine_id, workcenter in line.workcenters.items():
            names = f'{machine_id} names the workcenter "{workcenter}"'
            site_id = self.workcenter_sites.get(workcenter)
            if site_id is None:
                advice = _suggestion(workcenter, self.workcenter_sites) or " Add it, or name another."
                yield "unknown-workcenter", f"{names}, which does not exist.{advice}"
            elif site_id != line.site_id:
                yield "workcenter-elsewhere", f'{names}, which is at the site "{site_id}", unlike the line.'

    def _check_line_roles(self, line: LineReferences) -> Iterator[_Finding]:
        for role in line.roles:
            usual, held = self._usual_spellings[role.casefold()], self._held_spellings.get(role.casefold())
            if role != usual:
                yield _differs_in_case(role, usual)
            elif held and role not in held and role not in BUILT_IN:
                yield _differs_in_case(role, min(held))

    def _check_grant(self, grant: Grant) -> Iterator[_Finding]:
        if (usual := self._usual_spellings[grant.role.casefold()]) != grant.role:
            yield _differs_in_case(grant.role, usual)
        site_id, line_id = grant.site_id, grant.line_id
        if site_id and site_id not in self._sites:
            yield "unknown-site", f'There is no site "{site_id}".{_suggestion(site_id, self._sites)}'
        elif line_id:
            line_ids = [line.line_id for line in self.lines if line.site_id == site_id]
            if line_id not in line_ids:
                advice = _suggestion(line_id, line_ids)
                yield "unknown-line", f'There is no line "{line_id}" at {site_id}.{advice}'


def _name_of(line: LineReferences) -> str:
    return f"{line.site_id}/{line.line_id}"


def _differs_in_case(role: str, other: str) -> _Finding:
    return "role-case", f'The role "{role}" differs from "{other}" only in case, so they are two roles.'


def _suggestion(name: str, known: Iterable[str]) -> str:
    alike = min((each for each in known if each.casefold() == name.casefold()), default=None)
    return f' Did you mean "{alike}"?' if alike else ""
