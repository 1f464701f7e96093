"""Sets the bracket line up, and wires its machines and people together."""

import time
from contextlib import AsyncExitStack
from functools import partial

from floorline import Client
from floorline_contracts.line_file import LineFile
from floorline_sim import provisioning
from floorline_sim.demo import people as first_line_people
from floorline_sim.demo.brackets import modbus, people, plant
from floorline_sim.demo.brackets.cells import WeldCell, make_leak_tester
from floorline_sim.demo.brackets.press import Press
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.faults import FaultControl, FaultInjector
from floorline_sim.demo.people import Attendance, Routine
from floorline_sim.demo.setup import DemoSetup

ROUND_SEC = 6
#: While nobody uses the demo, the line works for one minute in this many.
UNATTENDED_MINUTES = 30


class BracketLine:
    def __init__(self, config: DemoConfig, setup: DemoSetup, attendance: Attendance) -> None:
        self._config, self._setup, self._attendance = config, setup, attendance
        self._presses = [Press(spec, setup.store) for spec in plant.PRESSES]
        self._weld_cell: WeldCell | None = None
        self.fault_controls: dict[str, FaultControl] = {}

    async def start(self, opened: AsyncExitStack) -> None:
        """Starts its machines, which stop when `opened` is closed."""
        config = self._config
        # The PLCs come first: a source that has never been read raises a critical alarm.
        await opened.enter_async_context(modbus.serving(self._presses, config.bind, config.modbus_port))
        line_file = await self._set_up()
        self._presses = [press for press in self._presses if line_file.machine(press.spec.machine_id)]
        injectors = {press.spec.machine_id: press.inject for press in self._presses}

        self._line = await self._setup.simulate(line_file, [plant.WELD_CELL, plant.LEAK_TESTER])
        if machine := self._line.machines.get(plant.WELD_CELL):
            self._weld_cell = WeldCell(machine, self._setup.store)
            injectors[plant.WELD_CELL] = self._weld_cell.inject
        if machine := self._line.machines.get(plant.LEAK_TESTER):
            make_leak_tester(machine)
            injectors[plant.LEAK_TESTER] = FaultInjector(machine).inject
        await opened.enter_async_context(self._line)
        self.fault_controls = {name: FaultControl(plant.LINE_ID, each) for name, each in injectors.items()}

    def routines(self, *, operator: Client, packer: Client, reworker: Client) -> list[Routine]:
        speed = self._config.speed
        return [
            *(Routine(plant.STROKE_SEC, press.tick) for press in self._presses),
            *([Routine(plant.WELD_SEC, self._weld_cell.tick)] if self._weld_cell else []),
            Routine(2 * ROUND_SEC, self._switch_machines),
            Routine(ROUND_SEC, people.MaterialHandler(operator, self._presses, self._weld_cell).make_round),
            Routine(ROUND_SEC, partial(people.pack_assemblies, packer, self._line)),
            Routine(2 * ROUND_SEC, partial(people.rework_leaks, reworker, speed)),
            Routine(2 * ROUND_SEC, partial(people.answer_old_questions, operator, speed)),
            Routine(2 * ROUND_SEC, partial(first_line_people.retry_lost_jobs, operator, plant.LINE_ID)),
            Routine(2 * ROUND_SEC, partial(first_line_people.give_unknown_lots, operator, plant.LINE_ID)),
        ]

    async def _switch_machines(self) -> None:
        """Runs the presses and the weld cell on the same conditions on which the first line gets orders."""
        admin, most = self._setup.admin, first_line_people.MAX_PENDING_ESCALATIONS
        is_resting = self._attendance.is_over and time.monotonic() // 60 % UNATTENDED_MINUTES > 0
        may_run = (
            not is_resting
            and len(await first_line_people.pending_escalations(admin, plant.LINE_ID, limit=most)) < most
            and await first_line_people.plex_is_the_stand_in(admin, self._config.url)
        )
        for press in self._presses:
            press.switched_on = may_run
        if self._weld_cell:
            self._weld_cell.switched_on = may_run

    async def _set_up(self) -> LineFile:
        """Returns the line file, with any changes by the user."""
        setup, url = self._setup, self._config.modbus_url
        await setup.once("bracket workcenters", partial(setup.create_workcenters, plant.WORKCENTERS))
        await setup.once("shifts", self._set_shifts)
        line_file = await setup.ensure_line(plant.line_file(url, self._config.speed))
        if (old_url := setup.store.get("modbusUrl", url)) != url:
            await self._move_sources(line_file, old_url)
        setup.store.set("modbusUrl", url)
        return line_file

    async def _set_shifts(self) -> None:
        admin, path = self._setup.admin, f"/api/sites/{plant.SITE_ID}"
        if not await provisioning.get_or_none(admin, "escalations-api", path):
            await admin.request("escalations-api", "PUT", path, plant.CALENDAR)

    async def _move_sources(self, line_file: LineFile, old_url: str) -> None:
        """Follows a change of the demo's Modbus port. A source that the user has pointed elsewhere stays."""
        for press in plant.PRESSES:
            source = line_file.sources.get(press.machine_id)
            if source and source.url == plant.source_url(old_url, press):
                source.url = plant.source_url(self._config.modbus_url, press)
        await provisioning.apply_line(self._setup.admin, line_file)
