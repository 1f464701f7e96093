"""A seeded load on two replicas of each service, while everything is killed, frozen and restarted.

python -m tests.chaos.run [--seed N] [--faults N]
"""

import argparse
import asyncio
import logging
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from floorline_cli.stack.programs import POSTGRES
from floorline_contracts import mqtt
from floorline_contracts.bus import SERVICES
from floorline_sim.line.history import EmittedEvent
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.chaos import faults
from tests.chaos.checker import Action, Evidence, judge
from tests.chaos.held import actions_on_held_units, held_units
from tests.chaos.lines import Lines
from tests.chaos.load import Load
from tests.support.servers import running_servers
from tests.support.site import Site
from tests.support.waiting import until


def log_move(evidence, booking):
    if booking.source == "containerMove":
        unit, at = evidence.units_by_container[booking.inputs["Serial_No"]], time.time()
        evidence.actions.append(Action("moved in Plex", unit, at, at))


async def gather_writes(evidence, admin):
    pending = await admin.rows.items("/api/escalations", status="pending")
    asked = {row["metadata"].get("writeId") for row in pending}
    evidence.write_states, evidence.production_states = {}, {}
    evidence.serials_asked_about, evidence.production_asked_about = set(), set()
    for write in await admin.outbox.items("/api/writes"):
        if write["kind"] == "scrap":
            name = write["request"]["container"]
            states, asked_about = evidence.write_states, evidence.serials_asked_about
        else:
            name = write["unitId"]
            states, asked_about = evidence.production_states, evidence.production_asked_about
        states.setdefault(name, []).append(write["state"])
        if write["id"] in asked:
            asked_about.add(name)


async def gather_decisions(evidence, admin):
    """Only a stored answer counts: a hold may cancel a row just before the operator answers it."""
    answered = await admin.rows.items("/api/escalations", type="handoff-error", status="resolved")
    evidence.vouched_for = {
        (row["metadata"]["stoppedAt"], unit)
        for row in answered
        if row["resolution"].get("decision") == "accept"
        for unit in row["resolution"]["units"]
    }
    alarms = await admin.rows.items("/api/escalations", type="line-alarm", status="pending")
    evidence.decided_too_late = {
        unit["unitId"]
        for row in alarms
        if row["subtype"] == "late-decision"
        for unit in row["metadata"]["units"]
    }


async def gather_recalls(evidence, admin):
    for lot in {lot for work in evidence.works for lot in work.lots}:
        answer = await admin.rows.send("GET", f"/api/trace/lots/{lot}")
        report = answer.json()
        evidence.final_recalls[lot] = (
            {unit["unitId"] for unit in report["units"]} if answer.is_success else report["detail"]
        )


async def gather_evidence(evidence, admin, plex, receiver, sims):
    await gather_writes(evidence, admin)
    await gather_decisions(evidence, admin)
    await gather_recalls(evidence, admin)
    ended = await admin.gateway.items("/api/routes", status="finished")
    evidence.unit_statuses = {unit["unitId"]: unit["status"] for route in ended for unit in route["units"]}
    evidence.open_holds = len(await admin.rows.items("/api/holds", status="open"))
    evidence.parked_events = sum(
        [len(await admin.api(name).items("/api/parked-events")) for name in SERVICES]
    )

    evidence.ledger = [(booking["Serial_No"], booking["Scrap_Reason"]) for booking in plex.bookings("scrap")]
    evidence.scrap_quantities = {b["Serial_No"]: b["Scrap_Quantity"] for b in plex.bookings("scrap")}
    evidence.production = [
        (
            (booking.inputs["Workcenter_Key"], booking.inputs["Quantity"]),
            booking.outputs["Recorded_Serial_No"],
        )
        for booking in plex.ledger
        if booking.source == "production"
    ]
    evidence.delivered_events = [delivery.json()["id"] for delivery in receiver.at("/logins")]
    evidence.announced_serials = [
        sent.json()["data"]["request"].get("container") for sent in receiver.at("/writes")
    ]
    histories = [sim.history for sim in sims.values()]
    evidence.jobs_accepted_twice = [job_id for history in histories for job_id in history.dispatched_twice()]
    evidence.starts = [
        (emitted.machine_id, emitted.event.unit_id)
        for history in histories
        for emitted in history.entries
        if isinstance(emitted, EmittedEvent) and isinstance(emitted.event, mqtt.Started)
    ]


async def run(site, *, seed, count, spacing_sec, longest_freeze_sec, pace=1, **settings):
    """Gives the evidence, and the faults that were dealt. `pace` scales the load."""
    await site.start(*SERVICES, replicas=2, **settings)
    admin, evidence = await site.company(), Evidence()
    lines = Lines(evidence, seed)
    load, saboteur = Load(admin, lines, evidence, seed, pace), faults.Saboteur(site, seed, longest_freeze_sec)
    async with AsyncExitStack() as world:
        plex, receiver = (
            await world.enter_async_context(PlexStandIn(on_booking=partial(log_move, evidence))),
            await world.enter_async_context(Receiver()),
        )
        plex.latency_sec = 0.05  # so that kills often find a call under way
        await load.set_up(plex, receiver)
        await lines.open(admin, world)

        async def all_is_well():
            await gather_evidence(evidence, admin, plex, receiver, lines.sims)
            await asyncio.sleep(1)
            return not judge(evidence)

        async with asyncio.TaskGroup() as plant:
            people, acks = plant.create_task(load.answer_rows()), plant.create_task(lines.time_acks())
            submitters = [plant.create_task(submitter) for submitter in load.submitters()]
            await saboteur.run(faults.plan(seed, count), spacing_sec)
            evidence.crashes = saboteur.crashes
            load.winding_down.set()
            await asyncio.wait_for(asyncio.gather(*submitters), 60)
            with suppress(AssertionError):  # the checker says what is still wrong
                await until(all_is_well, timeout=120)
            people.cancel()
            acks.cancel()
    return evidence, saboteur.done


def refusals(evidence):
    """By kind: the attempts on held units that were refused with the hold's reason."""
    return Counter(action.kind for action in actions_on_held_units(evidence) if action.outcome == "refused")


def summary(evidence, dealt):
    def tally(counts):
        return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))

    events = sum(map(len, evidence.accepted_events.values()))
    units = Counter(evidence.unit_statuses.values())
    states = Counter(state for states in evidence.write_states.values() for state in states)
    held, refused = held_units(evidence), refusals(evidence)
    decisions = Counter(each.release.decision for each in held)
    done = Counter(action.kind for action in evidence.actions if action.outcome == "done")
    return "\n".join(
        [
            f"Faults  {dealt.total()}: {tally(dealt)}",
            f"Writes  {states.total()}: {tally(states)}; {len(evidence.ledger)} bookings in Plex",
            f"Events  {events}, in {len(evidence.delivered_events)} deliveries",
            f"Routes  {len(evidence.accepted_routes)}; units: {tally(units)}",
            f"Work    {len(evidence.works)} steps, {sum(not w.readable for w in evidence.works)} with no "
            f"readable result; {len(evidence.production)} booked as production",
            f"Recalls {len(evidence.recalls)} whole meanwhile, {len(evidence.final_recalls)} at the end",
            f"Holds   {len(evidence.holds)}, {sum(hold.of_unit for hold in evidence.holds)} on a unit; "
            f"they bound {len({each.unit for each in held})} units: "
            f"{len({each.unit for each in held if each.is_assembly})} as assemblies, "
            f"{len({each.unit for each in held if each.made_after_hold})} made after the hold",
            f"Release {decisions.total()} of a unit from a hold: {tally(decisions)}",
            f"Held    {len(actions_on_held_units(evidence))} attempts, {refused.total()} refused with the "
            f"hold's reason: {tally(refused)}",
            f"Handled {tally(done)}",
        ]
    )


async def keep_database(site, path):
    pg_dump = POSTGRES.path().with_name("pg_dump")
    dump = await asyncio.create_subprocess_exec(pg_dump, "--file", path, site.database_url)
    await dump.wait()
    print(f"The database is in {path}")


async def main(seed, count):
    began = time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="floorline-chaos-"))
    logging.basicConfig(filename=folder / "machines.log")
    print(f"Seed {seed}, {count} faults, default settings. Logs are in {folder}", flush=True)
    async with running_servers(folder) as servers, Site(servers, folder) as site:
        evidence, dealt = await run(site, seed=seed, count=count, spacing_sec=2.5, longest_freeze_sec=30)
        if broken := judge(evidence):
            await keep_database(site, folder / "database.sql")
    print(summary(evidence, dealt), *broken, sep="\n")
    print(f"{len(broken)} promises broken in {time.monotonic() - began:.0f} s")
    return bool(broken)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=120, help=f"at least {len(faults.EVERY_KIND)}")
    arguments = parser.parse_args()
    sys.exit(asyncio.run(main(arguments.seed, arguments.faults)))
