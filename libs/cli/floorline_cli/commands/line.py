from typing import Annotated

import typer

from floorline_cli.commands import gateway
from floorline_cli.commands.broker import CaFile

app = typer.Typer(help="Work with line files.", no_args_is_help=True)


@app.command()
def apply(
    path: gateway.LinePath,
    check: Annotated[bool, typer.Option("--check", help="Only look for mistakes. Needs no server.")] = False,
    folder: gateway.Folder = None,
    url: gateway.Url = None,
    token: gateway.Token = None,
    ca_file: CaFile = None,
) -> None:
    """Create or change a line from its file. It takes effect at once."""
    from floorline import Client
    from floorline_sim import commission

    line = gateway.read_line(path)
    machines = ", ".join(machine.machine_id for machine in line.machines) or "no machines"
    summary = f"{line.site_id}/{line.line_id}, with {machines}"
    if check:
        typer.echo(f"No mistakes in {summary}.")
        return

    async def declare(admin: Client) -> None:
        saved = await commission.declare(admin, line)
        typer.echo(f"Applied {summary}. This is its version {saved['version']}.")

    gateway.as_admin(gateway.local_stack(folder, url), url, token, ca_file, declare)
