"""A simulated machine, and the faults that it can be given."""

import asyncio
import math
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Self

from floorline.machine import Job, Machine, Refuse
from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject
from floorline_contracts.line_file import MachineSpec
from floorline_sim.line.faults import ArmedFaults, MachineFault
from floorline_sim.line.history import EmittedEvent, MachineHistory, ReceivedCommand
from floorline_sim.line.network import FaultyConnection
from floorline_sim.line.plc_text import GarbledField, garble
from floorline_sim.line.unit_tracker import UnitTracker
from floorline_sim.line.work_loop import WorkLoop

INSTANT = math.inf
REJECT_REASON = "out of tolerance"

Units = Collection[str] | None


class SimMachine(Machine):
    """A machine that works its jobs by itself, and fails on demand.

    A fault fires once: on the next job or unit, or the next of `units`. Network faults are on `connection`.
    """

    connection: FaultyConnection

    def __init__(
        self,
        spec: MachineSpec,
        connection: FaultyConnection,
        tracker: UnitTracker,
        history: MachineHistory,
        speed: float,
    ) -> None:
        self.spec, self.tracker, self.history = spec, tracker, history
        self.speed = speed
        self.faults = ArmedFaults()
        self.paused = False
        self.one_at_a_time = False
        self.peak_jobs = 0  # the most that it has had at one time
        #: What a unit consumes here. Replace it, or call `load`.
        self.materials: Callable[[str], list[dict[str, str]]] = lambda _: [
            {"material": f"{spec.machine_id}-stock", "lot": f"LOT-{spec.machine_id.upper()}"}
        ]
        #: What it counts for a unit, or None to report no quantity. Replace it, or call `count`.
        self.quantity: Callable[[mqtt.JobUnit], Decimal | None] = lambda _: None
        #: What it measures on a unit, besides `deviationMm`.
        self.measurements: Callable[[str], JsonObject] = lambda _: {}
        self._skew = timedelta()
        super().__init__(connection, software=spec.allowed_software[-1] if spec.takes_jobs else "1.0")
        tracker.machines[spec.machine_id] = self

    async def __aenter__(self) -> Self:
        self._work_task = asyncio.create_task(WorkLoop(self).run())
        return await super().__aenter__()

    async def __aexit__(self, *_: object) -> None:
        self._work_task.cancel()
        await super().__aexit__()
        await asyncio.wait([self._work_task])
        if not self._work_task.cancelled():
            self._work_task.result()

    @property
    def cycle_sec(self) -> float:
        return self.spec.cycle_sec / self.speed

    def load(self, material: str, lot: str, units: Units = None) -> None:
        """From now on these units, or all, consume this lot of the material."""
        before = self.materials

        def materials(unit_id: str) -> list[dict[str, str]]:
            if units is not None and unit_id not in units:
                return before(unit_id)
            others = [used for used in before(unit_id) if used["material"] != material]
            return [*others, {"material": material, "lot": lot}]

        self.materials = materials

    def count(self, quantity: Decimal | int, units: Units = None) -> None:
        """From now on it reports this quantity for these units, or all, whatever was planned."""
        before = self.quantity
        self.quantity = lambda unit: (
            Decimal(quantity) if units is None or unit.unit_id in units else before(unit)
        )

    def work_one_at_a_time(self) -> None:
        """From now on it releases each unit before it takes the next in."""
        self.one_at_a_time = True

    def send_plc_text(self) -> None:
        """From now on its messages have padding, numeric lots, empty slots, NaN, REALs and a final NUL."""
        self.connection.plc_text = True

    # Faults

    def jam(self, direction: mqtt.Direction = "out", units: Units = None, *, clears: bool = False) -> None:
        self.fail_transfer("jam", direction, units, clears=clears)

    def fail_transfer(
        self,
        code: mqtt.TransferError,
        direction: mqtt.Direction,
        units: Units = None,
        *,
        clears: bool = False,
    ) -> None:
        """Fails a transfer, after the job's other units. If it `clears`, these follow a cycle later."""
        self._arm(MachineFault(direction, units, code=code, clears=clears))

    def reject(self, unit_id: str | None = None, reason: str = REJECT_REASON) -> None:
        self._arm(MachineFault("reject", [unit_id] if unit_id else None, reason))

    def garble(self, field: GarbledField, unit_id: str | None = None) -> None:
        """Sends a `finished` in which this field cannot be read. The history has what was meant."""
        self._arm(MachineFault("garble", [unit_id] if unit_id else None, garbled=field))

    def omit_result(self, unit_id: str | None = None) -> None:
        """Works a unit and releases it, with no `finished`."""
        self._arm(MachineFault("no-result", [unit_id] if unit_id else None))

    def refuse(self, reason: str = "the tool is worn", units: Units = None) -> None:
        self._arm(MachineFault("refuse", units, reason))

    def withdraw(self, reason: str = "the tool broke", units: Units = None) -> None:
        """Withdraws a current job, or else the next that it accepts."""
        fault = MachineFault("withdraw", units, reason)
        for job in self.jobs.values():
            if any(map(fault.applies_to, [*job.awaited, *job.inside])):
                return self.drop_job(job, reason)
        return self._arm(fault)

    def wrong_carrier(self, unit_id: str | None = None) -> None:
        self._arm(MachineFault("wrong-carrier", [unit_id] if unit_id else None))

    def pause(self, mode: mqtt.Mode = "idle") -> None:
        """Goes on accepting jobs, but takes no unit in and starts none until `resume`."""
        self.paused = True
        self.set_mode(mode)

    def resume(self) -> None:
        self.paused = False
        self.set_mode("idle")
        self.tracker.notify()

    def install(self, software: str) -> None:
        self._software = software
        self.connection.send_state()

    def skew_clock(self, seconds: float) -> None:
        self._skew = timedelta(seconds=seconds)
        self.connection.send_state()

    async def go_offline(self) -> None:
        """Disconnects. The machine goes on working, and sends its events after `go_online`."""
        await self.connection.close()

    def go_online(self) -> None:
        self.connection.open(self)

    async def reboot(self) -> None:
        """Restarts with no jobs and no unacked events. The units that were inside are set aside."""
        await self.__aexit__()
        inside = [unit_id for job in self.jobs.values() for unit_id in job.inside]
        self._boot()
        self.tracker.set_aside(inside)
        self.tracker.notify()
        await self.__aenter__()

    def _arm(self, fault: MachineFault) -> None:
        self.faults.armed.append(fault)
        self.tracker.notify()

    # Called by the work loop

    def drop_job(self, job: Job, reason: str | None) -> None:
        self.tracker.set_aside(job.inside)
        self.withdrawn(job, reason)
        self.tracker.notify()

    def give_up_waiting(self, job: Job) -> None:
        job.awaited.clear()
        self._end_if_empty(job)
        self.tracker.notify()

    # Overrides of Machine

    def now(self) -> datetime:
        return super().now() + self._skew

    def on_dispatch(self, job: Job) -> None:
        if fault := self.faults.take("refuse", job.awaited):
            raise Refuse(fault.reason)
        self._check_recipe(job.order.recipe)
        if len(self.jobs) >= (self.spec.queue_depth or 0):
            raise Refuse("the queue is full")
        self.peak_jobs = max(self.peak_jobs, len(self.jobs) + 1)

    def on_changeover(self, recipe: mqtt.Recipe) -> None:
        self._check_recipe(recipe)

    def on_control(self, op: str) -> None:
        if op in ("stop", "pause"):
            self.pause()
        else:
            self.resume()

    def answer(self, command: mqtt.Command) -> mqtt.Reply:
        repeat = command.cmd_id in self._replies
        reply = super().answer(command)
        self.history.add(ReceivedCommand(self.spec.machine_id, command, reply, repeat))
        self.tracker.notify()
        return reply

    def _check_recipe(self, recipe: mqtt.Recipe) -> None:
        if not self.spec.has_recipe(recipe):
            raise Refuse(f"{recipe.id} version {recipe.version} is not installed")

    def _send_event(self, event: mqtt.MachineEvent, payload: bytes) -> None:
        fault = self.faults.take("garble", [event.unit_id]) if isinstance(event, mqtt.Finished) else None
        garbled = fault.garbled if fault else None
        super()._send_event(event, garble(payload, garbled) if garbled else payload)
        self.history.add(EmittedEvent(self.spec.machine_id, event, garbled))
