"""The demo's simulated people: a planner who releases orders and faults, a packer and an operator."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from floorline import Client, FloorlineError
from floorline_contracts.base import JsonObject
from floorline_sim.demo import plant
from floorline_sim.demo.store import DemoStore
from floorline_sim.line import SimLine
from floorline_sim.provisioning import get_or_none

log = logging.getLogger("floorline.demo")

DemoFault = Literal["jam", "reject", "outage", "unreadable-lot", "unreadable-result"]

ORDER_EVERY_SEC = 12
#: After this long with nobody using the demo, orders slow down: escalations and traces are never pruned.
ATTENDED_FOR_SEC = 3600
UNATTENDED_ORDER_EVERY_SEC = 300
#: No scheduled fault is injected while this many decisions are open.
MAX_OPEN_DECISIONS = 3
#: No order is released while this many escalations are pending on the line.
MAX_PENDING_ESCALATIONS = 20
OUTAGE_SEC = 40
#: The error code of a job that a machine lost in a reboot.
LOST_JOB_CODE = "withdrawn"

ORDERS_IN_SCHEDULE = 40
FAULT_SCHEDULE: dict[int, tuple[str, DemoFault]] = {
    0: ("cut-01", "jam"),
    10: ("inspect-01", "reject"),
    15: ("bond-01", "unreadable-lot"),
    20: ("bond-01", "jam"),
    30: ("inspect-01", "unreadable-result"),
}
FAULT_EFFECTS: dict[DemoFault, str] = {
    "jam": "jam on its next job",
    "reject": "reject its next unit",
    "unreadable-lot": "send an unreadable lot for its next unit",
    "unreadable-result": "send an unreadable result for its next unit",
}


def scheduled_fault(nth_order: int) -> tuple[str, DemoFault] | None:
    """The machine and fault scheduled for an order, if any. Orders count from 0 at each start."""
    return FAULT_SCHEDULE.get(nth_order % ORDERS_IN_SCHEDULE)


async def repeat_every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await work()
        except FloorlineError as error:
            log.warning("%s", error)
        await asyncio.sleep(seconds)


async def pending_escalations(client: Client, **filters: object) -> list[JsonObject]:
    params = {"status": "pending", "siteId": plant.LINE.site_id, "lineId": plant.LINE.line_id, **filters}
    escalations: list[JsonObject] = (
        await client.request("escalations-api", "GET", "/api/escalations", params=params)
    )["items"]
    return escalations


class Planner:
    """Releases orders to the line, and injects the scheduled faults and those that a user requests."""

    def __init__(self, admin: Client, line: SimLine, store: DemoStore, plex_url: str) -> None:
        self._admin, self.line, self._store, self._plex_url = admin, line, store, plex_url
        self._nth_order = itertools.count()
        self._decisions: set[str] = set()
        self._attended_at = self._released_at = time.monotonic()
        self._outages: dict[str, asyncio.TimerHandle] = {}

    async def release_order(self) -> None:
        escalations = await pending_escalations(self._admin, limit=MAX_PENDING_ESCALATIONS)
        decisions = {
            escalation["id"]
            for escalation in escalations
            if escalation["type"] == "handoff-error" and escalation["subtype"] != LOST_JOB_CODE
        }
        if self._decisions - decisions:
            self._attended_at = time.monotonic()
        self._decisions = decisions
        if (
            len(escalations) >= MAX_PENDING_ESCALATIONS
            or self._is_throttled()
            or not await self._plex_is_the_stand_in()
        ):
            return

        scheduled = scheduled_fault(next(self._nth_order))
        armed = sum(len(machine.faults.armed) for machine in self.line.machines.values())
        if scheduled and len(decisions) + armed < MAX_OPEN_DECISIONS:
            self._arm_fault(*scheduled)
        number = self._store.get("orders", 0) + 1
        await self._admin.request("line-gateway", "POST", "/api/routes", plant.order(number))
        self._store.set("orders", number)
        self._released_at = time.monotonic()

    async def inject_fault(self, machine_id: str, fault: DemoFault) -> str:
        """Injects a fault that a user requested. Returns the message to show them."""
        self._attended_at = time.monotonic()
        if fault != "outage":
            self._arm_fault(machine_id, fault)
            return f"{machine_id} will {FAULT_EFFECTS[fault]}."
        machine = self.line[machine_id]
        await machine.go_offline()
        if earlier := self._outages.get(machine_id):
            earlier.cancel()
        self._outages[machine_id] = asyncio.get_running_loop().call_later(OUTAGE_SEC, machine.go_online)
        return f"{machine_id} is off the network for {OUTAGE_SEC} s."

    def _arm_fault(self, machine_id: str, fault: DemoFault) -> None:
        machine = self.line.machines.get(machine_id)
        if machine and fault == "jam":
            machine.jam()
        elif machine and fault == "reject":
            machine.reject()
        elif machine:
            machine.garble("lot" if fault == "unreadable-lot" else "result")

    def _is_throttled(self) -> bool:
        now = time.monotonic()
        unattended = now - self._attended_at > ATTENDED_FOR_SEC
        return unattended and now - self._released_at < UNATTENDED_ORDER_EVERY_SEC

    async def _plex_is_the_stand_in(self) -> bool:
        connection = await get_or_none(self._admin, "outbox-sender", "/api/plex")
        if connection and connection["baseUrl"] == self._plex_url:
            return True
        log.warning("No order is released: the Plex connection is no longer the demo's stand-in.")
        return False


async def pack_finished_units(packer: Client, line: SimLine) -> None:
    """Packs the units that have left the last machine."""
    for escalation in await pending_escalations(packer, type="handoff", available=True):
        if not line.has_any([unit["unitId"] for unit in escalation["metadata"]["units"]]):
            await packer.resolve(escalation["id"], {"received": True})


async def retry_lost_jobs(operator: Client) -> None:
    """Retries the jobs that the machines lost when the demo was restarted. Other decisions are the user's."""
    for escalation in await pending_escalations(
        operator, type="handoff-error", subtype=LOST_JOB_CODE, available=True
    ):
        await operator.resolve(escalation["id"], {"decision": "retry", "note": "The machine was restarted."})


async def give_unknown_lots(operator: Client) -> None:
    """Gives the lots that a machine could not report, for one unit of each escalation at a time."""
    for escalation in await pending_escalations(operator, type="unknown-lots", available=True):
        unit_id = escalation["metadata"]["units"][0]["unitId"]
        used = plant.materials(escalation["metadata"]["machineId"], unit_id)
        answer: JsonObject = {"materials": used} if used else {"noLots": True}
        await operator.resolve(escalation["id"], {"units": [unit_id], **answer})
