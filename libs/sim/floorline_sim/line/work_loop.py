"""How a simulated machine takes units in, works on them and hands them on."""

import asyncio
import random
import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from floorline.machine import Job
from floorline_sim.line.faults import MachineFault

if TYPE_CHECKING:
    from floorline_sim.line.machine import SimMachine

#: How long a failing transfer out waits for the receiving machine to get its job. A person gets none.
RECEIVER_WAIT_SEC = 3
#: How long it first waits for the gateway to ack its events. A slow gateway's late dispatch would
#: otherwise look like a retry, and the stuck units would arrive for it.
GATEWAY_WAIT_SEC = 60


@dataclass
class JobProgress:
    """The simulator's own state for a job, beyond what the protocol tracks."""

    carriers: dict[str, str | None] = field(default_factory=dict)
    out_fault: MachineFault | None = None
    passed_on: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)  # finished units that `out_fault` will stop


class WorkLoop:
    """Works a machine's jobs during one boot, a unit at a time. A job with late units blocks no other."""

    def __init__(self, machine: "SimMachine") -> None:
        self.machine = machine
        self.tracker = machine.tracker
        self.faults = machine.faults
        self.random = random.Random(machine.spec.machine_id)
        self._progress: WeakKeyDictionary[Job, JobProgress] = WeakKeyDictionary()

    async def run(self) -> None:
        while True:
            if not self._next_job() and not self.machine.paused:
                self.machine.set_mode("idle")
            await self.tracker.until(lambda: not self.machine.paused and self._next_job())
            for job in list(self.machine.jobs.values()):
                await self._take_in(job)
            if (due := self._next_job()) and not self.machine.paused:
                if unworked := self._unworked(due):
                    await self._work(due, unworked[0])
                fault = self._progress_of(due).out_fault
                if fault and due.inside and self._is_time_to_fail_out(due):
                    await self._fail_out(due, fault)
            await asyncio.sleep(0)

    def _progress_of(self, job: Job) -> JobProgress:
        return self._progress.setdefault(job, JobProgress())

    def _unworked(self, job: Job) -> list[str]:
        return [unit_id for unit_id in job.inside if unit_id not in self._progress_of(job).stuck]

    def _is_time_to_fail_out(self, job: Job) -> bool:
        """A batch machine first works the rest of its job. A stuck unit blocks any other machine at once."""
        return not self._unworked(job) and (self.machine.one_at_a_time or not job.awaited)

    def _ready_to_arrive(self, job: Job) -> list[str]:
        """The units that can arrive. Those with an armed fault come last, so that the others get in."""
        if self.machine.one_at_a_time and any(other.inside for other in self.machine.jobs.values()):
            return []
        ready = [unit_id for unit_id in job.awaited if self.tracker.can_arrive(job, unit_id)]
        fault = self.faults.find("in", job.awaited)
        if fault and not all(map(fault.applies_to, job.awaited)):
            return [unit_id for unit_id in ready if not fault.applies_to(unit_id)]
        return ready

    def _next_job(self) -> Job | None:
        for job in self.machine.jobs.values():
            if self._unworked(job) or self._ready_to_arrive(job) or not job.awaited:
                return job
            if self.faults.find("withdraw", job.awaited):
                return job
        return None

    async def _take_in(self, job: Job) -> None:
        if withdrawal := self.faults.take("withdraw", job.awaited):
            self.machine.drop_job(job, withdrawal.reason)
        while ready := self._ready_to_arrive(job):
            if fault := self.faults.take("in", ready):
                await self._fail_in(job, fault)
            else:
                for unit_id in ready[:1] if self.machine.one_at_a_time else ready:
                    self._admit(job, unit_id)

    def _admit(self, job: Job, unit_id: str) -> None:
        expected = job.awaited[unit_id].carrier_id
        carrier_id = f"C-{unit_id[-190:]}" if self.machine.spec.carrier == "bind" else expected
        if wrong := self.faults.take("wrong-carrier", [unit_id]):
            carrier_id = "C-STRAY"
        self._progress_of(job).carriers[unit_id] = carrier_id
        self.machine.arrived(job, unit_id, carrier_id)
        self.tracker.enter(unit_id)
        if wrong and expected and self.machine.spec.carrier != "bind":
            self.machine.released(job, unit_id)
            self.tracker.set_aside([unit_id])

    async def _work(self, job: Job, unit_id: str) -> None:
        machine, progress = self.machine, self._progress_of(job)
        machine.set_mode("running")
        machine.started(job, unit_id, progress.carriers[unit_id])
        await asyncio.sleep(machine.cycle_sec / len(job.order.units))
        if unit_id not in job.inside:  # withdrawn meanwhile
            return
        reject = self.faults.take("reject", [unit_id])
        if not self.faults.take("no-result", [unit_id]):
            self._report_result(job, unit_id, reject)
        if reject:
            self.tracker.reject(unit_id, machine.spec.machine_id)
        else:
            progress.out_fault = progress.out_fault or self.faults.take("out", [unit_id])
            if progress.out_fault and progress.out_fault.applies_to(unit_id):
                progress.stuck.append(unit_id)
                return
            progress.passed_on.append(unit_id)
        machine.released(job, unit_id)
        self.tracker.leave(unit_id)

    def _report_result(self, job: Job, unit_id: str, reject: MachineFault | None) -> None:
        machine = self.machine
        deviation = self.random.randint(60, 90) if reject else self.random.randint(-20, 20)
        machine.finished(
            job,
            unit_id,
            "reject" if reject else "ok",
            quantity=machine.quantity(next(unit for unit in job.order.units if unit.unit_id == unit_id)),
            materials=machine.materials(unit_id),
            measurements={"deviationMm": Decimal(deviation).scaleb(-2), **machine.measurements(unit_id)},
            reason=reject.reason if reject else None,
        )

    async def _fail_in(self, job: Job, fault: MachineFault) -> None:
        self.machine.transfer_failed(job, fault.code, "in", fault.reason)
        if not fault.clears:
            self.machine.give_up_waiting(job)
        await self._stay_faulted_for_a_cycle()

    async def _fail_out(self, job: Job, fault: MachineFault) -> None:
        progress = self._progress_of(job)

        def only_the_stuck_are_awaited() -> bool:
            receivers = [self.tracker.jobs_awaiting(unit_id) for unit_id in progress.stuck]
            return all(receivers) and all(
                r.awaited.keys().isdisjoint(progress.passed_on) for r in receivers[0]
            )

        if len(self.tracker.machines) > 1:
            unacked, deadline = self.machine.connection.unacked, time.monotonic() + GATEWAY_WAIT_SEC
            while unacked and not only_the_stuck_are_awaited() and time.monotonic() < deadline:
                await self.tracker.until(only_the_stuck_are_awaited, 0.1)
            await self.tracker.until(only_the_stuck_are_awaited, RECEIVER_WAIT_SEC)
        self.machine.transfer_failed(job, fault.code, "out", fault.reason)
        if not fault.clears:
            self.tracker.set_aside(progress.stuck)
            for unit_id in progress.stuck:
                self.machine.released(job, unit_id)
        await self._stay_faulted_for_a_cycle()
        for unit_id in list(job.inside):
            self.machine.released(job, unit_id)
            self.tracker.leave(unit_id)
        progress.out_fault, progress.stuck = None, []

    async def _stay_faulted_for_a_cycle(self) -> None:
        self.machine.set_mode("faulted")
        await asyncio.sleep(self.machine.cycle_sec)
