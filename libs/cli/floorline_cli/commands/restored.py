"""The command `floorline restored`."""

import typer

from floorline_cli.commands.installation import StackFolder, with_database


def restored(folder: StackFolder = None) -> None:
    """Say that the database was put back from a disk snapshot. Run it before the services start."""
    from floorline_runtime.identity.installation import mark_restored

    with_database(folder, mark_restored)
    typer.echo("Noted. Nothing goes to the ERP until an admin resumes the sender.")
