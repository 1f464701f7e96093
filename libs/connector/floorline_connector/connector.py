"""Serves a set of machines, each in a task of its own, so that a dead or slow PLC holds up no other."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from floorline_connector.poller import Poller
from floorline_connector.served_machine import MachineStatus, ServedMachine
from floorline_connector.state_store import StateStore


class Connector:
    """Entering it raises `StateFolderUnusable` if the folder is in use, damaged or not writable."""

    def __init__(self, state_folder: Path) -> None:
        self._store = StateStore(state_folder)
        self._running: dict[str, Poller] = {}
        self._changing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._store.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._stop(list(self._running))
        finally:
            await self._store.__aexit__()

    async def id(self, *, renew: bool = False) -> str:
        """It is stored with the counts, so line-gateway sees their loss as a change of connector."""
        return await self._store.connector_id(renew=renew)

    async def serve(self, machines: Iterable[ServedMachine]) -> None:
        """Makes these the whole set: starts the new ones, restarts the changed ones and stops the others.

        What a machine makes while it is out of the set is not booked, so do not call this with a set that is
        merely not known yet.
        """
        wanted = {machine.login.topic: machine for machine in machines}
        async with self._changing:
            await self._stop(
                [topic for topic, each in self._running.items() if each.served != wanted.get(topic)]
            )
            for topic in wanted.keys() - self._running.keys():
                self._running[topic] = Poller(wanted[topic], self._store)
            await self._store.mark_others_unserved(wanted)

    def statuses(self) -> dict[str, MachineStatus]:
        """By topic."""
        return {topic: poller.status for topic, poller in self._running.items()}

    async def _stop(self, topics: list[str]) -> None:
        await asyncio.gather(*(self._running[topic].stop() for topic in topics))
        for topic in topics:
            del self._running[topic]
