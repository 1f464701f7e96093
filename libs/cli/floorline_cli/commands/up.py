"""The command `floorline up`."""

from pathlib import Path
from typing import Annotated

import typer

from floorline_cli.commands.installation import fail
from floorline_cli.stack.programs import StackError


def up(
    demo: Annotated[
        bool, typer.Option("--demo", help="Add a simulated plant, with a stand-in for Plex.")
    ] = False,
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", file_okay=False, help="Where all state and logs are kept.")
    ] = Path(".floorline"),
) -> None:
    """Run the five services and private servers for them on loopback, until Ctrl-C."""
    from floorline_cli.stack import local

    try:
        local.run(folder.expanduser().resolve(), demo=demo)
    except (StackError, OSError) as error:
        raise fail(f"Floorline cannot start. {error}") from None
