"""Wires the demo plant together."""

import asyncio
import signal
from contextlib import AsyncExitStack, closing, suppress
from functools import partial

from floorline import Client
from floorline_contracts.base import now
from floorline_sim import commission
from floorline_sim.demo import crew, plant
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.records import Records
from floorline_sim.demo.server import DemoServer
from floorline_sim.demo.setup import Setup
from floorline_sim.line import MachineHistory, SimLine
from floorline_sim.mail import Mail, MailCatcher
from floorline_sim.plex import PlexStandIn


async def run(config: DemoConfig) -> None:
    """Runs the plant until it is cancelled."""
    async with AsyncExitStack() as opened:
        records = opened.enter_context(closing(Records(config.dir / "plant.sqlite")))
        admin = await opened.enter_async_context(Client(config.urls, config.admin_token))
        setup = Setup(admin, records, config.url)
        company_id = await setup.claim_company()

        plex = _plex(records)
        server = await opened.enter_async_context(DemoServer(config, company_id, records, plex))
        catcher = MailCatcher(config.smtp_port, host=config.bind, keep=partial(_keep_mail, records))
        await opened.enter_async_context(catcher)

        line_file = await setup.run(plex)
        simulated = [m.machine_id for m in plant.LINE.machines if line_file.machine(m.machine_id)]
        line = SimLine(
            line_file,
            config.mqtt.host,
            config.mqtt.port,
            await commission.new_credentials(admin, line_file, simulated),
            speed=config.speed,
            history=MachineHistory(max_entries=0),
        )
        for machine_id, machine in line.machines.items():
            machine.materials = partial(plant.materials, machine_id)
        await opened.enter_async_context(line)

        async def person(name: str, role: str) -> Client:
            return await opened.enter_async_context(Client(config.urls, await setup.crew_token(name, role)))

        packer = await person("sim-packer", plant.LINE.roles.exit)
        operator = await person("sim-operator", plant.LINE.roles.operator)
        server.planner = crew.Planner(admin, line, records, config.url)
        async with asyncio.TaskGroup() as shift:
            shift.create_task(crew.every(crew.ORDER_EVERY_SEC / config.speed, server.planner.release_order))
            shift.create_task(crew.every(4 / config.speed, partial(crew.pack, packer)))
            shift.create_task(crew.every(4 / config.speed, partial(crew.recover, operator)))


async def run_until_signalled(config: DemoConfig) -> None:
    running = asyncio.create_task(run(config))
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running


def _plex(records: Records) -> PlexStandIn:
    plex = PlexStandIn(
        password=records.get("plexPassword"), keep=0, on_booking=partial(records.append, "ledger")
    )
    plex.last_transaction = next((int(last["transactionNo"]) for last in records.newest("ledger", 1)), 0)
    plex.state.operators = {
        workcenter["plexKey"]: ["sim-operator"] for workcenter in plant.WORKCENTERS.values()
    }
    return plex


def _keep_mail(records: Records, mail: Mail) -> None:
    text = mail.body("plain") or mail.body("html")
    records.append("mail", {"at": now(), "to": mail.recipients, "subject": mail.subject, "body": text})
