"""The command `floorline line apply`."""

from typing import Annotated

import typer

from floorline_cli.commands import line_support
from floorline_cli.commands.broker import CaFileOption

app = typer.Typer(help="Work with line files.", no_args_is_help=True)


@app.command()
def apply(
    path: line_support.LineFileArgument,
    check: Annotated[bool, typer.Option("--check", help="Only look for mistakes. Needs no server.")] = False,
    folder: line_support.FolderOption = None,
    url: line_support.UrlOption = None,
    token: line_support.TokenOption = None,
    ca_file: CaFileOption = None,
) -> None:
    """Create or change a line from its file. It takes effect at once."""
    from floorline import Client
    from floorline_sim import provisioning

    line = line_support.read_line_file(path)
    machines = ", ".join(machine.machine_id for machine in line.machines) or "no machines"
    summary = f"{line.site_id}/{line.line_id}, with {machines}"
    if check:
        typer.echo(f"No mistakes in {summary}.")
        return

    async def apply_line(admin: Client) -> None:
        saved = await provisioning.apply_line(admin, line)
        typer.echo(f"Applied {summary}. This is its version {saved['version']}.")
        await line_support.print_warnings(admin)

    line_support.run_as_admin(
        line_support.read_stack_unless_url(folder, url), url, token, ca_file, apply_line
    )
