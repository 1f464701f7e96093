import asyncio
import contextlib

import pytest

from floorline_sim.example import example_line
from floorline_sim.line import SimLine, work_loop
from tests.sim.bench import HOST, job, new_address, probing, tell


class Bench:
    """cut-01 feeding bond-01, with the test as their gateway."""

    def __init__(self, line, cut, bond):
        self.line, self.cut, self.bond = line, cut, bond

    async def dispatch(self, *unit_ids, carrier=None):
        for machine in self.line.machines.values():
            machine.pause()
        assert (
            await tell(self.cut, "dispatch", job("cut-1", *unit_ids, carrier=carrier))
        ).status == "accepted"
        await self.to_bond("bond-1", *unit_ids)
        for machine in self.line.machines.values():
            machine.resume()

    async def to_bond(self, job_id, *unit_ids):
        reply = await tell(self.bond, "dispatch", job(job_id, *unit_ids, process="bond", sender="cut-01"))
        assert reply.status == "accepted"

    async def wait_for_events(self, probe, name, count=1):
        def found():
            return [event for event in probe.events if event.event == name]

        assert await probe.until(lambda: len(found()) >= count), f"no {name} among {probe.events}"
        return found()

    async def arrivals_at_bond(self):
        await tell(self.bond, "report-state")  # whatever could move has moved by the time of its reply
        return [(event.job_id, event.unit_id) for event in self.line.history.events("arrived", "bond-01")]


@pytest.fixture
async def bench(bench_broker):
    addresses = {name: new_address(name) for name in ("cut-01", "bond-01")}
    credentials = {name: {"topic": address.topic} for name, address in addresses.items()}
    async with contextlib.AsyncExitStack() as stack:
        probes = [await stack.enter_async_context(probing(bench_broker, a)) for a in addresses.values()]
        line = SimLine(example_line(), HOST, bench_broker.port, credentials, resend_sec=600)
        await stack.enter_async_context(line)
        for probe in probes:
            assert await probe.until(lambda probe=probe: probe.online)
        yield Bench(line, *probes)


async def test_a_unit_arrives_only_after_the_machine_before_has_released_it(bench):
    bench.line["cut-01"].load("film", "LOT-7", units=["U2"])
    await bench.dispatch("U1", "U2")
    await bench.wait_for_events(bench.bond, "released", 2)

    story = [(e.job_id, e.event) for e in bench.line.history.events() if e.unit_id == "U1"]
    assert story == [
        (j, e) for j in ("cut-1", "bond-1") for e in ("arrived", "started", "finished", "released")
    ]
    finished = await bench.wait_for_events(bench.cut, "finished", 2)
    assert ["LOT-7" in [used.lot for used in event.materials] for event in finished] == [False, True]
    assert await bench.bond.until(lambda: (bench.bond.online.jobs, bench.bond.online.mode) == ([], "idle"))


@pytest.mark.parametrize(("machine", "direction"), [("cut", "out"), ("bond", "in")])
@pytest.mark.parametrize("stuck", [["U1", "U2"], ["U1"], ["U2"]])
async def test_jammed_units_miss_their_job_and_reach_a_new_one(bench, machine, direction, stuck):
    bench.line[f"{machine}-01"].jam(direction, stuck)
    await bench.dispatch("U1", "U2")
    [failure] = await bench.wait_for_events(getattr(bench, machine), "transfer-failed")
    assert (failure.job_id, failure.error_code, failure.direction) == (f"{machine}-1", "jam", direction)
    others = [("bond-1", unit) for unit in ("U1", "U2") if unit not in stuck]
    assert await bench.arrivals_at_bond() == others

    await tell(bench.bond, "cancel", {"jobId": "bond-1", "units": stuck})
    await bench.to_bond("bond-2", *stuck)
    await bench.wait_for_events(bench.bond, "released", 2)
    assert await bench.arrivals_at_bond() == others + [("bond-2", unit) for unit in stuck]
    assert not bench.line["cut-01"].jobs
    assert not bench.line["bond-01"].jobs


@pytest.mark.parametrize(("machine", "direction"), [("cut", "out"), ("bond", "in")])
async def test_a_jam_that_clears_ends_in_a_late_arrival(bench, machine, direction):
    bench.line[f"{machine}-01"].jam(direction, clears=True)
    await bench.dispatch("U1")
    await bench.wait_for_events(bench.bond, "released")
    names = [event.event for event in bench.line.history.events()]
    assert "arrived" in names[names.index("transfer-failed") :]


async def test_a_jam_on_the_way_out_waits_for_a_slow_gateway_to_tell_the_receiver(bench, monkeypatch):
    monkeypatch.setattr(work_loop, "RECEIVER_WAIT_SEC", 0)
    bench.line["cut-01"].jam("out")
    await tell(bench.cut, "dispatch", job("cut-1", "U1"))
    await bench.wait_for_events(bench.cut, "finished")
    await asyncio.sleep(0.05)
    await bench.to_bond("bond-1", "U1")
    await bench.wait_for_events(bench.cut, "transfer-failed")
    assert await bench.arrivals_at_bond() == []


async def test_one_at_a_time_it_releases_each_unit_before_the_next_arrives(bench):
    bench.line["cut-01"].work_one_at_a_time()
    bench.line["cut-01"].count(137, ["U2"])
    bench.line["cut-01"].omit_result("U3")
    await bench.dispatch("U1", "U2", "U3")
    await bench.wait_for_events(bench.cut, "released", 3)
    steps = [(u, e) for u in ("U1", "U2", "U3") for e in ("arrived", "started", "finished", "released")]
    steps.remove(("U3", "finished"))
    assert [(event.unit_id, event.event) for event in bench.cut.events] == steps
    assert [event.quantity for event in await bench.wait_for_events(bench.cut, "finished")] == [None, 137]


async def test_one_at_a_time_a_jam_comes_before_the_next_unit(bench):
    bench.line["cut-01"].work_one_at_a_time()
    bench.line["cut-01"].jam("out")
    await bench.dispatch("U1", "U2")
    await bench.wait_for_events(bench.cut, "released", 2)
    assert [event.event for event in bench.cut.events][2:6] == [
        "finished",
        "transfer-failed",
        "released",
        "arrived",
    ]
    await bench.wait_for_events(bench.bond, "released")
    assert await bench.arrivals_at_bond() == [("bond-1", "U2")]


async def test_a_reject_goes_no_further(bench):
    bench.line["cut-01"].reject("U1")
    await bench.dispatch("U1", "U2")
    assert [event.result for event in await bench.wait_for_events(bench.cut, "finished", 2)] == [
        "reject",
        "ok",
    ]
    await bench.wait_for_events(bench.bond, "released")
    assert await bench.arrivals_at_bond() == [("bond-1", "U2")]


async def test_a_unit_on_the_wrong_carrier_is_reported_and_set_aside(bench):
    bench.line["cut-01"].wrong_carrier("U1")
    await bench.dispatch("U1", "U2", carrier="C-7")
    assert [event.carrier_id for event in await bench.wait_for_events(bench.cut, "arrived", 2)] == [
        "C-STRAY",
        "C-7",
    ]
    await bench.wait_for_events(bench.bond, "released")
    assert await bench.arrivals_at_bond() == [("bond-1", "U2")]


async def test_it_refuses_on_demand_and_what_it_cannot_take(bench):
    cut = bench.line["cut-01"]
    cut.pause()
    cut.refuse("no blade")
    orders = [job("a", "U1"), job("b", "U1", process="weld"), *(job(f"c{n}", f"U{n}") for n in range(5))]
    reasons = [(await tell(bench.cut, "dispatch", order)).reason for order in orders]
    assert reasons == ["no blade", "RCP-WELD-A version 1 is not installed", *[None] * 4, "the queue is full"]
    assert cut.peak_jobs == 4


@pytest.mark.parametrize("held", [True, False])
async def test_it_withdraws_the_job_that_it_holds_or_the_next(bench, held):
    cut = bench.line["cut-01"]
    cut.pause() if held else cut.withdraw()
    await tell(bench.cut, "dispatch", job("cut-1", "U1"))
    if held:
        cut.withdraw()
    await bench.wait_for_events(bench.cut, "withdrawn")
    assert [event.event for event in bench.cut.events] == ["withdrawn"]
    assert not cut.jobs


async def test_a_reboot_forgets_its_jobs_and_the_history_shows_one_run_again(bench):
    cut = bench.line["cut-01"]
    cut.speed = 0.001
    await bench.dispatch("U1")
    await bench.wait_for_events(bench.cut, "started")
    first_boot = cut.boot_id
    await cut.reboot()
    assert await bench.cut.until(lambda: bench.cut.online and bench.cut.online.boot_id != first_boot)
    assert bench.cut.online.jobs == []
    assert await bench.arrivals_at_bond() == []
    assert bench.line.history.run_twice() == bench.line.history.dispatched_twice() == []

    await tell(bench.cut, "dispatch", job("cut-1", "U1"))
    assert (await bench.wait_for_events(bench.cut, "started", 2))[1].seq == 2
    assert bench.line.history.run_twice() == bench.line.history.dispatched_twice() == ["cut-1"]


@pytest.mark.parametrize(
    ("fault", "first", "after_reconnecting"),
    [
        (lambda network: network.duplicate_events(), [1, 1, 2], [1, 2]),
        (lambda network: network.delay_events(seconds=0.01), [2, 1], [1, 2]),
        (lambda network: network.drop_events(), [2], [1, 2]),
        (lambda network: network.drop_events(for_good=True), [2], [2]),
    ],
)
async def test_events_go_astray_on_demand(bench, fault, first, after_reconnecting):
    cut, events = bench.line["cut-01"], bench.cut.events
    fault(cut.connection)
    cut.raise_alarm("A1", "critical", "Guard open")
    cut.write("status", {}, status_key=3)
    await bench.cut.until(lambda: len(events) >= len(first))
    await cut.go_offline()
    assert await bench.cut.until(lambda: not bench.cut.online)
    cut.go_online()
    assert await bench.cut.until(lambda: bench.cut.online)
    assert [event.seq for event in events] == first + after_reconnecting


async def test_its_state_shows_wrong_software_and_a_wrong_clock(bench):
    bench.line["cut-01"].install("0.9")
    bench.line["cut-01"].skew_clock(3600)
    assert await bench.cut.until(lambda: bench.cut.online.software == "0.9")
    assert (await tell(bench.cut, "pause")).reason.startswith("expired")
