"""The bracket line: two presses that count, a weld cell that names its assemblies, and a leak tester.

One press and the tester are a Modbus PLC behind the connector. The other two speak MQTT.
"""

import asyncio
import itertools
import random
import time
from collections import deque

from floorline.machine import Connection, Machine
from tests.chaos.brackets.evidence import PLC_PRESS, PRESSES, SCRAP_BIN, TESTER, WELDER, PressLog
from tests.chaos.evidence import Action, Work
from tests.chaos.lines import RECENT_WORKS, is_acked
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable
from tests.support.waiting import until

PLACE = {"siteId": "site-1", "lineId": "brackets"}
LINE = "/api/lines/site-1/brackets"
LADDER = {"supervisor": 3, "plant-manager": 6}  # by role: after how many seconds it is called
STROKE_SEC = 0.25
COUNTER_START = 65_400  # so that it wraps early in each run
HANDSHAKE = ("serial", "request", "answer", "requestAck", "result", "resultNumber", "resultAck")
VARIABLES = {name: Variable("uint16") for name in ("count", "leak", *HANDSHAKE)} | {
    "serial": Variable("string"),
    "coil": Variable("string"),
}
GO, HELD = 1, 3
MAX_LEAK = 20
MOST_WAITING = 8


def line_file(plc):
    def source(**tags):
        return {"source": plc.source(settings={"pollSec": 0.1}, **tags)}

    def booking(name, process):
        return {"machineId": name, "process": process, "workcenter": name, "bookProduction": True}

    plc_press, mqtt_press = (
        booking(name, "stamp") | {"containerSize": 20, "idealCycleSec": STROKE_SEC} for name in PRESSES
    )
    tester = {
        "machineId": TESTER,
        "process": "leak-test",
        "role": "test-cell",
        "cycleSec": 1,
        "queueDepth": 100,
        "recipes": {"LEAK": ["1"]},
        "allowedSoftware": ["connector"],
        "limits": {"leak": {"max": MAX_LEAK}},
        "rework": {"role": "rework-bench"},
    }
    handshake = {name: plc.tag(name) for name in HANDSHAKE}
    return PLACE | {
        "roles": {"operator": "line-operator", "exit": "packer", "receivers": ["rework-bench"]},
        "ladder": [{"after": f"{seconds}s", "role": role} for role, seconds in LADDER.items()],
        "machines": [
            plc_press | source(good=plc.tag("count"), lot=plc.tag("coil", material="steel")),
            mqtt_press | {"scrapContainer": SCRAP_BIN},
            booking(WELDER, "weld") | {"then": [TESTER, "packer"]},
            tester | source(handshake=handshake, measurements={"leak": plc.tag("leak")}),
        ],
    }


class BracketMachines:
    def __init__(self, evidence, seed, folder):
        self.held_parts = {}  # by hold: its units, which the weld cell goes on using
        self.at_tester = {}  # the assemblies that wait in front of it, in order, each with when it came
        self._evidence = evidence
        self._luck = random.Random(f"{seed}brackets")
        self._plc = ModbusPeer(folder, VARIABLES)
        self._mqtt = {}
        self._acked = deque(maxlen=RECENT_WORKS)
        self._containers = deque(maxlen=RECENT_WORKS)
        self._awaiting_ack = deque()  # the weld cell's work, with the `seq` that reported it
        evidence.presses = {name: PressLog(name) for name in PRESSES}

    async def open(self, admin, world):
        await world.enter_async_context(self._plc)
        await self._plc.set(count=COUNTER_START, coil=self._evidence.presses[PLC_PRESS].coil)
        for name in (*PRESSES, WELDER):
            await admin.outbox.put(f"/api/workcenters/{name}", {"siteId": "site-1"})
        await admin.gateway.put(LINE, line_file(self._plc))
        for name in (PRESSES[1], WELDER):
            login = await admin.gateway.post(f"{LINE}/machines/{name}/credentials", {})
            connection = Connection(
                "127.0.0.1",
                admin.site.mosquitto.port,
                **{key: login[key] for key in ("topic", "username", "password")},
            )
            self._mqtt[name] = await world.enter_async_context(Machine(connection, software="1"))
        for name in (*PRESSES, WELDER, TESTER):
            await admin.gateway.when(f"{LINE}/machines/{name}", online=True, timeout=120)

    def acked_works(self):
        return list(self._acked)

    def container_of(self, unit):
        return unit

    def route_again(self, key, unit, _luck):
        return PLACE | {"key": key, "stations": [TESTER, "packer"], "units": [{"unitId": unit}]}

    def log_container(self, press, unit, quantity):
        """The ERP has booked it, so Floorline knows what went into it."""
        work = self._evidence.presses[press].fill(unit, quantity)
        self._evidence.works.append(work)
        self._containers.append(unit)
        self._log_ack(work)

    def _log_ack(self, work):
        self._evidence.known_at[work.machine, work.unit] = time.time()
        self._acked.append(work)

    async def time_acks(self):
        while True:
            while self._awaiting_ack and is_acked(self._mqtt[WELDER], self._awaiting_ack[0][1]):
                self._log_ack(self._awaiting_ack.popleft()[0])
            await asyncio.sleep(0.05)

    async def run_plc_press(self, stop):
        """A coil stays until the PLC has been read. One that comes and goes unread can be in no recall."""
        log, read_before = self._evidence.presses[PLC_PRESS], await self._plc.requests()
        while not stop.is_set():
            await asyncio.sleep(STROKE_SEC)
            log.good += 1
            await self._plc.set(count=(COUNTER_START + log.good) % 2**16)
            if log.is_coil_used_up and (requests := await self._plc.requests()) > read_before + 100:
                read_before = requests
                await self._plc.set(coil=log.load_coil())

    async def run_mqtt_press(self, stop):
        log, press = self._evidence.presses[PRESSES[1]], self._mqtt[PRESSES[1]]
        press.loaded("steel", log.coil)
        while not stop.is_set():
            await asyncio.sleep(4 * STROKE_SEC)
            rejects = self._luck.choices([0, 1], [9, 1])[0]
            log.good, log.reject = log.good + 4 - rejects, log.reject + rejects
            press.counted(log.good, log.reject)
            if log.is_coil_used_up:
                await asyncio.sleep(STROKE_SEC)
                press.loaded("steel", log.load_coil())

    async def run_welder(self, stop):
        welder, numbers = self._mqtt[WELDER], itertools.count(1)
        while not stop.is_set():
            await asyncio.sleep(self._luck.uniform(1, 2))
            if not self._containers or len(self.at_tester) >= MOST_WAITING:
                continue
            number = next(numbers)
            held = [unit for units in self.held_parts.values() for unit in units if unit in self._containers]
            bins = held if held and self._luck.random() < 0.3 else list(self._containers)[-3:]
            lots = {"nut": f"NUT-{number // 8}", "bracket": self._luck.choice(bins)}
            work = Work(WELDER, f"A{number}", lots=tuple(lots.values()), at=time.time())
            welder.made(work.unit, materials=[{"material": name, "lot": lot} for name, lot in lots.items()])
            self._evidence.works.append(work)
            self._awaiting_ack.append((work, welder.connection.unacked[-1][0]))
            self.bring_to_tester(work.unit)

    def bring_to_tester(self, unit):
        self.at_tester[unit] = time.monotonic()

    async def run_tester(self, status_of):
        """The PLC's side of the handshake. A unit that is turned away queues again while its route runs."""
        for count in itertools.count():
            number = count % 1000 + 1
            await asyncio.sleep(0.2)
            await until(lambda: self.at_tester, timeout=float("inf"))
            (unit, came_at), began = next(iter(self.at_tester.items())), time.time()
            await self._plc.set(serial=unit, request=number)
            answer = (await self._acknowledged("requestAck", number))["answer"]
            if answer in (GO, HELD):
                outcome = "done" if answer == GO else "refused"
                self._evidence.actions.append(Action("let in", unit, began, time.time(), outcome))
            if answer == GO:
                await self._test(unit, number)
            leaves = answer == GO or await status_of(unit) in ("done", "scrapped", "manual")
            is_back_from_rework = self.at_tester.pop(unit) != came_at
            if is_back_from_rework or not leaves:
                self.bring_to_tester(unit)

    async def _test(self, unit, number):
        """Some leak too much although the PLC calls them good, which only the line's limit finds."""
        [(result, leak)] = self._luck.choices([(1, 5), (2, 5), (1, MAX_LEAK + 1)], [8, 1, 1])
        is_good = result == 1 and leak <= MAX_LEAK
        self._evidence.works.append(Work(TESTER, unit, "ok" if is_good else "reject", at=time.time()))
        await self._plc.set(leak=leak, result=result, resultNumber=number)
        await self._acknowledged("resultAck", number)

    async def _acknowledged(self, tag, number):
        async def values():
            return (read := await self._plc.values())[tag] == number and read

        return await until(values, timeout=float("inf"))
