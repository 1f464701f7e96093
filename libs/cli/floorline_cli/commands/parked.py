"""Events that a service could not apply, across all services and companies."""

from typing import TYPE_CHECKING, Annotated

import typer

from floorline_cli.commands.reach import StackFolder, with_database
from floorline_contracts.bus import SERVICES, snake_name

if TYPE_CHECKING:
    from floorline_runtime.db.database import Database

app = typer.Typer(help=__doc__, no_args_is_help=True)


async def _tables(db: "Database") -> dict[str, str]:
    """A service that has never started has no tables yet."""
    tables = {service: f"{snake_name(service)}.dead_letters" for service in SERVICES}
    return {
        service: table for service, table in tables.items() if await db.value("SELECT to_regclass($1)", table)
    }


@app.command("list")
def list_parked(folder: StackFolder = None) -> None:
    """Show each parked event with its error, oldest first."""

    async def show(db: "Database") -> None:
        lines = [
            f"{row['id']}  {row['created_at']:%F %T}Z  {service}  {row['type']}\n    {row['error']}"
            for service, table in (await _tables(db)).items()
            for row in await db.rows(f"SELECT id, created_at, event->>'type' AS type, error FROM {table}")
        ]
        typer.echo("\n".join(sorted(lines)) or "No event is parked.")

    with_database(folder, show)


@app.command()
def requeue(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="From `parked list`.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Requeue every parked event.")] = False,
    folder: StackFolder = None,
) -> None:
    """Have the services apply parked events again. One that fails again stays in the list."""
    from floorline_runtime.problems import NotFound

    if bool(ids) == everything:
        raise typer.BadParameter("give either ids or --all")

    async def mark(db: "Database") -> None:
        marked = []
        for table in (await _tables(db)).values():
            statement = f"UPDATE {table} SET requeued = true WHERE $1 OR id = ANY($2) RETURNING id"
            marked += await db.values(statement, everything, ids or [])
        typer.echo(f"Requeued {len(marked)}.")
        if unknown := sorted(set(ids or []) - set(marked)):
            raise NotFound(f"No event is parked as {', '.join(unknown)}.")

    with_database(folder, mark)
