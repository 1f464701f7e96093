"""The hidden command that Compose's demo profile runs. `floorline up --demo` does not use it."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from floorline_cli.commands.installation import fail, find_installation, with_database
from floorline_runtime.private_files import write_private

if TYPE_CHECKING:
    from floorline_runtime.db.database import Database

COMPANY = "Demo plant"


def demo_plant(
    folder: Annotated[Path, typer.Argument(file_okay=False, exists=True, help="Where it keeps its state.")],
    url: Annotated[str, typer.Option(help="The address at which the services reach it.")],
    mqtt: Annotated[str, typer.Option(metavar="mqtt://HOST:PORT", help="The broker.")],
) -> None:
    """Run the demo plant beside a deployment, in a company of its own."""
    from yarl import URL

    from floorline import FloorlineError
    from floorline_runtime.identity import passwords, setup
    from floorline_sim.demo.config import DemoConfig
    from floorline_sim.demo.run import run_until_signalled

    token_file = folder / "token"

    async def create_company(db: "Database") -> None:
        password = passwords.generate()
        created = await setup.create_company(db, COMPANY, admin="demo", password=password)
        write_private(token_file, created.token)
        typer.echo(f"Sign in as demo, with the password {password}")

    if not token_file.exists():
        with_database(None, create_company)
    plant, broker = URL(url), URL(mqtt)
    config = {
        "urls": find_installation(None).urls,
        "mqtt": {"host": broker.host, "port": broker.port},
        "adminToken": token_file.read_text(),
        "dir": folder,
        "bind": os.environ.get("FLOORLINE_HOST", plant.host),
        "host": plant.host,
        "port": plant.port,
        "smtpPort": 2525,
        "modbusPort": 5020,
    }
    try:
        asyncio.run(run_until_signalled(DemoConfig.model_validate(config)))
    except (FloorlineError, OSError) as error:
        raise fail(f"The demo plant cannot run. {error}") from None
