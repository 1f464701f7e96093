"""Wires the demo plant together."""

import asyncio
import signal
from contextlib import AsyncExitStack, closing, suppress
from functools import partial

from floorline import Client
from floorline_contracts.base import now
from floorline_sim import provisioning
from floorline_sim.demo import people, plant
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.server import DemoServer
from floorline_sim.demo.setup import DemoSetup
from floorline_sim.demo.store import DemoStore
from floorline_sim.line import MachineHistory, SimLine
from floorline_sim.mail import Mail, MailCatcher
from floorline_sim.plex import PlexStandIn


async def run(config: DemoConfig) -> None:
    """Runs the plant until it is cancelled."""
    async with AsyncExitStack() as opened:
        store = opened.enter_context(closing(DemoStore(config.dir / "plant.sqlite")))
        admin = await opened.enter_async_context(Client(config.urls, config.admin_token))
        setup = DemoSetup(admin, store, config.url)
        company_id = await setup.claim_company()

        plex = _restore_plex(store)
        server = await opened.enter_async_context(DemoServer(config, company_id, store, plex))
        catcher = MailCatcher(config.smtp_port, host=config.bind, keep=partial(_store_mail, store))
        await opened.enter_async_context(catcher)

        line_file = await setup.run(plex)
        simulated = [m.machine_id for m in plant.LINE.machines if line_file.machine(m.machine_id)]
        line = SimLine(
            line_file,
            config.mqtt.host,
            config.mqtt.port,
            await provisioning.issue_credentials(admin, line_file, simulated),
            speed=config.speed,
            history=MachineHistory(max_entries=0),
        )
        for machine in line.machines.values():
            plant.give_habits(machine)
        await opened.enter_async_context(line)

        async def client_for(name: str, role: str) -> Client:
            return await opened.enter_async_context(Client(config.urls, await setup.issue_token(name, role)))

        packer = await client_for("sim-packer", plant.LINE.roles.exit)
        operator = await client_for("sim-operator", plant.LINE.roles.operator)
        server.planner = people.Planner(admin, line, store, config.url)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(
                people.repeat_every(people.ORDER_EVERY_SEC / config.speed, server.planner.release_order)
            )
            tasks.create_task(
                people.repeat_every(4 / config.speed, partial(people.pack_finished_units, packer, line))
            )
            tasks.create_task(
                people.repeat_every(4 / config.speed, partial(people.retry_lost_jobs, operator))
            )
            tasks.create_task(
                people.repeat_every(4 / config.speed, partial(people.give_unknown_lots, operator))
            )


async def run_until_signalled(config: DemoConfig) -> None:
    running = asyncio.create_task(run(config))
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running


def _restore_plex(store: DemoStore) -> PlexStandIn:
    plex = PlexStandIn(
        password=store.get("plexPassword"), max_entries=0, on_booking=partial(store.append, "ledger")
    )
    plex.last_transaction = next((int(last["transactionNo"]) for last in store.newest("ledger", 1)), 0)
    plex.state.operators = {
        workcenter["plexKey"]: ["sim-operator"] for workcenter in plant.WORKCENTERS.values()
    }
    return plex


def _store_mail(store: DemoStore, mail: Mail) -> None:
    text = mail.body("plain") or mail.body("html")
    store.append("mail", {"at": now(), "to": mail.recipients, "subject": mail.subject, "body": text})
