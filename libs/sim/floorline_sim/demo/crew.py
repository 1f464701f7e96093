"""The simulated people: a planner who releases orders, a packer, and whoever causes the trouble."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from floorline import Client, FloorlineError
from floorline_contracts.base import JsonObject
from floorline_sim.commission import read
from floorline_sim.demo import plant
from floorline_sim.demo.records import Records
from floorline_sim.line import SimLine

log = logging.getLogger("floorline.demo")

Fault = Literal["jam", "reject", "outage"]

ORDER_EVERY_SEC = 12
#: Rows and traces are kept for good, so a plant that nobody attends to slows down.
ATTENDED_FOR_SEC = 3600
UNATTENDED_ORDER_EVERY_SEC = 300
#: With this many decisions open no new trouble comes by itself, and with this many rows no new order.
ENOUGH_DECISIONS = 3
ENOUGH_ROWS = 20
OUTAGE_SEC = 40
#: The error code of a job that a machine forgot.
LOST = "withdrawn"


def trouble_for(nth_order: int) -> tuple[str, Fault] | None:
    """What befalls an order, counted from 0 at each start."""
    if nth_order % 30 == 0:
        return "cut-01", "jam"
    if nth_order % 30 == 10:
        return "inspect-01", "reject"
    if nth_order % 30 == 20:
        return "bond-01", "jam"
    return None


async def every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await work()
        except FloorlineError as error:
            log.warning("%s", error)
        await asyncio.sleep(seconds)


async def pending_rows(client: Client, **filters: object) -> list[JsonObject]:
    wanted = {"status": "pending", "siteId": plant.LINE.site_id, "lineId": plant.LINE.line_id, **filters}
    rows: list[JsonObject] = (
        await client.request("escalations-api", "GET", "/api/escalations", params=wanted)
    )["items"]
    return rows


class Planner:
    def __init__(self, admin: Client, line: SimLine, records: Records, plex_url: str) -> None:
        self._admin, self.line, self._records, self._plex_url = admin, line, records, plex_url
        self._nth_order = itertools.count()
        self._decisions: set[str] = set()
        self._attended_at = self._released_at = time.monotonic()
        self._outages: dict[str, asyncio.TimerHandle] = {}

    async def release_order(self) -> None:
        rows = await pending_rows(self._admin, limit=ENOUGH_ROWS)
        decisions = {row["id"] for row in rows if row["type"] == "handoff-error" and row["subtype"] != LOST}
        if self._decisions - decisions:
            self._attended_at = time.monotonic()
        self._decisions = decisions
        if len(rows) >= ENOUGH_ROWS or self._is_resting() or not await self._books_to_the_stand_in():
            return

        trouble = trouble_for(next(self._nth_order))
        coming = sum(len(machine.faults.armed) for machine in self.line.machines.values())
        if trouble and len(decisions) + coming < ENOUGH_DECISIONS:
            self._strike(*trouble)
        number = self._records.get("orders", 0) + 1
        await self._admin.request("line-gateway", "POST", "/api/routes", plant.order(number))
        self._records.set("orders", number)
        self._released_at = time.monotonic()

    async def cause(self, machine_id: str, fault: Fault) -> str:
        """A person asks for a fault. Gives the answer to show them."""
        self._attended_at = time.monotonic()
        if fault != "outage":
            self._strike(machine_id, fault)
            return f"{machine_id} will {'jam on its next job' if fault == 'jam' else 'reject its next unit'}."
        machine = self.line[machine_id]
        await machine.go_offline()
        if earlier := self._outages.get(machine_id):
            earlier.cancel()
        self._outages[machine_id] = asyncio.get_running_loop().call_later(OUTAGE_SEC, machine.go_online)
        return f"{machine_id} is off the network for {OUTAGE_SEC} s."

    def _strike(self, machine_id: str, fault: Fault) -> None:
        machine = self.line.machines.get(machine_id)
        if machine and fault == "jam":
            machine.jam()
        elif machine:
            machine.reject()

    def _is_resting(self) -> bool:
        now = time.monotonic()
        unattended = now - self._attended_at > ATTENDED_FOR_SEC
        return unattended and now - self._released_at < UNATTENDED_ORDER_EVERY_SEC

    async def _books_to_the_stand_in(self) -> bool:
        connection = await read(self._admin, "outbox-sender", "/api/plex")
        if connection and connection["baseUrl"] == self._plex_url:
            return True
        log.warning("No order is released: the Plex connection is no longer the demo's stand-in.")
        return False


async def pack(packer: Client) -> None:
    """Packs the units that the last machine has finished."""
    for row in await pending_rows(packer, type="handoff", available=True):
        finished = {entry["unitId"] for entry in row["metadata"].get("trace", ())}
        if all(unit["unitId"] in finished for unit in row["metadata"]["units"]):
            await packer.resolve(row["id"], {"received": True})


async def recover(operator: Client) -> None:
    """Stopping the demo reboots its machines. This retries the jobs that they lost, and nothing else."""
    for row in await pending_rows(operator, type="handoff-error", subtype=LOST, available=True):
        await operator.resolve(row["id"], {"decision": "retry", "note": "The machine was restarted."})
