"""Finds the installation that a command works on: a local stack, or a deployment."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from floorline_contracts.bus import SERVICES, ServiceName, snake_name

if TYPE_CHECKING:
    from floorline_runtime.db.database import Database

StackFolder = Annotated[
    Path | None,
    typer.Option(
        "--dir",
        metavar="DIR",
        help="A running local stack. The default is FLOORLINE_DATABASE_URL if that is set, else .floorline.",
    ),
]


def fail(message: str) -> typer.Exit:
    """Prints an error message, and returns the exception to raise for exit status 1."""
    typer.secho(message, fg="red", err=True)
    return typer.Exit(1)


def read_stack_file(folder: Path | None, *, alternative: str) -> dict[str, Any]:
    """Reads a running local stack's stack.json. `alternative` is the advice to print if there is none."""
    stack_file = (folder or Path(".floorline")) / "stack.json"
    if not stack_file.exists():
        raise fail(f"No stack is running in {stack_file.parent}. Give its --dir, or {alternative}.")
    stack: dict[str, Any] = json.loads(stack_file.read_bytes())
    return stack


@dataclass(frozen=True)
class Installation:
    database_url: str
    urls: dict[ServiceName, str]


def is_deployment(folder: Path | None) -> bool:
    return folder is None and bool(os.environ.get("FLOORLINE_DATABASE_URL"))


def find_installation(folder: Path | None) -> Installation:
    if is_deployment(folder):
        database_url = os.environ["FLOORLINE_DATABASE_URL"]
        urls = {name: os.environ.get(f"FLOORLINE_{snake_name(name).upper()}_URL", "") for name in SERVICES}
        return Installation(database_url, {name: url.rstrip("/") for name, url in urls.items() if url})
    stack = read_stack_file(folder, alternative="set FLOORLINE_DATABASE_URL")
    return Installation(stack["databaseUrl"], stack["urls"])


def with_database(folder: Path | None, work: "Callable[[Database], Awaitable[None]]") -> None:
    """Runs `work` on the installation's identity schema, and reports a problem as the command's error."""
    from floorline_runtime.identity.setup import open_identity
    from floorline_runtime.problems import Problem
    from floorline_runtime.settings import BadSetting

    async def run(database_url: str) -> None:
        async with open_identity(database_url) as db:
            await work(db)

    try:
        asyncio.run(run(find_installation(folder).database_url))
    except (Problem, BadSetting) as error:
        raise fail(str(error)) from None
