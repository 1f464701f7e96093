"""The demo's simulated people: a planner who releases orders and faults, a packer and an operator."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from floorline import Client, FloorlineError
from floorline_contracts.base import JsonObject
from floorline_sim.demo import plant
from floorline_sim.demo.faults import DemoFault, arm_fault
from floorline_sim.demo.store import DemoStore
from floorline_sim.line import SimLine
from floorline_sim.provisioning import get_or_none

log = logging.getLogger("floorline.demo")

ORDER_EVERY_SEC = 12
#: After this long with nobody using the demo, orders slow down: escalations and traces are kept by default.
ATTENDED_FOR_SEC = 3600
UNATTENDED_ORDER_EVERY_SEC = 300
#: No scheduled fault is injected while this many decisions are open.
MAX_OPEN_DECISIONS = 3
#: No order is released while this many escalations are pending on the line.
MAX_PENDING_ESCALATIONS = 20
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


def scheduled_fault(nth_order: int) -> tuple[str, DemoFault] | None:
    """The machine and fault scheduled for an order, if any. Orders count from 0 at each start."""
    return FAULT_SCHEDULE.get(nth_order % ORDERS_IN_SCHEDULE)


class Routine(NamedTuple):
    """Work that a simulated person or machine repeats."""

    every_sec: float
    work: Callable[[], Awaitable[None]]

    async def repeat(self, speed: float) -> None:
        while True:
            try:
                await self.work()
            except FloorlineError as error:
                log.warning("%s", error)
            await asyncio.sleep(self.every_sec / speed)


class Attendance:
    """Tracks whether anybody has used the demo lately."""

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._renewed_at = time.monotonic()

    @property
    def is_over(self) -> bool:
        return time.monotonic() - self._renewed_at > ATTENDED_FOR_SEC


async def pending_escalations(client: Client, line_id: str, **filters: object) -> list[JsonObject]:
    """The most urgent and then the oldest first, so that somebody who falls behind starves none."""
    place = {"siteId": plant.LINE.site_id, "lineId": line_id}
    params = {"status": "pending", "order": "urgent", **place, **filters}
    escalations: list[JsonObject] = (
        await client.request("escalations-api", "GET", "/api/escalations", params=params)
    )["items"]
    return escalations


async def plex_is_the_stand_in(admin: Client, plex_url: str) -> bool:
    connection = await get_or_none(admin, "outbox-sender", "/api/plex")
    if connection and connection["baseUrl"] == plex_url:
        return True
    log.warning("Nothing is made: the Plex connection is no longer the demo's stand-in.")
    return False


class Planner:
    """Releases orders to the first line, and injects the scheduled faults."""

    def __init__(
        self, admin: Client, line: SimLine, store: DemoStore, plex_url: str, attendance: Attendance
    ) -> None:
        self._attendance = attendance
        self._admin, self.line, self._store, self._plex_url = admin, line, store, plex_url
        self._nth_order = itertools.count()
        self._decisions: set[str] = set()
        self._released_at = time.monotonic()

    async def release_order(self) -> None:
        escalations = await pending_escalations(
            self._admin, plant.LINE.line_id, limit=MAX_PENDING_ESCALATIONS
        )
        decisions = {
            escalation["id"]
            for escalation in escalations
            if escalation["type"] == "handoff-error" and escalation["subtype"] != LOST_JOB_CODE
        }
        if self._decisions - decisions:
            self._attendance.renew()
        self._decisions = decisions
        if (
            len(escalations) >= MAX_PENDING_ESCALATIONS
            or self._is_throttled()
            or not await plex_is_the_stand_in(self._admin, self._plex_url)
        ):
            return

        scheduled = scheduled_fault(next(self._nth_order))
        armed = sum(len(machine.faults.armed) for machine in self.line.machines.values())
        if scheduled and len(decisions) + armed < MAX_OPEN_DECISIONS:
            machine_id, fault = scheduled
            if machine_id in self.line.machines:
                arm_fault(self.line[machine_id], fault)
        number = self._store.get("orders", 0) + 1
        await self._admin.request("line-gateway", "POST", "/api/routes", plant.order(number))
        self._store.set("orders", number)
        self._released_at = time.monotonic()

    def _is_throttled(self) -> bool:
        return self._attendance.is_over and time.monotonic() - self._released_at < UNATTENDED_ORDER_EVERY_SEC


async def pack_finished_units(packer: Client, line: SimLine) -> None:
    """Packs the units that have left the last machine."""
    for escalation in await pending_escalations(packer, plant.LINE.line_id, type="handoff", available=True):
        if not line.has_any([unit["unitId"] for unit in escalation["metadata"]["units"]]):
            await packer.resolve(escalation["id"], {"received": True})


async def retry_lost_jobs(operator: Client, line_id: str) -> None:
    """Retries the jobs that the machines lost when the demo was restarted. Other decisions are the user's."""
    for escalation in await pending_escalations(
        operator, line_id, type="handoff-error", subtype=LOST_JOB_CODE, available=True
    ):
        await operator.resolve(escalation["id"], {"decision": "retry", "note": "The machine was restarted."})


async def give_unknown_lots(operator: Client, line_id: str) -> None:
    """Gives the lots that a machine could not report, for one unit of each escalation at a time."""
    for escalation in await pending_escalations(operator, line_id, type="unknown-lots", available=True):
        unit_id = escalation["metadata"]["units"][0]["unitId"]
        used = plant.materials(escalation["metadata"]["machineId"], unit_id)
        answer: JsonObject = {"materials": used} if used else {"noLots": True}
        await operator.resolve(escalation["id"], {"units": [unit_id], **answer})
