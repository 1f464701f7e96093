"""`floorline up`: the whole stack, from the first child's start to the last one's end."""

import asyncio
import contextlib
import json
import os
import signal
import time
from pathlib import Path
from typing import NoReturn

import typer

from floorline_cli.stack import company
from floorline_cli.stack.environment import Wiring, http_url, points_elsewhere
from floorline_cli.stack.files import write_private
from floorline_cli.stack.folder import Folder, StackAccess
from floorline_cli.stack.mosquitto import Mosquitto
from floorline_cli.stack.postgres import Postgres
from floorline_cli.stack.process import HOST
from floorline_cli.stack.rabbitmq import RabbitMQ
from floorline_cli.stack.supervisor import Member, keep_alive
from floorline_cli.stack.web import WebChild
from floorline_contracts.bus import SERVICES, ServiceName

STOP_SEC = 90  # longer than a service gives its own work to finish


def say(text: str, *, bold: bool = False) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone, and the children must still be stopped
        typer.secho(text, bold=bold)


class LocalStack:
    def __init__(self, folder: Folder, access: StackAccess, *, demo: bool) -> None:
        self._folder, self._access = folder, access
        self._postgres = Postgres(folder.path / "postgres", folder.log("postgres"))
        self._rabbitmq = RabbitMQ(folder.path / "rabbitmq", folder.log("rabbitmq"))
        self._mosquitto = Mosquitto(folder.path / "mosquitto", folder.log("mosquitto"))
        self._wiring = Wiring(access, self._postgres.url, self._rabbitmq.url, self._mosquitto.url, demo)
        self._demo_config = folder.path / "demo.json"

        self._servers: list[Member] = [self._postgres, self._rabbitmq, self._mosquitto]
        self._services: list[Member] = [self._service(name) for name in SERVICES]
        self._plant: list[Member] = [self._demo_plant()] if demo else []
        self._began = time.monotonic()
        self._ready = False

    async def run(self) -> NoReturn:
        """Runs until it is cancelled, or until a child fails its first start. Call `stop` next."""
        for member in self._servers + self._services + self._plant:
            member.require_ports()
        async with asyncio.TaskGroup() as watchers:
            await self._start(self._servers, watchers)
            admin = await company.ensure_admin(
                self._postgres.url, password=self._access.admin_password, token=self._access.admin_token
            )
            self._access.admin_token = admin.token
            self._folder.remember(self._access)
            await self._start(self._services, watchers)
            if self._plant:
                self._configure_demo()
                await self._start(self._plant, watchers)
            self._ready = True
            self._publish()
            self._welcome(admin)
            while True:
                with contextlib.suppress(OSError):  # a full disk is no reason to stop the plant
                    await asyncio.to_thread(self._folder.trim_logs)
                await asyncio.sleep(60)

    async def stop(self) -> None:
        """The services first: to finish their work they need the servers, and the demo's Plex too."""
        self._folder.stack_file.unlink(missing_ok=True)
        for stage in (self._services, self._plant, self._servers):
            await asyncio.gather(*(member.child.stop(STOP_SEC) for member in stage))

    async def kill(self) -> None:
        await asyncio.gather(
            *(member.child.kill() for member in self._plant + self._services + self._servers)
        )

    async def _start(self, stage: list[Member], watchers: asyncio.TaskGroup) -> None:
        async def start(member: Member) -> None:
            await member.start(self._publish)
            say(f"  {time.monotonic() - self._began:4.1f} s  {member.child.name} is ready")
            watchers.create_task(keep_alive(member, self._publish, say))

        async with asyncio.TaskGroup() as starting:
            for member in stage:
                starting.create_task(start(member))

    def _service(self, name: ServiceName) -> WebChild:
        env = self._wiring.environment(name, os.environ)
        return WebChild(name, ["floorline_cli", "serve", name], env, [self._access.ports[name]], self._folder)

    def _demo_plant(self) -> WebChild:
        env = os.environ | {"FLOORLINE_DEMO_CONFIG": str(self._demo_config)}
        ports = [self._access.demo_port, self._access.demo_smtp_port]
        return WebChild("demo", ["floorline_sim.demo"], env, ports, self._folder)

    def _way_in(self) -> dict[str, object]:
        return {
            "urls": self._wiring.urls,
            "mqtt": {"host": HOST, "port": self._mosquitto.port},
            "adminToken": self._access.admin_token,
        }

    def _configure_demo(self) -> None:
        self._folder.demo.mkdir(mode=0o700, exist_ok=True)
        own = {
            "dir": str(self._folder.demo),
            "port": self._access.demo_port,
            "smtpPort": self._access.demo_smtp_port,
        }
        write_private(self._demo_config, json.dumps(self._way_in() | own))

    def _publish(self) -> None:
        if not self._ready:
            return
        facts = self._way_in() | {
            "databaseUrl": self._postgres.url,
            "pids": {member.child.name: member.child.pid for member in self._servers + self._services},
        }
        if self._plant:
            facts["demoUrl"] = http_url(self._access.demo_port)
        write_private(self._folder.stack_file, json.dumps(facts, indent=2) + "\n")

    def _welcome(self, admin: company.Admin) -> None:
        say(f"\n  Dashboard  {self._wiring.urls['escalations-api']}", bold=True)
        say(f"  User       {company.ADMIN}", bold=True)
        say(f"  Password   {admin.password or '(changed since it was generated)'}\n", bold=True)
        if not self._plant and self._folder.demo.exists():
            say("This folder holds the demo's data. For an empty company, choose another with --dir.")
        say(f"The APIs' addresses and a token are in {self._folder.stack_file}")
        say(f"Logs are in {self._folder.logs}")
        say("Floorline is running. Ctrl-C stops it.")


async def _until_signalled(stack: LocalStack) -> None:
    loop = asyncio.get_running_loop()
    asked_to_stop = asyncio.Event()
    loop.add_signal_handler(signal.SIGINT, asked_to_stop.set)
    loop.add_signal_handler(signal.SIGTERM, asked_to_stop.set)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        loop.add_signal_handler(signal.SIGHUP, asked_to_stop.set)

    running = asyncio.create_task(stack.run())
    running.add_done_callback(lambda _: asked_to_stop.set())
    await asked_to_stop.wait()

    if running.cancel():
        say("\nStopping. Ctrl-C now cuts work in progress short.")
    await asyncio.wait([running])
    stopping = asyncio.create_task(stack.stop())
    loop.add_signal_handler(signal.SIGINT, stopping.cancel)
    await asyncio.wait([stopping])
    await stack.kill()
    if not running.cancelled():
        raise _first_cause(running.exception())
    say("Stopped.")


def _first_cause(error: BaseException | None) -> BaseException:
    assert error, "the stack ends only by failing or by being cancelled"
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def run(path: Path, *, demo: bool) -> None:
    # From this process's own environment, not only its children's: it talks to Postgres too.
    for variable in [name for name in os.environ if points_elsewhere(name, demo=demo)]:
        del os.environ[variable]
    folder = Folder(path)
    with folder.held() as access:
        say(f"Starting Floorline in {path}")
        asyncio.run(_until_signalled(LocalStack(folder, access, demo=demo)))
