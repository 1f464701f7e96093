"""The command `floorline status`."""

import asyncio

import typer

from floorline_cli.commands.installation import StackFolder, find_installation


def status(folder: StackFolder = None) -> None:
    """Show the services, backlogs, leaders and disk use. The exit status is 1 unless all are ready."""
    from floorline_cli import status_report

    installation = find_installation(folder)
    services = asyncio.run(status_report.collect(installation.database_url, installation.urls))
    typer.echo(status_report.as_text(services))
    raise typer.Exit(0 if all(service.state == status_report.READY for service in services) else 1)
