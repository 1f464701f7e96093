"""Builds the line board from what the leader last committed, so any replica can serve it."""

import msgspec

from floorline_contracts.line_file import MachineSpec
from floorline_contracts.lines import Material
from floorline_contracts.mqtt import FAULT_MODES
from floorline_runtime.db.byte_limit import read_portion
from floorline_runtime.db.database import Queries, Record
from line_gateway.broker.logins import address_of
from line_gateway.domain.machine_alerts import ALARM_CAUSES, MESSAGE_FLOOD
from line_gateway.domain.machines import orders
from line_gateway.domain.routes.public_events import place_of
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.output import Container
from line_gateway.domain.state.route import NOT_ENDED, Route
from line_gateway.domain.state.versions import load_machine
from line_gateway.lines.models import LEASE_KIND, Line
from line_gateway.machines.models import (
    AlarmView,
    Board,
    BoardUnit,
    ContainerView,
    CountView,
    LeaderView,
    MachineView,
    MaterialView,
    OpenContainerView,
    OrderView,
    Stage,
)
from line_gateway.routes.store import PATCHES, route_in

_MAX_SHOWN_ROUTES = 200

_MACHINES = """
SELECT state, work, password IS NOT NULL AS has_credentials
FROM unnest($2::text[]) WITH ORDINALITY AS listed (name, n)
LEFT JOIN machines ON (machines.line, machines.machine_id) = ($1, name)
LEFT JOIN logins ON (logins.line, logins.machine_id) = ($1, name)
ORDER BY n
"""

_LEADER = """
SELECT led_by AS replica, term, since FROM lines, leases
WHERE lines.id = $1 AND name = $2 AND holder IS NOT NULL AND led_by IS NOT NULL
"""

_RUNNING = (
    "FROM routes WHERE line = $1 AND live AND status = 'running' AND NOT user_created AND id <> ALL($2)"
)


async def machines_of(db: Queries, line: Line, specs: list[MachineSpec]) -> list[MachineView]:
    return [_view(line, *each) for each in await _load(db, line, specs)]


async def _load(
    db: Queries, line: Line, specs: list[MachineSpec]
) -> list[tuple[MachineSpec, Machine, Record]]:
    rows = await db.rows(_MACHINES, line.id, [spec.machine_id for spec in specs])
    return [
        (spec, load_machine(row["state"]) if row["state"] else Machine(id=spec.machine_id), row)
        for spec, row in zip(specs, rows, strict=True)
    ]


def _waits_for(route: Route, unit_id: str, standing: set[str]) -> str | None:
    """The first machine that has yet to release a moving unit, if it is one of `standing`."""
    if not standing or route.units[unit_id].status != "moving":
        return None
    hops = (hop for hop in route.path_of(unit_id) if hop.phase != "ended" and not hop.units[unit_id].released)
    hop = next(hops, None)
    return hop.station if hop and hop.station in standing else None


def _cannot_work(machine: Machine) -> bool:
    return not machine.online or machine.halted is not None or machine.mode in (*FAULT_MODES, "maintenance")


async def board_of(db: Queries, line: Line) -> Board:
    """Open containers are shown with their machines. As routes, they would crowd out the units that move."""
    machines = await _load(db, line, line.file.machines)
    filling = [machine.output.container.route_id for _, machine, _ in machines if machine.output.container]
    rows, count = await read_portion(
        db, f"SELECT state, {PATCHES} {_RUNNING} ORDER BY id LIMIT {_MAX_SHOWN_ROUTES}", line.id, filling
    )
    if count == _MAX_SHOWN_ROUTES:
        count = max(count, await db.value(f"SELECT count(*) {_RUNNING}", line.id, filling))
    standing = {machine.id for _, machine, _ in machines if _cannot_work(machine)}
    return Board(
        line=line,
        leader=await db.first(LeaderView, _LEADER, line.id, f"{LEASE_KIND}/{line.id}"),
        machines=[_view(line, *each) for each in machines],
        stages=[
            Stage(process=process, machine_ids=[spec.machine_id for spec in specs])
            for process, specs in line.file.stages.items()
        ],
        running_routes=count,
        routes_left_out=count - len(rows),
        units=[
            BoardUnit(
                **dict(place_of(route, unit_id, line.site_id, line.line_id)),
                waits_for=_waits_for(route, unit_id, standing),
            )
            for route in map(route_in, rows)
            for unit_id, unit in route.units.items()
            if unit.status in NOT_ENDED
        ],
    )


def _view(line: Line, spec: MachineSpec, machine: Machine, row: Record) -> MachineView:
    run, filling = orders.current(machine), machine.output.container
    return MachineView(
        **spec.model_dump(
            by_alias=False, include={"machine_id", "process", "role", "cycle_sec", "queue_depth"}
        ),
        **(row["work"] or {}),
        takes_jobs=spec.takes_jobs,
        topic=address_of(line.id, spec.machine_id).topic,
        has_credentials=row["has_credentials"],
        online=machine.online,
        boot_id=machine.boot_id,
        mode=machine.mode,
        halted=machine.halted,
        software=machine.software,
        recipe=machine.recipe,
        last_seen=machine.last_seen_at,
        troubles=[
            name
            for name, closes_at in machine.alerts.items()
            # A flood's alert has its closing time from the start, which each further minute of it moves on.
            if (not closes_at or name == MESSAGE_FLOOD) and not name.startswith(ALARM_CAUSES)
        ],
        unknown_jobs=machine.unknown_jobs,
        alarms=[
            AlarmView(alarm_id=name, **msgspec.structs.asdict(alarm))
            for name, alarm in machine.alarms.items()
        ],
        materials=[
            MaterialView(**msgspec.structs.asdict(each), held=each.lot in machine.held_lots)
            for each in machine.materials.values()
        ],
        order=OrderView.model_validate(
            {**msgspec.structs.asdict(run.order), "since": run.since, "by": run.by}
        )
        if run.order
        else None,
        count=CountView(good=run.good, reject=run.reject),
        container_size=orders.container_size(spec, run.order),
        container=OpenContainerView(unit_id=filling.unit_id, quantity=filling.quantity) if filling else None,
        containers=[_container_view(each) for each in (filling, *machine.output.closed[::-1]) if each],
    )


def _container_view(container: Container) -> ContainerView:
    materials = [Material(material=material, lot=lot) for material, lot in container.lots]
    return ContainerView(**msgspec.structs.asdict(container), materials=materials)
