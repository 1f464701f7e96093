"""The `floorline` command."""

import io
import resource
import sys

import typer

from floorline_cli.commands import (
    accounts,
    connect,
    demo_plant,
    line,
    machine,
    parked,
    plant,
    restored,
    rotate_key,
    serve,
    sim,
    status,
    up,
)

#: Each machine, tablet and webhook takes one, and a shell usually allows 1,024.
_WANTED_OPEN_FILES = 65_536

app = typer.Typer(
    help="Production tracking between a factory's machines, its people and its ERP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def prepare_process() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _WANTED_OPEN_FILES)), hard))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on stderr, so that no name ends a command


app.command()(up.up)
app.command()(serve.serve)
app.command()(connect.connect)
app.command()(status.status)
app.command()(accounts.create_company)
app.command()(accounts.reset_password)
app.command()(plant.export)
app.command()(plant.apply)
app.command()(restored.restored)
app.command()(rotate_key.rotate_key)
app.command(hidden=True)(demo_plant.demo_plant)
app.add_typer(parked.app, name="parked")
app.command()(sim.sim)
app.add_typer(line.app, name="line")
app.add_typer(machine.app, name="machine")
