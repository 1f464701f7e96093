"""The local stack's life cycle: starts its processes in order, supervises them, and stops them."""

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
from floorline_cli.stack.connector import ConnectorProcess
from floorline_cli.stack.environment import ServiceEnvironments, could_redirect_stack, http_url
from floorline_cli.stack.folder import LocalStackFolder, StackAccess
from floorline_cli.stack.http_process import HttpProcess
from floorline_cli.stack.mosquitto import Mosquitto
from floorline_cli.stack.postgres import Postgres
from floorline_cli.stack.process import HOST
from floorline_cli.stack.rabbitmq import RabbitMQ
from floorline_cli.stack.supervisor import Supervised, supervise
from floorline_contracts.bus import SERVICES, ServiceName
from floorline_runtime.private_files import write_private

STOP_SEC = 90  # longer than a service's own graceful shutdown may take


def echo(text: str, *, bold: bool = False) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone, and the children must still be stopped
        typer.secho(text, bold=bold)


class LocalStack:
    def __init__(self, folder: LocalStackFolder, access: StackAccess, *, demo: bool) -> None:
        self._folder, self._access = folder, access
        self._postgres = Postgres(folder.path / "postgres", folder.log("postgres"))
        self._rabbitmq = RabbitMQ(folder.path / "rabbitmq", folder.log("rabbitmq"))
        self._mosquitto = Mosquitto(folder.path / "mosquitto", folder.log("mosquitto"))
        self._environments = ServiceEnvironments(
            access, self._postgres.url, self._rabbitmq.url, self._mosquitto.url, demo
        )
        self._demo_config = folder.path / "demo.json"

        self._servers: list[Supervised] = [self._postgres, self._rabbitmq, self._mosquitto]
        self._services: list[Supervised] = [self._service(name) for name in SERVICES]
        self._services.append(ConnectorProcess(self._environments.connector_environment(os.environ), folder))
        self._demo: list[Supervised] = [self._demo_plant()] if demo else []
        self._started_at = time.monotonic()
        self._ready = False

    async def run(self) -> NoReturn:
        """Runs until it is cancelled, or until a child fails its first start. Call `stop` next."""
        for process in self._servers + self._services + self._demo:
            process.require_ports()
        async with asyncio.TaskGroup() as supervisors:
            await self._start(self._servers, supervisors)
            admin = await company.ensure_admin(
                self._postgres.url, password=self._access.admin_password, token=self._access.admin_token
            )
            self._access.admin_token = admin.token
            self._folder.save_access(self._access)
            await self._start(self._services, supervisors)
            if self._demo:
                self._configure_demo()
                await self._start(self._demo, supervisors)
            self._ready = True
            self._write_stack_file()
            self._print_sign_in(admin)
            while True:
                with contextlib.suppress(OSError):  # a full disk must not stop the stack
                    await asyncio.to_thread(self._folder.rotate_logs)
                await asyncio.sleep(60)

    async def stop(self) -> None:
        """Stops the services first, since they need the servers and the demo's Plex to finish their work."""
        self._folder.stack_file.unlink(missing_ok=True)
        for stage in (self._services, self._demo, self._servers):
            await asyncio.gather(*(process.child.stop(STOP_SEC) for process in stage))

    async def kill(self) -> None:
        await asyncio.gather(
            *(process.child.kill() for process in self._demo + self._services + self._servers)
        )

    async def _start(self, stage: list[Supervised], supervisors: asyncio.TaskGroup) -> None:
        async def start(process: Supervised) -> None:
            await process.start(self._write_stack_file)
            echo(f"  {time.monotonic() - self._started_at:4.1f} s  {process.child.name} is ready")
            supervisors.create_task(supervise(process, self._write_stack_file, echo))

        async with asyncio.TaskGroup() as starting:
            for process in stage:
                starting.create_task(start(process))

    def _service(self, name: ServiceName) -> HttpProcess:
        env = self._environments.environment(name, os.environ)
        return HttpProcess(
            name, ["floorline_cli", "serve", name], env, [self._access.ports[name]], self._folder
        )

    def _demo_plant(self) -> HttpProcess:
        env = os.environ | {"FLOORLINE_DEMO_CONFIG": str(self._demo_config)}
        ports = [self._access.demo_port, self._access.demo_smtp_port, self._access.demo_modbus_port]
        return HttpProcess("demo", ["floorline_sim.demo"], env, ports, self._folder)

    def _connection_details(self) -> dict[str, object]:
        return {
            "urls": self._environments.urls,
            "mqtt": {"host": HOST, "port": self._mosquitto.port},
            "adminToken": self._access.admin_token,
        }

    def _configure_demo(self) -> None:
        self._folder.demo.mkdir(mode=0o700, exist_ok=True)
        demo_settings = {
            "dir": str(self._folder.demo),
            "port": self._access.demo_port,
            "smtpPort": self._access.demo_smtp_port,
            "modbusPort": self._access.demo_modbus_port,
        }
        write_private(self._demo_config, json.dumps(self._connection_details() | demo_settings))

    def _write_stack_file(self) -> None:
        if not self._ready:
            return
        contents = self._connection_details() | {
            "databaseUrl": self._postgres.url,
            "pids": {process.child.name: process.child.pid for process in self._servers + self._services},
        }
        if self._demo:
            contents["demoUrl"] = http_url(self._access.demo_port)
        write_private(self._folder.stack_file, json.dumps(contents, indent=2) + "\n")

    def _print_sign_in(self, admin: company.AdminLogin) -> None:
        echo(f"\n  Dashboard  {self._environments.urls['escalations-api']}", bold=True)
        echo(f"  User       {company.ADMIN}", bold=True)
        echo(f"  Password   {admin.password or '(changed since it was generated)'}\n", bold=True)
        if not self._demo and self._folder.demo.exists():
            echo("This folder holds the demo's data. For an empty company, choose another with --dir.")
        echo(f"The APIs' addresses and a token are in {self._folder.stack_file}")
        echo(f"Logs are in {self._folder.logs}")
        echo("Floorline is running. Ctrl-C stops it.")


async def _run_until_signalled(stack: LocalStack) -> None:
    loop = asyncio.get_running_loop()
    stop_requested = asyncio.Event()
    loop.add_signal_handler(signal.SIGINT, stop_requested.set)
    loop.add_signal_handler(signal.SIGTERM, stop_requested.set)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        loop.add_signal_handler(signal.SIGHUP, stop_requested.set)

    running = asyncio.create_task(stack.run())
    running.add_done_callback(lambda _: stop_requested.set())
    await stop_requested.wait()

    if running.cancel():
        echo("\nStopping. Ctrl-C now cuts work in progress short.")
    await asyncio.wait([running])
    stopping = asyncio.create_task(stack.stop())
    loop.add_signal_handler(signal.SIGINT, stopping.cancel)
    await asyncio.wait([stopping])
    await stack.kill()
    if not running.cancelled():
        raise _first_cause(running.exception())
    echo("Stopped.")


def _first_cause(error: BaseException | None) -> BaseException:
    assert error, "the stack ends only by failing or by being cancelled"
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def run(path: Path, *, demo: bool) -> None:
    # Remove them from our own environment as well as the children's, since we connect to Postgres too.
    for variable in [name for name in os.environ if could_redirect_stack(name, demo=demo)]:
        del os.environ[variable]
    folder = LocalStackFolder(path)
    with folder.locked() as access:
        echo(f"Starting Floorline in {path}")
        asyncio.run(_run_until_signalled(LocalStack(folder, access, demo=demo)))
