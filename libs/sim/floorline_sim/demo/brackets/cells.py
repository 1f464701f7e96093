"""The bracket line's two machines that speak MQTT: the weld cell and the leak tester."""

from dataclasses import asdict, dataclass, field
from decimal import Decimal

from floorline.machine_rules import BoundedDict
from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject
from floorline_sim.demo.brackets import plant
from floorline_sim.demo.faults import DemoFault, FaultInjector, UnsupportedFault
from floorline_sim.demo.store import DemoStore
from floorline_sim.line import SimMachine

JAM_CYCLES = 6
#: One assembly in this many leaks until it has been reworked. The fourth is the first.
LEAK_EVERY = 30
CONTAINERS_REMEMBERED = 20


@dataclass
class WeldMemory:
    assemblies: int = 0
    brackets_left: int = 0
    used_containers: list[str] = field(default_factory=list)


class WeldCell:
    """Names each assembly, and reports its nut's lot. Its brackets are those that the operator has loaded."""

    def __init__(self, machine: SimMachine, store: DemoStore) -> None:
        self._machine, self._store = machine, store
        self.memory = WeldMemory(**store.get(plant.WELD_CELL, {}))
        self.switched_on = False
        self._network_faults = FaultInjector(machine)
        self._jam_cycles = self._rejects_due = 0
        self._mode: mqtt.Mode | None = None

    @property
    def has_brackets(self) -> bool:
        return self.memory.brackets_left >= plant.BRACKETS_IN_AN_ASSEMBLY

    def take_container(self, unit_id: str, brackets: int) -> None:
        """Notes a container as used, and takes this many brackets from it."""
        self.memory.used_containers = [*self.memory.used_containers, unit_id][-CONTAINERS_REMEMBERED:]
        self.memory.brackets_left = brackets
        self._save()

    def empty(self) -> None:
        self.memory.brackets_left = 0

    async def tick(self) -> None:
        """Ends one cycle, and begins the next."""
        if self._mode == "running" and self.has_brackets:
            self._finish_assembly()
        self._jam_cycles = max(self._jam_cycles - 1, 0)
        if not self._jam_cycles:
            self._enter("running" if self.switched_on and self.has_brackets else "idle")

    async def inject(self, fault: DemoFault) -> str:
        match fault:
            case "jam":
                self._jam_cycles = JAM_CYCLES
                self._enter("faulted", plant.WIRE_JAM)
                return f"{plant.WELD_CELL} has a wire jam for about {JAM_CYCLES * plant.WELD_SEC} s."
            case "reject":
                self._rejects_due += 1
                return f"{plant.WELD_CELL} will reject its next unit."
            case "outage":
                return await self._network_faults.inject(fault)
        raise UnsupportedFault(plant.WELD_CELL)

    def _finish_assembly(self) -> None:
        before, is_reject = self.memory.assemblies, self._rejects_due > 0
        self._rejects_due -= is_reject
        self.memory.assemblies += 1
        self.memory.brackets_left -= plant.BRACKETS_IN_AN_ASSEMBLY
        self._save()  # before the event, so that no serial is used twice after a crash
        self._machine.made(
            plant.serial(before),
            "reject" if is_reject else "ok",
            quantity=1,
            materials=[{"material": "nut", "lot": f"NUT-{1 + before // plant.NUTS_IN_A_LOT}"}],
            reason="Cold weld" if is_reject else None,
        )

    def _enter(self, mode: mqtt.Mode, reason: str | None = None) -> None:
        if mode != self._mode:
            self._mode = mode
            self._machine.mode_changed(mode, reason)

    def _save(self) -> None:
        self._store.set(plant.WELD_CELL, asdict(self.memory))


def make_leak_tester(machine: SimMachine) -> None:
    """It calls every unit good and only gives the number, so a reject comes from the line file's limits."""
    tested = BoundedDict[None]()

    def measure(unit_id: str) -> JsonObject:
        number = plant.assemblies_before(unit_id) or 0
        leaks = number % LEAK_EVERY == 3 and unit_id not in tested
        tested[unit_id] = None
        return {"leakRate": Decimal(79 if leaks else 12 + number * 7 % 19).scaleb(-1)}

    machine.measurements = measure
    machine.materials = lambda _: []
