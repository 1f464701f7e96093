"""What `line apply` and `sim` share: their options, reading the line file, and an admin's API client."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from floorline_cli.commands.broker import tls_context_for
from floorline_cli.commands.installation import fail, read_stack_file

if TYPE_CHECKING:
    from floorline import Client
    from floorline_contracts.line_file import LineFile

LineFileArgument = Annotated[Path, typer.Argument(metavar="LINE_FILE", exists=True, dir_okay=False)]
FolderOption = Annotated[
    Path | None,
    typer.Option(
        "--dir", metavar="DIR", help="A running local stack. Without --url the default is .floorline."
    ),
]
UrlOption = Annotated[str | None, typer.Option(envvar="FLOORLINE_URL", help="A deployment's address.")]
TokenOption = Annotated[
    str | None, typer.Option(envvar="FLOORLINE_TOKEN", help="An admin's token, for --url.")
]


def read_line_file(path: Path) -> "LineFile":
    from floorline_contracts.line_file import MAX_FILE_BYTES, BadLineFile, parse_line_file

    try:
        with path.open("rb") as file:
            return parse_line_file(file.read(MAX_FILE_BYTES + 1))
    except BadLineFile as error:
        raise fail(f"{path}: {error}") from None


def read_stack_unless_url(folder: Path | None, url: str | None) -> dict[str, Any] | None:
    """Returns the local stack's stack.json, or None if the options name a deployment."""
    if url and not folder:
        return None
    return read_stack_file(folder, alternative="--url and --token")


def run_as_admin(
    stack: dict[str, Any] | None,
    url: str | None,
    token: str | None,
    ca_file: Path | None,
    work: "Callable[[Client], Awaitable[None]]",
) -> None:
    from floorline import Client, FloorlineError

    try:
        if stack:
            client = Client(stack["urls"], stack["adminToken"])
        elif url and token:
            client = Client(url, token, tls=tls_context_for(ca_file))
        else:
            raise fail("--url needs an admin's token: give --token, or set FLOORLINE_TOKEN.")
    except ValueError as error:
        raise fail(str(error)) from None

    async def run() -> None:
        async with client:
            await work(client)

    try:
        asyncio.run(run())
    except (FloorlineError, ConnectionError) as error:
        raise fail(str(error)) from None


async def print_warnings(admin: "Client") -> None:
    """Prints the set-up's warnings after a change. The change is made, so a failed check is only reported."""
    from floorline import FloorlineError

    try:
        async for each in admin.items("escalations-api", "/api/setup-warnings"):
            typer.echo(f"Warning: {each['kind']} {each['name']}: {each['message']}", err=True)
    except (FloorlineError, ValueError) as error:
        typer.echo(f"Warning: the set-up's names were not checked. {error}", err=True)
