"""The command `floorline sim`."""

import sys
from typing import Annotated

import typer

from floorline_cli.commands import line_support
from floorline_cli.commands.broker import BrokerAddress, CaFileOption
from floorline_cli.commands.installation import fail


def sim(
    path: line_support.LineFileArgument,
    only: Annotated[
        list[str] | None, typer.Option("--machine", metavar="ID", help="Simulate only this one. Repeatable.")
    ] = None,
    speed: Annotated[float, typer.Option(min=0.001, help="How many times faster than cycleSec.")] = 1,
    faults: Annotated[
        list[str] | None, typer.Option("--fault", help='To begin with, as in "jam cut-01". Repeatable.')
    ] = None,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Lock out whatever has these machines' credentials.")
    ] = False,
    folder: line_support.FolderOption = None,
    url: line_support.UrlOption = None,
    token: line_support.TokenOption = None,
    mqtt_url: Annotated[
        str | None, typer.Option("--mqtt", metavar="URL", help="The broker, for --url.")
    ] = None,
    ca_file: CaFileOption = None,
) -> None:
    """Apply a line file and simulate its machines, until Ctrl-C. Type `help` for the faults."""
    from floorline import Client
    from floorline_sim import provisioning
    from floorline_sim.line import MachineHistory, SimLine, console

    line, stack = line_support.read_line_file(path), line_support.read_stack_unless_url(folder, url)
    known = [machine.machine_id for machine in line.machines if not machine.source]
    machine_ids = list(dict.fromkeys(only or known))
    if not machine_ids or not set(machine_ids) <= set(known):
        raise fail(f"The machines in {path} that have no source are: {', '.join(known) or 'none'}.")
    if mqtt_url:
        broker = BrokerAddress.from_url(mqtt_url, ca_file)
    elif stack:
        broker = BrokerAddress(stack["mqtt"]["host"], stack["mqtt"]["port"], None)
    else:
        raise fail("--url needs the broker too, as in --mqtt mqtts://floorline.example:8883.")

    async def simulate(admin: Client) -> None:
        if not take_over and (taken := await provisioning.machines_in_use(admin, line, machine_ids)):
            raise fail(
                f"Something else has the credentials of {', '.join(taken)}. "
                "Choose other machines with --machine, or lock it out with --take-over."
            )
        await provisioning.apply_line(admin, line)
        history = MachineHistory(max_entries=0, on_entry=lambda entry: typer.echo(console.describe(entry)))
        async with provisioning.temporary_credentials(admin, line, machine_ids) as credentials:
            machines = SimLine(
                line, broker.host, broker.port, credentials, speed=speed, tls=broker.tls, history=history
            )
            async with machines:
                for fault in faults or ():
                    await console.inject_fault(machines, fault)
                await console.read_faults(machines, sys.stdin.fileno(), typer.echo)

    try:
        line_support.run_as_admin(stack, url, token, ca_file, simulate)
    except console.BadFault as error:
        raise fail(str(error)) from None
