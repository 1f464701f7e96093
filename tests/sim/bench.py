"""A machine builder's bench: a plain Mosquitto, and no gateway."""

import asyncio
import contextlib
import secrets
import shutil
import socket

import aiomqtt

from floorline_cli.stack.process import free_port
from floorline_contracts import mqtt
from floorline_sim.check.probe import Probe

HOST = "127.0.0.1"
TIMEOUT_SEC = 30


class Broker:
    def __init__(self, folder, settings=""):
        self.port = free_port()
        self.config = folder / "mosquitto.conf"
        self.config.write_text(
            f"user root\nset_tcp_nodelay true\nallow_anonymous true\nlistener {self.port} {HOST}\n{settings}"
        )

    async def __aenter__(self):
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self.process = await asyncio.create_subprocess_exec(
            program, "-c", self.config, stderr=asyncio.subprocess.PIPE
        )
        while b"running" not in (line := await self.process.stderr.readline()):
            assert line, "Mosquitto did not start"
        self.draining = asyncio.create_task(self.process.stderr.read())
        return self

    async def __aexit__(self, *_):
        self.process.kill()
        await self.draining
        await self.process.wait()


def new_address(machine_id="cut-01"):
    return mqtt.Address(secrets.token_hex(4), "site-1", "line-1", machine_id)


@contextlib.asynccontextmanager
async def probing(broker, address, **options):
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with (
        aiomqtt.Client(HOST, broker.port, socket_options=no_delay, **options) as client,
        Probe(client, address, TIMEOUT_SEC).listening() as probe,
    ):
        yield probe


def job(job_id, *unit_ids, process="cut", sender=None, carrier=None):
    return {
        "jobId": job_id,
        "process": process,
        "recipe": {"id": f"RCP-{process.upper()}-A", "version": "1"},
        "units": [{"unitId": unit_id, "carrierId": carrier} for unit_id in unit_ids],
        "fromMachine": sender,
    }


async def tell(probe, op, args=None, **changes):
    return await probe.ask(probe.command(op, args, **changes))
