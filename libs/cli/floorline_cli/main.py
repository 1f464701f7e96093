"""The `floorline` command."""

import typer

from floorline_cli.commands import machine, serve, up

app = typer.Typer(
    help="The open backbone between a factory's machines, its people and its ERP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(up.up)
app.command()(serve.serve)
app.add_typer(machine.app, name="machine")
