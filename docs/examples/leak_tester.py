"""A leak tester that takes jobs. Usage: python leak_tester.py HOST PORT CREDENTIALS_FILE"""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

from floorline.machine import Connection, Machine


async def run(connection: Connection) -> None:
    async with Machine(connection, software="2.0.1") as tester:
        while True:
            job = await tester.next_job()
            tester.set_mode("running")
            while job.awaited:  # a cancel takes units out of it
                unit = next(iter(job.awaited.values()))  # a real tester would wait for its scanner
                tester.arrived(job, unit.unit_id, unit.carrier_id)
                tester.started(job, unit.unit_id)
                await asyncio.sleep(1)
                tester.finished(job, unit.unit_id, quantity=unit.quantity, measurements={"leakRate": 1.8})
                tester.released(job, unit.unit_id)
            tester.set_mode("idle")


if __name__ == "__main__":
    host, port, credentials_file = sys.argv[1:]
    login = json.loads(Path(credentials_file).read_bytes())
    connection = Connection(
        host, int(port), topic=login["topic"], username=login.get("username"), password=login.get("password")
    )
    with suppress(KeyboardInterrupt):
        asyncio.run(run(connection))
