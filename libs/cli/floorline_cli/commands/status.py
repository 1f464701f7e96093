import asyncio

import typer

from floorline_cli.commands.reach import StackFolder, target


def status(folder: StackFolder = None) -> None:
    """Show the services, their backlogs and their leaders. The exit status is 1 unless all are ready."""
    from floorline_cli import survey

    reports = asyncio.run(survey.take(target(folder)))
    typer.echo(survey.as_text(reports))
    raise typer.Exit(0 if all(report.state == survey.READY for report in reports) else 1)
