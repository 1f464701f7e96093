"""Wires the demo plant together."""

import asyncio
import signal
from contextlib import AsyncExitStack, closing, suppress
from functools import partial

from floorline import Client
from floorline_contracts.base import now
from floorline_sim.demo import people, plant
from floorline_sim.demo.brackets import plant as bracket_plant
from floorline_sim.demo.brackets.line import BracketLine
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.faults import FaultControl, FaultInjector
from floorline_sim.demo.people import Routine
from floorline_sim.demo.server import DemoServer
from floorline_sim.demo.setup import DemoSetup
from floorline_sim.demo.store import DemoStore
from floorline_sim.mail import Mail, MailCatcher
from floorline_sim.plex import PlexStandIn


async def run(config: DemoConfig) -> None:
    """Runs the plant until it is cancelled."""
    async with AsyncExitStack() as opened:
        store = opened.enter_context(closing(DemoStore(config.dir / "plant.sqlite")))
        admin = await opened.enter_async_context(Client(config.urls, config.admin_token))
        setup = DemoSetup(admin, store, config)
        company_id = await setup.claim_company()

        plex, attendance = _restore_plex(store), people.Attendance()
        server = await opened.enter_async_context(DemoServer(config, company_id, store, plex, attendance))
        catcher = MailCatcher(config.smtp_port, host=config.bind, keep=partial(_store_mail, store))
        await opened.enter_async_context(catcher)

        line = await setup.simulate(await setup.run(plex), [each.machine_id for each in plant.LINE.machines])
        for machine in line.machines.values():
            plant.give_habits(machine)
        await opened.enter_async_context(line)
        bracket_line = BracketLine(config, setup, attendance)
        await bracket_line.start(opened)

        async def client_for(name: str, role: str) -> Client:
            return await opened.enter_async_context(Client(config.urls, await setup.issue_token(name, role)))

        packer = await client_for("sim-packer", plant.LINE.roles.exit)
        operator = await client_for("sim-operator", plant.LINE.roles.operator)
        reworker = await client_for("sim-reworker", bracket_plant.REWORK_ROLE)
        planner = people.Planner(admin, line, store, config.url, attendance)
        routines = [
            Routine(people.ORDER_EVERY_SEC, planner.release_order),
            Routine(4, partial(people.pack_finished_units, packer, line)),
            Routine(4, partial(people.retry_lost_jobs, operator, plant.LINE.line_id)),
            Routine(4, partial(people.give_unknown_lots, operator, plant.LINE.line_id)),
            *bracket_line.routines(operator=operator, packer=packer, reworker=reworker),
        ]
        server.fault_controls = {
            name: FaultControl(plant.LINE.line_id, FaultInjector(machine).inject)
            for name, machine in line.machines.items()
        } | bracket_line.fault_controls
        async with asyncio.TaskGroup() as tasks:
            for routine in routines:
                tasks.create_task(routine.repeat(config.speed))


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
        workcenter["plexKey"]: ["sim-operator"]
        for workcenter in (plant.WORKCENTERS | bracket_plant.WORKCENTERS).values()
    }
    return plex


def _store_mail(store: DemoStore, mail: Mail) -> None:
    text = mail.body("plain") or mail.body("html")
    store.append("mail", {"at": now(), "to": mail.recipients, "subject": mail.subject, "body": text})
