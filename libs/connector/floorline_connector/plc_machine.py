"""The MQTT side of a PLC: it sends the rules' events, and keeps what the gateway says for the next poll."""

import asyncio

from floorline.durable_machine import DurableMachine
from floorline.machine import Connection, Job, Refuse
from floorline_connector.domain import events, rules
from floorline_connector.domain.poll import Outcome
from floorline_connector.journal import MachineJournal
from floorline_connector.served_machine import ServedMachine
from floorline_contracts import mqtt
from floorline_contracts.source import CONNECTOR_SOFTWARE

#: The `jobId` of a result for a unit that the station has no job for. The gateway still records it.
_NO_JOB = "(none)"


class PlcMachine(DurableMachine):
    def __init__(self, served: ServedMachine, journal: MachineJournal) -> None:
        login = served.login
        connection = Connection(
            login.host,
            login.port,
            topic=login.topic,
            username=login.username,
            password=login.password,
            tls=login.tls,
        )
        super().__init__(
            connection, software=CONNECTOR_SOFTWARE, journal=journal, checkpoint=journal.checkpoint
        )
        self.journal = journal
        self.poll_now = asyncio.Event()
        self._spec = served.spec
        self._verdict: mqtt.UnitVerdict | None = None
        self._acknowledged: list[str] = []
        self._offline_announced = False

    def take_answers(self) -> tuple[mqtt.UnitVerdict | None, tuple[str, ...]]:
        """The verdict, and the ids of acknowledged alarms, that have come since the last call."""
        verdict, acknowledged = self._verdict, tuple(self._acknowledged)
        self._verdict, self._acknowledged = None, []
        self.poll_now.clear()
        if verdict and verdict.job_id and not self._job_with(verdict.unit_id, verdict.job_id):
            verdict = verdict.model_copy(update={"verdict": "not-yet"})  # it has been cancelled since
        return verdict, acknowledged

    def apply(self, outcome: Outcome) -> None:
        """Starts to store an outcome's state and events, in one commit."""
        if outcome.state.is_mode_known != self.journal.state.is_mode_known:
            self.connection.send_state()
        self.journal.state = outcome.state
        for event in outcome.events:
            self._report(event)
        if outcome.must_save:
            self.save()

    def on_dispatch(self, job: Job) -> None:
        if not (self._spec.source and self._spec.source.tags.handshake):
            raise Refuse("its source has no handshake, so its PLC cannot be told which unit to work")

    def on_verdict(self, verdict: mqtt.UnitVerdict) -> None:
        self._verdict = verdict
        self.poll_now.set()

    def on_ack_alarm(self, alarm_id: str) -> None:
        self._acknowledged.append(alarm_id)
        self.poll_now.set()

    def on_restored(self) -> None:
        self.journal.state = rules.with_incident(
            self.journal.state,
            "Its connector has started from an older copy of its data. No part is counted twice, but if the"
            " counter has been reset since that copy was made, some are missing. Check its counts.",
        )

    def publishable_state(self) -> mqtt.State | None:
        if self.journal.state.is_mode_known:
            self._offline_announced = False
            return super().publishable_state()
        # The gateway answers each offline state with a `report-state`, so a second one would start a loop.
        announced, self._offline_announced = self._offline_announced, True
        return None if announced else mqtt.Offline(boot_id=self.boot_id)

    def _report(self, event: events.Event) -> None:
        match event:
            case events.Counted(good, reject, measurements, former_lot):
                materials = [former_lot.model_dump()] if former_lot else None
                self.counted(good, reject or None, measurements=measurements, materials=materials)
            case events.ModeChanged(mode, reason):
                self.mode_changed(mode, reason)
            case events.LotChanged(material, lot):
                self.loaded(material, lot)
            case events.AlarmRaised(alarm_id, level, text, code):
                self.raise_alarm(alarm_id, level, text, code)
            case events.AlarmCleared(alarm_id):
                self.clear_alarm(alarm_id)
            case events.UnitPresented(unit_id, request_id):
                self.presented(unit_id, request_id)
            case events.UnitAdmitted(unit_id, job_id):
                self.arrived(self.jobs[job_id], unit_id)
                self.started(self.jobs[job_id], unit_id)
            case events.UnitFinished():
                self._report_result(event)
            case events.UnitLeft(unit_id, job_id) if job_id in self.jobs:
                self.released(self.jobs[job_id], unit_id)

    def _report_result(self, event: events.UnitFinished) -> None:
        unit_id, result, measurements, reason = event.unit_id, event.result, event.measurements, event.reason
        if not self._spec.takes_jobs:
            self.made(unit_id, result, measurements=measurements, reason=reason)
        elif not event.job_id and (job := self._job_with(unit_id)):
            self.arrived(job, unit_id)
            self.finished(job, unit_id, result, measurements=measurements, reason=reason)
            self.released(job, unit_id)
        else:
            self._emit(
                mqtt.Finished,
                job_id=event.job_id or _NO_JOB,
                unit_id=unit_id,
                result=result,
                measurements=measurements,
                reason=reason,
            )

    def _job_with(self, unit_id: str, job_id: str | None = None) -> Job | None:
        jobs = (job for job in self.jobs.values() if job_id in (None, job.id))
        return next((job for job in jobs if unit_id in job.awaited or unit_id in job.inside), None)
