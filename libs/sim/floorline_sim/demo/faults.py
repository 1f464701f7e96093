"""The faults that a user or a schedule can give the demo's machines."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from floorline_sim.line import SimMachine

DemoFault = Literal["jam", "reject", "outage", "unreadable-lot", "unreadable-result"]

OUTAGE_SEC = 40

FAULT_EFFECTS: dict[DemoFault, str] = {
    "jam": "jam on its next job",
    "reject": "reject its next unit",
    "unreadable-lot": "send an unreadable lot for its next unit",
    "unreadable-result": "send an unreadable result for its next unit",
}


class UnsupportedFault(Exception):
    def __init__(self, machine_id: str) -> None:
        super().__init__(f"{machine_id} can have a jam, a reject or an outage.")


@dataclass(frozen=True)
class FaultControl:
    """Gives one machine a fault. `inject` returns the message to show, or raises `UnsupportedFault`."""

    line_id: str
    inject: Callable[[DemoFault], Awaitable[str]]


def outage_message(machine_id: str) -> str:
    return f"{machine_id} is off the network for {OUTAGE_SEC} s."


def arm_fault(machine: SimMachine, fault: DemoFault) -> None:
    if fault == "jam":
        machine.jam()
    elif fault == "reject":
        machine.reject()
    else:
        machine.garble("lot" if fault == "unreadable-lot" else "result")


class FaultInjector:
    """Injects the faults of a simulated machine that speaks MQTT."""

    def __init__(self, machine: SimMachine) -> None:
        self._machine = machine
        self._outage_end: asyncio.TimerHandle | None = None

    async def inject(self, fault: DemoFault) -> str:
        machine = self._machine
        if fault != "outage":
            arm_fault(machine, fault)
            return f"{machine.spec.machine_id} will {FAULT_EFFECTS[fault]}."
        await machine.go_offline()
        if self._outage_end:
            self._outage_end.cancel()
        self._outage_end = asyncio.get_running_loop().call_later(OUTAGE_SEC, machine.go_online)
        return outage_message(machine.spec.machine_id)
