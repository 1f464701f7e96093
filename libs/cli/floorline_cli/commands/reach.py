"""How the commands for operators find the installation that they work on."""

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
    typer.secho(message, fg="red", err=True)
    return typer.Exit(1)


def running_stack(folder: Path | None, *, otherwise: str) -> dict[str, Any]:
    """A local stack's stack.json. `otherwise` is what the user can do if there is none."""
    stack_file = (folder or Path(".floorline")) / "stack.json"
    if not stack_file.exists():
        raise fail(f"No stack is running in {stack_file.parent}. Give its --dir, or {otherwise}.")
    stack: dict[str, Any] = json.loads(stack_file.read_bytes())
    return stack


@dataclass(frozen=True)
class Target:
    database_url: str
    urls: dict[ServiceName, str]


def target(folder: Path | None) -> Target:
    if folder is None and (database_url := os.environ.get("FLOORLINE_DATABASE_URL")):
        urls = {name: os.environ.get(f"FLOORLINE_{snake_name(name).upper()}_URL", "") for name in SERVICES}
        return Target(database_url, {name: url.rstrip("/") for name, url in urls.items() if url})
    stack = running_stack(folder, otherwise="set FLOORLINE_DATABASE_URL")
    return Target(stack["databaseUrl"], stack["urls"])


def with_database(folder: Path | None, work: "Callable[[Database], Awaitable[None]]") -> None:
    from floorline_runtime.identity.setup import open_identity
    from floorline_runtime.problems import Problem
    from floorline_runtime.settings import BadSetting

    async def run(database_url: str) -> None:
        async with open_identity(database_url) as db:
            await work(db)

    try:
        asyncio.run(run(target(folder).database_url))
    except (Problem, BadSetting) as error:
        raise fail(str(error)) from None
