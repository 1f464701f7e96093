"""A simulated press, and the registers of its PLC."""

import time
from dataclasses import asdict, dataclass

from floorline_sim.demo.brackets import plant
from floorline_sim.demo.faults import OUTAGE_SEC, DemoFault, UnsupportedFault, outage_message
from floorline_sim.demo.store import DemoStore

COUNTER_RANGE = 2**16
STROKES_BETWEEN_REJECTS = 83
STROKES_BETWEEN_FAULTS = 1700
#: A misfeed is a small stop. A die jam is long enough for the operator to be asked about it.
FAULT_SEC = {plant.MISFEED: 20, plant.DIE_JAM: 90}
COIL_CHANGE_SEC = 25


@dataclass
class PressMemory:
    """What survives a restart, as a PLC's retained memory does."""

    good: int
    reject: int = 0
    strokes: int = 0
    coils: int = 0
    strokes_left: int = 0  # in the coil


class Press:
    def __init__(self, spec: plant.PressSpec, store: DemoStore) -> None:
        self.spec, self._store = spec, store
        self.memory = PressMemory(**store.get(spec.machine_id, {"good": spec.first_count}))
        self.switched_on = False
        self._fault, self._fault_sec = 0, 0.0
        self._coil_change_sec = 0.0  # still needed
        self._rejects_due = 0
        self._unreachable_until = 0.0

    @property
    def is_running(self) -> bool:
        return self.switched_on and self.memory.strokes_left > 0 and not self._fault

    @property
    def is_reachable(self) -> bool:
        return time.monotonic() >= self._unreachable_until

    @property
    def is_ready_for_a_coil(self) -> bool:
        return self.memory.strokes_left == 0 and self._coil_change_sec <= 0 and self.is_reachable

    @property
    def registers(self) -> list[int]:
        """The holding registers from 0. The lowest bit of the first is also coil 0."""
        return [int(self.is_running), self.memory.good, self.memory.reject, self._fault]

    async def tick(self) -> None:
        """Lets the time of one stroke pass."""
        self._coil_change_sec -= plant.STROKE_SEC
        self._fault_sec -= plant.STROKE_SEC
        if self._fault_sec <= 0:
            self._fault = 0
        if self.is_running:
            self._stroke()
            self._save()

    def cut_off_coil(self) -> None:
        if self.memory.strokes_left:
            self.memory.strokes_left, self._coil_change_sec = 0, COIL_CHANGE_SEC
            self._save()

    def take_next_coil(self, *, usable: bool) -> None:
        """Threads the next coil, or passes over it."""
        self.memory.coils += 1
        if usable:
            self.memory.strokes_left = self.spec.strokes_in_a_coil
            if self.spec.is_zeroed_for_each_coil:
                self.memory.good = self.memory.reject = 0
        self._save()

    async def inject(self, fault: DemoFault) -> str:
        name = self.spec.machine_id
        match fault:
            case "jam":
                self._trip(plant.DIE_JAM)
                return f"{name} has a die jam for {FAULT_SEC[plant.DIE_JAM]} s."
            case "reject":
                self._rejects_due += 1
                return f"{name} will count its next part as a reject."
            case "outage":
                self._unreachable_until = time.monotonic() + OUTAGE_SEC
                return outage_message(name)
        raise UnsupportedFault(name)

    def _stroke(self) -> None:
        memory = self.memory
        memory.strokes += 1
        self._rejects_due += memory.strokes % STROKES_BETWEEN_REJECTS == 0
        if self._rejects_due:
            self._rejects_due -= 1
            memory.reject = (memory.reject + 1) % COUNTER_RANGE
        else:
            memory.good = (memory.good + 1) % COUNTER_RANGE
        memory.strokes_left -= 1
        if not memory.strokes_left:
            self._coil_change_sec = COIL_CHANGE_SEC
        # The offset keeps the presses from faulting together.
        nth, since = divmod(memory.strokes + 600 * self.spec.modbus_unit, STROKES_BETWEEN_FAULTS)
        if not since:
            self._trip(plant.DIE_JAM if (nth + self.spec.modbus_unit) % 2 else plant.MISFEED)

    def _trip(self, code: int) -> None:
        self._fault, self._fault_sec = code, FAULT_SEC[code]

    def _save(self) -> None:
        self._store.set(self.spec.machine_id, asdict(self.memory))
