"""The simulated lines of a run: their machines' habits, and a log of the work that those really did."""

import asyncio
import itertools
import random
import time
from collections import deque
from decimal import Decimal
from functools import partial

from floorline_contracts import mqtt
from floorline_sim.line import MachineHistory, SimLine
from floorline_sim.line.history import EmittedEvent, ReceivedCommand
from tests.chaos.evidence import Action, Work, serial_of
from tests.support.plant import add_workcenter, apply_line, line_with_workcenters, route

MACHINE_SPEED = 20
#: By line: the machine that counts and books production, and its workcenter's key in Plex.
BOOKING_MACHINES = {"line-1": ("cut-01", 11), "line-2": ("bond-01", 22)}
#: By line: the machines that work units one at a time, and those that send PLC text.
ONE_AT_A_TIME = {"line-1": ["bond-01"], "line-2": ["cut-01", "inspect-01"]}
PLC_TEXT = {"line-1": ["cut-01", "inspect-01"], "line-2": ["bond-01"]}
LINES = list(BOOKING_MACHINES)
#: On each line, the machine that builds a unit of the other line into some of its own.
ASSEMBLER = "bond-01"
#: People look no further back, so that the load costs as much after an hour as at the start.
RECENT_WORKS = 300


def number_of(unit_id):
    return int(unit_id.removeprefix("U"))


def planned(unit_id):
    return number_of(unit_id) + 1


def counted(unit_id):
    """Different for each unit, since Plex's ledger has nothing else that says whose production it is."""
    return number_of(unit_id) + Decimal("0.3")


def bought_lots(machine_id, unit_id):
    number = number_of(unit_id)
    return {
        "cut-01": {"steel": str(4700 + number // 10)},
        "bond-01": {"adhesive": f"ADH-{number // 25}", "film": f"00{number // 7 + 1}"},
    }.get(machine_id, {})


def is_acked(machine, seq):
    return not machine.connection.unacked or seq < machine.connection.unacked[0][0]


class Lines:
    def __init__(self, evidence, seed):
        self.sims = {}
        self.held_parts = {}  # by hold: its units, which assemblers go on using
        self._seed = seed
        self._parts = {}  # by assembly: the unit that went into it, or None
        self._cut = {line_id: deque(maxlen=RECENT_WORKS) for line_id in LINES}
        self._awaiting_ack = []  # as in `_recent`
        self._evidence = evidence
        self._numbers = itertools.count(1)
        self._recent = deque(maxlen=RECENT_WORKS)  # each work, its machine, and the `seq` that reported it
        self._job_units = {}
        self.jammed_at = {}  # by unit: when its first jam was reported
        self._reported = set()

    async def open(self, admin, world):
        for line_id, (booking_machine, plex_key) in BOOKING_MACHINES.items():
            line = line_with_workcenters(line_id)
            [spec] = [machine for machine in line["machines"] if machine["machineId"] == booking_machine]
            spec["bookProduction"] = True
            credentials = await apply_line(admin, line)
            await add_workcenter(admin, spec["workcenter"], plex_key)
            history = MachineHistory(on_entry=partial(self._log, line_id))
            sim = self.sims[line_id] = SimLine(
                line,
                "127.0.0.1",
                admin.site.mosquitto.port,
                credentials,
                speed=MACHINE_SPEED,
                history=history,
            )
            sim[booking_machine].quantity = lambda unit: counted(unit.unit_id)
            for name, machine in sim.machines.items():
                machine.materials = partial(self.materials, line_id, name)
                self._evidence.jobs_accepted_at[name] = {}
            await world.enter_async_context(sim)

    def take_up_habits(self):
        """Those that the release cannot cope with."""
        for line_id, sim in self.sims.items():
            for name in ONE_AT_A_TIME[line_id]:
                sim[name].work_one_at_a_time()
            for name in PLC_TEXT[line_id]:
                sim[name].send_plc_text()

    def materials(self, line_id, machine_id, unit_id):
        lots = bought_lots(machine_id, unit_id)
        if machine_id == ASSEMBLER:
            if unit_id not in self._parts:
                self._parts[unit_id] = self._choose_part(line_id, unit_id)
            lots["insert"] = self._parts[unit_id]
        return [{"material": material, "lot": lot} for material, lot in lots.items() if lot]

    def _choose_part(self, line_id, unit_id):
        """Only an older unit, so that nothing is made from itself."""
        luck = random.Random(f"{self._seed}{unit_id}")
        [others] = [units for other, units in self._cut.items() if other != line_id]
        older = [unit for unit in others if number_of(unit) < number_of(unit_id)]
        held = [unit for units in self.held_parts.values() for unit in units if unit in older]
        parts = held or older[-5:]
        return luck.choice(parts) if parts and luck.random() < 0.5 else None

    def new_units(self, count):
        return [f"U{number}" for number in itertools.islice(self._numbers, count)]

    def are_at_rest(self, line_id, unit_ids):
        """Whether no machine has or awaits these units, and the gateway has heard all that the line did."""
        sim = self.sims[line_id]
        return not sim.has_any(unit_ids) and not any(m.connection.unacked for m in sim.machines.values())

    def acked_works(self):
        return [work for work, machine, seq in self._recent if is_acked(machine, seq)]

    def container_of(self, unit):
        return serial_of(unit)

    def route_again(self, key, unit, luck):
        return route(key, unit, line_id=luck.choice(LINES))

    async def time_acks(self):
        while True:
            for work, machine, seq in list(self._awaiting_ack):
                if is_acked(machine, seq):
                    self._evidence.known_at[work.machine, work.unit] = time.time()
                    self._awaiting_ack.remove((work, machine, seq))
            await asyncio.sleep(0.05)

    def _log(self, line_id, entry):
        match entry:
            case ReceivedCommand(repeat=False, command=mqtt.Command(op="dispatch") as command):
                self._log_job(entry, [unit["unitId"] for unit in command.args["units"]])
            case EmittedEvent(event=mqtt.TransferFailed() as event):
                for unit in self._job_units[event.job_id]:
                    self.jammed_at.setdefault(unit, time.time())
            case EmittedEvent(event=mqtt.Finished() | mqtt.Released()):
                self._log_work(line_id, entry)

    def _log_job(self, entry, units):
        at, self._job_units[entry.command.args["jobId"]] = time.time(), units
        for unit in units:
            self._evidence.actions.append(Action("dispatched", unit, at, at))
            if entry.reply.status == "accepted":
                self._evidence.jobs_accepted_at[entry.machine_id].setdefault(unit, []).append(at)

    def _log_work(self, line_id, entry):
        event, name = entry.event, entry.machine_id
        if (event.job_id, event.unit_id) in self._reported:
            return
        self._reported.add((event.job_id, event.unit_id))
        booking_machine, plex_key = BOOKING_MACHINES[line_id]
        finished = isinstance(event, mqtt.Finished)
        work = Work(
            name,
            event.unit_id,
            event.result if finished else "ok",
            lots=tuple(used["lot"] for used in self.materials(line_id, name, event.unit_id)),
            readable=finished and entry.garbled in (None, "lot"),
            production=(plex_key, counted(event.unit_id)) if name == booking_machine else None,
            lots_readable=finished and entry.garbled != "lot",
            at=time.time(),
        )
        self._evidence.works.append(work)
        self._recent.append((work, self.sims[line_id][name], event.seq))
        if work.lots_readable:
            self._awaiting_ack.append(self._recent[-1])
        if name == "cut-01":
            self._cut[line_id].append(work.unit)
