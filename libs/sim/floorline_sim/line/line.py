"""All the machines of a line file, in one process."""

import asyncio
import ssl
from collections.abc import Collection, Mapping
from typing import Self

from floorline_contracts.base import JsonObject
from floorline_contracts.line_file import LineFile
from floorline_sim.line.history import MachineHistory
from floorline_sim.line.machine import INSTANT, SimMachine
from floorline_sim.line.network import FaultyConnection
from floorline_sim.line.unit_tracker import UnitTracker

CONNECT_TIMEOUT_SEC = 60


class SimLine:
    """Runs the machines that `credentials` names: by machine id, `{topic, username, password}`.

    `async with` returns once all are connected. `line["cut-01"]` is a machine.
    """

    def __init__(
        self,
        line: LineFile | JsonObject,
        host: str,
        port: int,
        credentials: Mapping[str, Mapping[str, str]],
        *,
        speed: float = INSTANT,
        resend_sec: float = 5,
        tls: ssl.SSLContext | None = None,
        history: MachineHistory | None = None,
    ) -> None:
        self.line = LineFile.model_validate(line)
        self.history = history or MachineHistory()
        self.machines: dict[str, SimMachine] = {}
        tracker = UnitTracker()
        for spec in self.line.machines:
            if login := credentials.get(spec.machine_id):
                connection = FaultyConnection(
                    host,
                    port,
                    topic=login["topic"],
                    username=login.get("username"),
                    password=login.get("password"),
                    tls=tls,
                    resend_sec=resend_sec,
                )
                self.machines[spec.machine_id] = SimMachine(spec, connection, tracker, self.history, speed)

    def __getitem__(self, machine_id: str) -> SimMachine:
        return self.machines[machine_id]

    def has_any(self, unit_ids: Collection[str]) -> bool:
        """Whether one of these units is inside a machine, or awaited by one."""
        jobs = [job for machine in self.machines.values() for job in machine.jobs.values()]
        return any(unit_id in job.awaited or unit_id in job.inside for job in jobs for unit_id in unit_ids)

    async def __aenter__(self) -> Self:
        for machine in self.machines.values():
            await machine.__aenter__()
        try:
            await self._wait_until_connected()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(machine.__aexit__() for machine in self.machines.values()))

    async def _wait_until_connected(self) -> None:
        deadline = asyncio.get_running_loop().time() + CONNECT_TIMEOUT_SEC
        for name, machine in self.machines.items():
            try:
                async with asyncio.timeout_at(deadline):
                    await machine.connection.connected.wait()
            except TimeoutError:
                raise ConnectionError(f"{name} could not connect. {machine.connection.problem}") from None
