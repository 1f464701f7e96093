import asyncio
import dataclasses
import runpy
from datetime import timedelta
from pathlib import Path

import pytest

from floorline import machine_connection
from floorline.machine import Connection, Machine, Refuse
from floorline_contracts import mqtt
from floorline_contracts.base import now
from floorline_sim.check import commands, delivery, jobs, reports
from floorline_sim.check.jobs import TrialJob
from floorline_sim.check.probe import NotSupported, ProtocolViolation
from floorline_sim.check.run import CannotCheck, check_machine
from tests.sim.bench import HOST, TIMEOUT_SEC, new_address, probing
from tests.sim.cable import Cable

TRIAL = TrialJob(process="cut", recipe=mqtt.Recipe(id="RCP-CUT-A", version="1"), within_sec=TIMEOUT_SEC)


class Good(Machine):
    connection_type = Connection

    def on_dispatch(self, job):
        asyncio.get_running_loop().call_soon(self.work, job)

    def on_changeover(self, recipe):
        pass

    def work(self, job):
        for unit_id in list(job.awaited):
            for step in self.arrived, self.started, self.finished, self.released:
                step(job, unit_id)


class IgnoresExpiry(Good):
    def answer(self, command):
        return super().answer(command.model_copy(update={"expires_at": now() + timedelta(1)}))


class IgnoresBootAndTerm(Good):
    def answer(self, command):
        return super().answer(command.model_copy(update={"boot_id": self.boot_id, "term": 1}))


class Forgetful(Good):
    def answer(self, command):
        for memory in self._replies, self._cancelled, self._ended:
            memory.clear()
        return super().answer(command)


class Slow(Good):
    def now(self):
        return now() - timedelta(minutes=10)


class SkipsStarted(Good):
    def started(self, job, unit_id):
        self._seq += 1


class Sloppy(Good):
    class connection_type(Connection):  # noqa: N801
        async def _publish(self, client, channel, payload):
            payload = payload.replace(b'"result":"ok"', b'"result":"good"')
            await client.publish(self.address.channel(channel), payload, retain=channel == "state")


class DeafToAcks(Good):
    class connection_type(Connection):  # noqa: N801
        def _receive(self, machine, channel, payload):
            if channel != "ack":
                super()._receive(machine, channel, payload)

        def _restart_resend_timer(self, seconds):
            super()._restart_resend_timer(self._first_resend_sec)


async def findings(broker, kind):
    address = new_address()
    async with (
        probing(broker, address) as probe,
        Cable(broker) as cable,
        kind(kind.connection_type(HOST, cable.port, topic=address.topic, resend_sec=0.1), software="1.4.0"),
    ):
        checking = check_machine(probe, connect_sec=TIMEOUT_SEC, job=TRIAL, unplug=cable.pull, announce=print)
        return [finding async for finding in checking]


@pytest.fixture
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(machine_connection, "STATE_INTERVAL_SEC", 0.2)


@pytest.mark.usefixtures("quick_heartbeat")
async def test_it_passes_a_good_machine_and_names_what_each_wrong_one_gets_wrong(bench_broker):
    job_rule = "Runs a job once, and reports each step"
    expected = {
        Good: [],
        IgnoresExpiry: ["Refuses an expired command"],
        IgnoresBootAndTerm: ["Refuses a command for another boot", "Refuses a lower term"],
        Forgetful: ["Gives a repeated cmdId the same reply", "Remembers a cancel", job_rule],
        Slow: ["Has the right time", "Refuses an expired command"],
        SkipsStarted: [job_rule, "Numbers its events"],
        DeafToAcks: ["Resends events until they are acked"],
        Sloppy: [job_rule, "Numbers its events", "Sends only valid messages", "Publishes at QoS 1"],
    }
    reports = await asyncio.gather(*(findings(bench_broker, kind) for kind in expected))
    assert [len(report) for report in reports] == [23] * len(expected)
    wrong = [[finding.rule for finding in report if finding.verdict != "ok"] for report in reports]
    assert dict(zip(expected, wrong, strict=True)) == expected


@pytest.mark.usefixtures("quick_heartbeat")
async def test_the_manuals_example_passes(bench_broker):
    example = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/leak_tester.py"))
    address = new_address()
    async with probing(bench_broker, address) as probe, asyncio.TaskGroup() as tasks:
        connection = Connection(HOST, bench_broker.port, topic=address.topic, resend_sec=0.1)
        tester = tasks.create_task(example["run"](connection))
        checking = check_machine(probe, connect_sec=TIMEOUT_SEC, job=TRIAL, unplug=None, announce=print)
        not_ok = {f.rule: f.verdict async for f in checking if f.verdict != "ok"}
        assert not_ok == {"Changes over": "skipped", "Leaves a last will": "skipped"}
        tester.cancel()


class Reporter(Machine):
    """Takes no jobs, and so knows no `cancel`."""

    totals, serials, lot, request = (3, 5, 5), ("A-1", "A-2"), "C-12", "r1"

    def _cancel(self, cancel):
        raise Refuse("unknown op")

    def work(self):
        self.loaded("steel", self.lot)
        self.mode_changed("running")
        self.presented("A-1", self.request)
        for total in self.totals:
            self.counted(total, 1)
        for serial in self.serials:
            self.made(serial)


class Muddled(Reporter):
    totals, serials, lot = (65535, 2), ("A-1", "A-1"), "0000"

    def on_verdict(self, verdict):
        raise Refuse("unknown op")

    def work(self):
        super().work()
        self.set_mode("idle")


class Seldom(Reporter):
    """Reports its parts once a minute, by a clock that is ahead."""

    totals, ahead = (0,), timedelta()

    def now(self):
        return now() + self.ahead

    def work(self):
        super().work()
        self.counted(0)
        self.ahead = timedelta(minutes=1)
        self.counted(40)
        self.ahead = timedelta()


class ReporterOfAnyBoot(Reporter):
    def answer(self, command):
        return super().answer(command.model_copy(update={"boot_id": self.boot_id, "term": 1}))


async def report_findings(broker, kind):
    address, found = new_address(), {}
    connection = Connection(HOST, broker.port, topic=address.topic, resend_sec=0.1)
    async with probing(broker, address) as probe, kind(connection, software="1.0") as machine:

        def announce(text):
            if text.startswith("Run the machine"):
                machine.work()

        async for finding in check_machine(
            probe,
            connect_sec=TIMEOUT_SEC,
            job=None,
            unplug=None,
            announce=announce,
            reports_within_sec=TIMEOUT_SEC,
        ):
            found[finding.rule] = finding
            if finding.rule == "Names its lots" and kind is Muddled:
                probe.timeout_sec = 0.1  # the next check waits for a state that never comes
            else:
                probe.timeout_sec = TIMEOUT_SEC
    return found


@pytest.mark.usefixtures("quick_heartbeat")
async def test_it_checks_a_machine_that_only_reports(bench_broker):
    expected = {
        Reporter: [],
        Muddled: [
            "Counts in running totals",
            "Names each unit once",
            "Names its lots",
            "Keeps its state in step with its mode events",
            "Takes a verdict",
        ],
        Seldom: ["Counts often enough", "Dates its events"],
        ReporterOfAnyBoot: ["Refuses a command for another boot", "Refuses a lower term"],
    }
    found = await asyncio.gather(*(report_findings(bench_broker, kind) for kind in expected))
    wrong = [[rule for rule, finding in each.items() if finding.verdict == "wrong"] for each in found]
    assert dict(zip(expected, wrong, strict=True)) == expected
    assert [rule for rule, finding in found[0].items() if finding.verdict != "ok"] == ["Leaves a last will"]
    assert "5 good and 1 rejected" in found[0]["Counts in running totals"].detail
    assert "from 65535 to 2" in found[1]["Counts in running totals"].detail


async def test_it_notices_no_parts_and_increments_in_place_of_totals(bench_broker):
    address = new_address()
    connection = Connection(HOST, bench_broker.port, topic=address.topic)
    async with probing(bench_broker, address) as probe, Machine(connection, software="1.0") as machine:
        await probe.until(lambda: probe.online)
        with pytest.raises(ProtocolViolation, match="Neither two counted"):
            await reports.reports_parts(probe, 0.1)
        machine.counted(1)
        machine.counted(1)
        await probe.until(lambda: len(probe.events) > 1)
        with pytest.raises(ProtocolViolation, match="not the parts since the last event"):
            await reports.reports_parts(probe, 0.1)


async def test_it_notices_what_never_comes(bench_broker):
    address = new_address()
    async with probing(bench_broker, address) as probe:
        probe.timeout_sec = 0.1
        checking = check_machine(probe, connect_sec=0.1, job=None, unplug=None, announce=print)
        assert [dataclasses.astuple(finding)[1:] async for finding in checking] == [
            ("wrong", "No online state came in 0.1 s.")
        ]
        with pytest.raises(ProtocolViolation, match="retain flag"):
            await commands.retains_state(probe)
        with pytest.raises(ProtocolViolation, match="No reply"):
            await commands.reports_state(probe)
        with pytest.raises(ProtocolViolation, match="ack-alarm"):
            await commands.answers_ack_alarm(probe)
        with pytest.raises(NotSupported, match="None came again"):
            await delivery.resends_until_acked(probe, TIMEOUT_SEC, first_sec=0.1)

        probe.timeout_sec = TIMEOUT_SEC
        async with Good(Connection(HOST, bench_broker.port, topic=address.topic), software="1.4.0"):
            await probe.until(lambda: probe.online)
            with pytest.raises(ProtocolViolation, match="No state came"):
                await commands.sends_state_unasked(probe, within_sec=0.1)
            with pytest.raises(ProtocolViolation, match="No will came"):
                await commands.leaves_a_will(probe, within_sec=0.1)


async def test_it_notices_a_changeover_that_never_ends_and_an_event_let_go_too_soon(bench_broker):
    class Hasty(Connection):
        def _receive(self, machine, channel, payload):
            self.unacked.clear() if channel == "ack" else super()._receive(machine, channel, payload)

    address, brief = new_address(), TRIAL.model_copy(update={"within_sec": 0.1})
    connection = Hasty(HOST, bench_broker.port, topic=address.topic, resend_sec=0.1)
    async with probing(bench_broker, address) as probe, Good(connection, software="1.4.0") as machine:
        machine.set_mode("changeover")
        machine.clear_alarm("A1")
        await probe.until(lambda: probe.online)
        with pytest.raises(ProtocolViolation, match="still has the mode changeover"):
            await jobs.changes_over(probe, brief)
        with pytest.raises(ProtocolViolation, match="stopped resending event 1"):
            await delivery.resends_until_acked(probe, brief.within_sec)


async def test_it_keeps_its_hands_off_a_machine_that_a_gateway_commands(bench_broker):
    address = new_address()
    async with (
        probing(bench_broker, address) as probe,
        probing(bench_broker, address) as gateway,
        Good(Connection(HOST, bench_broker.port, topic=address.topic), software="1.4.0"),
    ):
        await gateway.until(lambda: gateway.online)
        await gateway.ask(gateway.command("report-state"))
        await probe.until(lambda: probe.replies)
        with pytest.raises(CannotCheck):
            [_ async for _ in check_machine(probe, connect_sec=1, job=TRIAL, unplug=None, announce=print)]
        assert not probe.sent
