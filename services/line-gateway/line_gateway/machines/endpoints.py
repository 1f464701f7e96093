"""What the endpoints about machines share."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from floorline_contracts.line_file import MachineSpec
from floorline_contracts.phrases import phrase
from floorline_runtime.problems import NotFound
from line_gateway.lines.models import Line

LINE_PATH = "/api/lines/{siteId}/{lineId}"
MACHINE_PATH = LINE_PATH + "/machines/{machineId}"


def spec_of(line: Line, machine_id: str) -> MachineSpec:
    if not (spec := line.file.machine(machine_id)):
        raise NotFound(
            phrase(
                "{line} has no machine {machine}. Add it to the line file first.",
                line=line.line_id,
                machine=machine_id,
            )
        )
    return spec


async def wait_while(is_pending: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    """Returns False if it is still pending after this long."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while await is_pending():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return True
