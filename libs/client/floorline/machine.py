"""The machine side of the MQTT protocol.

async with Machine(Connection(host, port, topic=…, username=…, password=…), software="1.4.0") as press:
    while True:
        job = await press.next_job()
        while job.awaited:
            unit_id = await scanner.read()
            press.arrived(job, unit_id)
            …
"""

import asyncio
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import ValidationError

from floorline.machine_connection import Connection, log
from floorline.machine_rules import BoundedDict, refusal_reason
from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, explain, now
from floorline_contracts.writes import WriteKind

__all__ = ["Connection", "Job", "Machine", "Refuse"]


class Refuse(Exception):
    """Raise this in an `on_…` method to refuse the command. Its text is the reason that people see."""


@dataclass(eq=False)
class Job:
    """A dispatched job. It stays in `Machine.jobs` until each unit has been released or cancelled."""

    id: str
    order: mqtt.Dispatch
    awaited: dict[str, mqtt.JobUnit]  # by unit id: not here yet, and not cancelled
    inside: list[str] = field(default_factory=list)  # arrived, and not yet released


class Machine:
    """Implements the protocol, so that your code sees each valid command once and only reports events.

    Override the `on_…` methods for the commands that your machine has. They run on the event loop and must
    return at once. Call every method from that loop's thread; none waits for the network.
    """

    def __init__(self, connection: Connection, *, software: str) -> None:
        self.connection = connection
        self._software = software
        self._boot()
        self.state()  # validates `software` here, where the caller sees the error

    def _boot(self) -> None:
        self.boot_id = secrets.token_hex(8)
        self.jobs: dict[str, Job] = {}  # oldest first
        self._mode: mqtt.Mode = "idle"
        self._recipe: mqtt.Recipe | None = None
        self._seq = self._term = 0
        self._replies = BoundedDict[mqtt.Reply]()
        self._cancelled = BoundedDict[set[str]]()
        self._ended = BoundedDict[None]()
        self._new_jobs: dict[str, Job] = {}
        self._dispatched = asyncio.Event()
        self.connection.unacked.clear()

    async def __aenter__(self) -> Self:
        self.connection.open(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.connection.close()

    def now(self) -> datetime:
        return now()

    # Commands from the gateway

    async def next_job(self) -> Job:
        """Waits for the oldest job that this method has not yet returned."""
        while not self._new_jobs:
            self._dispatched.clear()
            await self._dispatched.wait()
        return self._new_jobs.pop(next(iter(self._new_jobs)))

    def on_dispatch(self, job: Job) -> None:
        """The job is accepted unless this raises `Refuse`."""

    def on_cancel(self, job: Job, unit_ids: list[str]) -> None:
        """These units are not coming, and have left `job.awaited`. A cancel cannot be refused."""

    def on_changeover(self, recipe: mqtt.Recipe) -> None:
        raise Refuse("this machine cannot be changed over remotely")

    def on_control(self, op: str) -> None:
        """`op` is start, stop, pause or resume."""
        raise Refuse(f"this machine cannot {op} remotely")

    def on_ack_alarm(self, alarm_id: str) -> None:
        """A person has seen the alarm. It stays raised until you clear it."""

    def on_verdict(self, verdict: mqtt.UnitVerdict) -> None:
        """The answer to `presented`."""

    # Reports to the gateway

    def set_mode(self, mode: mqtt.Mode) -> None:
        if mode != self._mode:
            self._mode = mqtt.Online.model_validate({**dict(self.state()), "mode": mode}).mode
            self.connection.send_state()

    def mode_changed(self, mode: mqtt.ReportedMode, reason: str | None = None) -> None:
        """Like `set_mode`, but also a numbered event, so the change and its time survive an outage."""
        self._emit(mqtt.ModeReported, mode=mode, reason=reason)
        if mode != "unknown":
            self.set_mode(mode)

    def counted(
        self,
        good: int,
        reject: int | None = None,
        *,
        measurements: JsonObject | None = None,
        materials: Iterable[Mapping[str, str]] | None = None,
    ) -> None:
        """Reports the running totals of parts since this object was made."""
        self._emit(
            mqtt.CountReported, good=good, reject=reject, measurements=measurements, materials=materials
        )

    def loaded(self, material: str, lot: str | None) -> None:
        """Whatever is made from now on consumes this lot. None unloads the material."""
        self._emit(mqtt.LotLoaded, material=material, lot=lot)

    def made(
        self,
        unit_id: str,
        result: Literal["ok", "reject"] = "ok",
        *,
        quantity: Decimal | float | None = None,
        materials: Iterable[Mapping[str, str]] = (),
        measurements: JsonObject | None = None,
        reason: str | None = None,
    ) -> None:
        """Reports a unit that the machine made and named with no job. The arguments are as in `finished`."""
        self._emit(
            mqtt.Made,
            unit_id=unit_id,
            result=result,
            quantity=quantity,
            materials=materials,
            measurements=measurements,
            reason=reason,
        )

    def presented(self, unit_id: str, request_id: str) -> None:
        """Asks whether a unit may be worked. `on_verdict` gets the answer, with the same `request_id`."""
        self._emit(mqtt.Presented, unit_id=unit_id, request_id=request_id)

    def arrived(self, job: Job, unit_id: str, carrier_id: str | None = None) -> None:
        self._emit(mqtt.Arrived, job_id=job.id, unit_id=unit_id, carrier_id=carrier_id)
        if job.awaited.pop(unit_id, None):
            job.inside.append(unit_id)

    def started(self, job: Job, unit_id: str, carrier_id: str | None = None) -> None:
        self._emit(mqtt.Started, job_id=job.id, unit_id=unit_id, carrier_id=carrier_id)

    def finished(
        self,
        job: Job,
        unit_id: str,
        result: Literal["ok", "reject"] = "ok",
        *,
        quantity: Decimal | float | None = None,
        materials: Iterable[Mapping[str, str]] = (),
        measurements: JsonObject | None = None,
        reason: str | None = None,
    ) -> None:
        """Reports the result of the work on a unit.

        `quantity` is what was counted, and outranks the planned one in `job.order.units`. Each of
        `materials` is `{"material": …, "lot": …}`.
        """
        self._emit(
            mqtt.Finished,
            job_id=job.id,
            unit_id=unit_id,
            result=result,
            quantity=quantity,
            materials=materials,
            measurements=measurements,
            reason=reason,
        )

    def released(self, job: Job, unit_id: str) -> None:
        self._emit(mqtt.Released, job_id=job.id, unit_id=unit_id)
        if unit_id in job.inside:
            job.inside.remove(unit_id)
        self._end_if_empty(job)

    def transfer_failed(
        self, job: Job, error_code: mqtt.TransferError, direction: mqtt.Direction, detail: str | None = None
    ) -> None:
        """Reports a failed transfer, which does not end the job.

        The gateway cancels the units that did not come in, and you release those inside.
        """
        self._emit(
            mqtt.TransferFailed, job_id=job.id, error_code=error_code, direction=direction, detail=detail
        )

    def withdrawn(self, job: Job, reason: str | None = None) -> None:
        self._emit(mqtt.Withdrawn, job_id=job.id, reason=reason)
        job.awaited.clear()
        job.inside.clear()
        self._end_if_empty(job)

    def write(self, kind: WriteKind, request: JsonObject, status_key: int | None = None) -> None:
        """Requests a write to Plex, on the machine's workcenter."""
        self._emit(mqtt.WriteRequested, kind=kind, request=request, status_key=status_key)

    def raise_alarm(self, alarm_id: str, level: mqtt.AlarmLevel, text: str, code: str | None = None) -> None:
        self._emit(mqtt.AlarmRaised, alarm_id=alarm_id, level=level, text=text, code=code)

    def clear_alarm(self, alarm_id: str) -> None:
        self._emit(mqtt.AlarmCleared, alarm_id=alarm_id)

    # Called by the connection

    async def stored(self) -> None:
        """Waits until what the machine has done would survive a restart. This class stores nothing."""

    def on_acked(self, seq: int) -> None:
        """The gateway has stored every event through `seq`."""

    def publishable_state(self) -> mqtt.State | None:
        return self.state()

    def state(self) -> mqtt.Online:
        return mqtt.Online(
            boot_id=self.boot_id,
            at=self.now(),
            software=self._software,
            mode=self._mode,
            jobs=list(self.jobs),
            recipe=self._recipe,
        )

    def answer(self, command: mqtt.Command) -> mqtt.Reply:
        """Runs a command and returns the reply. A repeated `cmdId` gets its first reply, and does not run."""
        if command.cmd_id not in self._replies:
            reason = refusal_reason(command, now=self.now(), boot_id=self.boot_id, highest_term=self._term)
            self._term = max(self._term, command.term)
            reason = reason or self._try_command(command)
            self._replies[command.cmd_id] = mqtt.Reply(
                cmd_id=command.cmd_id,
                status="refused" if reason else "accepted",
                reason=reason and reason[:1000],
            )
        return self._replies[command.cmd_id]

    def _try_command(self, command: mqtt.Command) -> str | None:
        """Runs a command. Returns the reason if it failed, or else None."""
        if command.op not in mqtt.ARGS:
            return f"unknown op {command.op}"
        try:
            args = mqtt.ARGS[command.op].model_validate(command.args)
        except ValidationError as error:
            return f"bad args: {explain(error)}"
        try:
            self._run(command.op, args)
        except Refuse as refusal:
            return str(refusal) or "no reason given"
        except Exception:
            log.exception("The handler of %s failed", command.op)
            return "the machine's program failed, and its log says why"
        return None

    def _run(self, op: str, args: object) -> None:
        match args:
            case mqtt.Dispatch():
                self._dispatch(args)
            case mqtt.Cancel():
                self._cancel(args)
            case mqtt.Changeover(recipe=recipe):
                self.on_changeover(recipe)
                self._recipe = recipe
                self.connection.send_state()
            case mqtt.AckAlarm(alarm_id=alarm_id):
                self.on_ack_alarm(alarm_id)
            case mqtt.UnitVerdict():
                self.on_verdict(args)
            case _ if op == "report-state":
                self.connection.send_state()
            case _:
                self.on_control(op)

    def _dispatch(self, order: mqtt.Dispatch) -> None:
        if order.job_id in self.jobs or order.job_id in self._ended:
            return
        cancelled = self._cancelled.get(order.job_id, ())
        job = Job(order.job_id, order, {u.unit_id: u for u in order.units if u.unit_id not in cancelled})
        if not job.awaited:
            raise Refuse("this job was cancelled")
        if len(self.jobs) >= mqtt.MAX_JOBS:
            raise Refuse("the queue is full")
        self.on_dispatch(job)
        self.jobs[job.id] = self._new_jobs[job.id] = job
        self._dispatched.set()
        self.connection.send_state()

    def _cancel(self, cancel: mqtt.Cancel) -> None:
        if job := self.jobs.get(cancel.job_id):
            unit_ids = [unit_id for unit_id in cancel.units if job.awaited.pop(unit_id, None)]
            self._end_if_empty(job)
            self.on_cancel(job, unit_ids)
        else:  # its dispatch may still be on the way
            self._cancelled[cancel.job_id] = {*self._cancelled.get(cancel.job_id, ()), *cancel.units}

    def _end_if_empty(self, job: Job) -> None:
        if not job.awaited and not job.inside and job.id in self.jobs:
            del self.jobs[job.id]
            self._new_jobs.pop(job.id, None)
            self._ended[job.id] = None
            self.connection.send_state()

    def _emit(self, model: type[mqtt.MachineEvent], **fields: Any) -> None:
        payload = mqtt.encode(model(boot_id=self.boot_id, seq=self._seq + 1, at=self.now(), **fields))
        # Decode it as the gateway will. If the gateway could not read its `seq`, it would never be acked.
        event = mqtt.decode(mqtt.EVENT, payload)
        self._seq = event.seq
        self._send_event(event, payload)

    def _send_event(self, event: mqtt.MachineEvent, payload: bytes) -> None:
        self.connection.send_event(event.seq, payload)
