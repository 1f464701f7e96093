"""The line file: a line's machines, and the roles of its people."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from floorline_contracts.base import (
    Duration,
    Input,
    Name,
    Number,
    Place,
    PlexKey,
    Slug,
    duration,
    explain,
    raise_mistakes,
)
from floorline_contracts.exact_json import BadJson, parse_file
from floorline_contracts.ladders import MAX_LADDER_STEPS, HelpRoles, LadderStep
from floorline_contracts.mqtt import MAX_JOBS, Mode, Recipe
from floorline_contracts.source import CONNECTOR_SOFTWARE, Source

#: These roles carry permissions, which a machine's bot account would gain if the machine had one of them.
BUILT_IN_ROLES = ("admin", "approver", "integrator", "quality")

MAX_FILE_BYTES = 1024 * 1024

Versions = Annotated[list[Name], Field(min_length=1, max_length=1000)]
ContainerSize = Annotated[int, Field(ge=1, le=1_000_000_000, strict=True)]
IdealCycleSec = Annotated[float, Field(gt=0, le=7 * 86400)]


class Roles(Input):
    operator: Name = Field(description="Gets the line's decisions and alarms")
    exit: Name = Field(description="The person at a route's end")
    receivers: list[Name] = Field([], max_length=200, description="Other people that a route may stop at")


class LimitSpec(Input):
    """Both bounds are inclusive."""

    min: Number | None = None
    max: Number | None = None
    unit: Name | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give a min, a max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min:f} is above max {self.max:f}, so no unit could pass")
        return self


class ReworkSpec(Input):
    role: Name = Field(description="The person who reworks this machine's rejects")
    max_tries: int = Field(2, ge=1, le=100, description="How often one unit may be reworked")


class MachineSpec(Input):
    """A machine with no role, queue depth, recipes and allowed software takes no jobs, and only reports."""

    machine_id: Slug
    process: Name
    role: Name | None = None
    carrier: Literal["none", "bind", "release"] = "none"
    cycle_sec: float = Field(0, ge=0, le=7 * 86400, description="The usual time that a job takes")
    queue_depth: int | None = Field(None, ge=1, le=MAX_JOBS, description="The most jobs it holds at once")
    recipes: dict[Name, Versions] = Field({}, max_length=1000)
    allowed_software: list[Name] = Field([], max_length=1000)
    workcenter: Name | None = None
    book_production: bool = False
    status_keys: dict[Mode, PlexKey] = {}
    manual_role: Name | None = Field(None, description="The person who can do this step by hand")
    limits: dict[Name, LimitSpec] = Field(
        {}, max_length=200, description="By measurement. One that is outside them, or missing, is a reject"
    )
    rework: ReworkSpec | None = None
    source: Source | None = Field(None, description="The PLC that the connector reads for it")
    container_size: ContainerSize | None = Field(None, description="How many counted good parts make a unit")
    ideal_cycle_sec: IdealCycleSec | None = Field(
        None, description="The fastest that one part can be made; `cycleSec` by default"
    )
    scrap_container: Name | None = Field(
        None, description="The container in Plex that its counted rejects are scrapped on"
    )
    then: list[Name] = Field(
        [], max_length=50, description="The stations that each good unit which it makes goes on to"
    )

    @property
    def takes_jobs(self) -> bool:
        return self.role is not None

    @property
    def fastest_cycle_sec(self) -> float | None:
        """`idealCycleSec` with its default applied, or None if the file gives no cycle time."""
        return self.ideal_cycle_sec or self.cycle_sec or None

    @property
    def default_recipe(self) -> Recipe | None:
        """The last listed version of its only recipe. With several recipes, a route has to choose."""
        if len(self.recipes) != 1:
            return None
        [(recipe_id, versions)] = self.recipes.items()
        return Recipe(id=recipe_id, version=versions[-1])

    def has_recipe(self, recipe: Recipe) -> bool:
        return recipe.version in self.recipes.get(recipe.id, ())


class DowntimeSpec(Input):
    ask_after: Duration = Field("2m", description="A stop that takes no more planned time is a small stop")
    reasons: list[Name] = Field([], max_length=40, description="To choose from. With none, nobody is asked")
    supervisor: Name = Field("supervisor", description="The role that may change a reason or split a stop")

    @model_validator(mode="after")
    def _has_each_reason_once(self) -> Self:
        folded = [reason.casefold() for reason in self.reasons]
        if twice := [reason for n, reason in enumerate(self.reasons) if folded[n] in folded[:n]]:
            raise ValueError(f'the reason "{twice[0]}" is given twice')
        return self


class LineFile(Input):
    site_id: Slug
    line_id: Slug
    roles: Roles
    machines: list[MachineSpec] = Field(max_length=500)
    hop_timeout: Duration = "30m"
    decision_timeout: Duration = "7d"
    scrap_reasons: dict[Name, Name] = Field(
        {}, description="The ERP's reason, by error code or by a reject's own reason"
    )
    ladder: list[LadderStep] = Field(
        [], max_length=MAX_LADDER_STEPS, description="Who else gets the line's urgent rows, and when"
    )
    help: HelpRoles = HelpRoles()
    downtime: DowntimeSpec | None = None
    target_oee: float | None = Field(None, gt=0, le=1, description="Sets a shift's target. By default 0.85")

    def machine(self, machine_id: str) -> MachineSpec | None:
        return next((machine for machine in self.machines if machine.machine_id == machine_id), None)

    @property
    def stages(self) -> dict[str, list[MachineSpec]]:
        """The machines by process, in the file's order. Those of one process are alternatives."""
        stages: dict[str, list[MachineSpec]] = {}
        for machine in self.machines:
            stages.setdefault(machine.process, []).append(machine)
        return stages

    @property
    def default_stations(self) -> list[str]:
        """The first machine of each process that takes jobs, and then the exit role."""
        firsts = [next((each for each in stage if each.takes_jobs), None) for stage in self.stages.values()]
        return [*(machine.machine_id for machine in firsts if machine), self.roles.exit]

    @property
    def sources(self) -> dict[str, Source]:
        """By machine id, for the machines that have one."""
        return {machine.machine_id: machine.source for machine in self.machines if machine.source}

    @property
    def person_stations(self) -> set[str]:
        """The roles that a route may name as stations."""
        return {self.roles.exit, *self.roles.receivers}

    @property
    def people(self) -> set[str]:
        """Every role that a person of this line can have."""
        return {role for _, role in _people(self)}

    @property
    def responders(self) -> set[str]:
        """The roles that its ladder and its calls for help bring in."""
        return {*(step.role for step in self.ladder), *self.help.model_dump().values()}

    @property
    def all_roles(self) -> set[str]:
        """Every role that the file names, or has by default."""
        machines = (machine.role for machine in self.machines if machine.role)
        return {(self.downtime or DowntimeSpec()).supervisor, *self.people, *self.responders, *machines}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        raise_mistakes(self, _mistakes(self))
        return self


class BadLineFile(ValueError):
    """Its message names the mistake and its place."""


def parse_line_file(content: bytes) -> LineFile:
    if len(content) > MAX_FILE_BYTES:
        raise BadLineFile(f"A line file has at most {MAX_FILE_BYTES:,} bytes.")
    try:
        return LineFile.model_validate(parse_file(content))
    except ValidationError as error:
        raise BadLineFile(explain(error)) from None
    except BadJson as error:
        raise BadLineFile(str(error)) from None


def _people(line: LineFile) -> Iterator[tuple[Place, str]]:
    yield ("roles", "operator"), line.roles.operator
    yield ("roles", "exit"), line.roles.exit
    for index, role in enumerate(line.roles.receivers):
        yield ("roles", "receivers", index), role
    for index, machine in enumerate(line.machines):
        if machine.manual_role:
            yield ("machines", index, "manualRole"), machine.manual_role
        if machine.rework:
            yield ("machines", index, "rework", "role"), machine.rework.role


def _mistakes(line: LineFile) -> Iterator[tuple[Place, str]]:
    people = dict(_people(line))
    machine_roles = {("machines", index, "role"): machine.role for index, machine in enumerate(line.machines)}
    for place, role in [*people.items(), *machine_roles.items()]:
        if role in BUILT_IN_ROLES:
            yield place, f'"{role}" is a built-in role, which takes no rows. Choose another name'

    yield from _ladder_mistakes(line)
    peoples_roles = set(people.values())
    first_with_id: dict[str, int] = {}
    for index, machine in enumerate(line.machines):
        at, name = ("machines", index), machine.machine_id
        if (first := first_with_id.setdefault(name, index)) != index:
            yield (*at, "machineId"), f'"{name}" is already the id of machines[{first}]'
        if name in peoples_roles:
            yield (*at, "machineId"), f'"{name}" is also a role of people, so a route could mean either'
        if machine.role in peoples_roles:
            yield (*at, "role"), f'"{machine.role}" is a role of people. Give the machine a role of its own'
        for field, books in (
            ("bookProduction", machine.book_production),
            ("statusKeys", machine.status_keys),
            ("scrapContainer", machine.scrap_container),
        ):
            if books and not machine.workcenter:
                yield (*at, field), "needs the machine's workcenter, which is not set"
        yield from (((*at, field), text) for field, text in _job_mistakes(machine))
        yield from (((*at, *place), text) for place, text in _handshake_mistakes(machine))
        for step, station in enumerate(machine.then):
            if text := _station_mistake(line, station):
                yield (*at, "then", step), text


def _ladder_mistakes(line: LineFile) -> Iterator[tuple[Place, str]]:
    machine_roles = {machine.role for machine in line.machines}
    steps = [(duration(step.after), step.role) for step in line.ladder]
    for index, (after, role) in enumerate(steps):
        if role in machine_roles:
            yield ("ladder", index, "role"), f'"{role}" is the role of a machine. Name a role of people'
        if (after, role) in steps[:index]:
            yield ("ladder", index, "role"), f'"{role}" already has a step at this time'
        if index and after < steps[index - 1][0]:
            yield ("ladder", index, "after"), "is sooner than the step before. Each counts from the start"


def _job_mistakes(machine: MachineSpec) -> Iterator[tuple[str, str]]:
    given = {
        "role": machine.role,
        "queueDepth": machine.queue_depth,
        "recipes": machine.recipes,
        "allowedSoftware": machine.allowed_software,
    }
    if any(given.values()):
        rule = f"a machine that takes jobs needs it. One that only reports has none of {', '.join(given)}"
        yield from ((field, rule) for field, value in given.items() if not value)
        if "cycle_sec" not in machine.model_fields_set:
            yield "cycleSec", "a machine that takes jobs needs it"
    elif machine.rework:
        yield "rework", "a machine that only reports takes no jobs, so no unit can go through it again"


def _handshake_mistakes(machine: MachineSpec) -> Iterator[tuple[Place, str]]:
    if not (machine.source and machine.source.tags.handshake):
        return
    if machine.source.tags.good or machine.source.tags.reject:
        yield ("source", "tags"), "a handshake reports each unit, so a counter beside it would count it twice"
    if machine.takes_jobs and CONNECTOR_SOFTWARE not in machine.allowed_software:
        yield ("allowedSoftware",), f'add "{CONNECTOR_SOFTWARE}", which a machine with a source reports'


def _station_mistake(line: LineFile, station: str) -> str | None:
    if not (machine := line.machine(station)):
        unknown = f'"{station}" is not a machine of this line, its exit role or one of its receivers'
        return None if station in line.person_stations else unknown
    if not machine.takes_jobs:
        return f'"{station}" only reports, so no unit can be sent to it'
    if len(machine.recipes) > 1:
        return f'"{station}" has several recipes, and only a route that somebody starts can choose one'
    return None
