"""A press on the line. Usage: python press.py HOST PORT CREDENTIALS_FILE"""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

from floorline.machine import Connection, Machine


async def run(connection: Connection) -> None:
    async with Machine(connection, software="2.0.1") as press:
        while True:
            job = await press.next_job()
            press.set_mode("running")
            while job.awaited:  # a cancel takes units out of it
                unit = next(iter(job.awaited.values()))  # a real press would wait for its scanner
                press.arrived(job, unit.unit_id, unit.carrier_id)
                press.started(job, unit.unit_id)
                await asyncio.sleep(1)
                press.finished(
                    job,
                    unit.unit_id,
                    quantity=unit.quantity,  # as planned; a real press would read its counter
                    materials=[{"material": "steel", "lot": "COIL-12"}],
                    measurements={"forceKn": 81.5},
                )
                press.released(job, unit.unit_id)
            press.set_mode("idle")


if __name__ == "__main__":
    host, port, credentials_file = sys.argv[1:]
    login = json.loads(Path(credentials_file).read_bytes())
    connection = Connection(
        host, int(port), topic=login["topic"], username=login.get("username"), password=login.get("password")
    )
    with suppress(KeyboardInterrupt):
        asyncio.run(run(connection))
