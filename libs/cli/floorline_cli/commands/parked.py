"""Events that a service could not apply, across all services and companies."""

from typing import TYPE_CHECKING, Annotated

import typer

from floorline_cli.commands.installation import StackFolder, with_database
from floorline_contracts.bus import SERVICES, ServiceName, snake_name

if TYPE_CHECKING:
    from floorline_runtime.db.database import Database

app = typer.Typer(help=__doc__, no_args_is_help=True)

#: Who the audit names. These commands use the database directly, with no account.
_AUDITED_AS = "command line"


async def _dead_letter_tables(db: "Database") -> dict[ServiceName, str]:
    """A service that has never started has no tables yet."""
    tables = {service: f"{snake_name(service)}.dead_letters" for service in SERVICES}
    return {
        service: table for service, table in tables.items() if await db.value("SELECT to_regclass($1)", table)
    }


def _refuse_unknown(ids: list[str], found: list[str]) -> None:
    from floorline_runtime.problems import NotFound

    if unknown := sorted(set(ids) - set(found)):
        raise NotFound(f"No event is parked as {', '.join(unknown)}.")


@app.command("list")
def list_dead_letters(folder: StackFolder = None) -> None:
    """Show each parked event with its error, oldest first."""

    async def show(db: "Database") -> None:
        lines = [
            f"{row['id']}  {row['created_at']:%F %T}Z  {service}  {row['event']['type']}\n    {row['error']}"
            for service, table in (await _dead_letter_tables(db)).items()
            for row in await db.rows(f"SELECT id, created_at, event, error FROM {table}")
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
    if bool(ids) == everything:
        raise typer.BadParameter("give either ids or --all")

    async def mark(db: "Database") -> None:
        marked = []
        for table in (await _dead_letter_tables(db)).values():
            statement = f"UPDATE {table} SET requeued = true WHERE $1 OR id = ANY($2) RETURNING id"
            marked += await db.values(statement, everything, ids or [])
        typer.echo(f"Requeued {len(marked)}.")
        _refuse_unknown(ids or [], marked)

    with_database(folder, mark)


@app.command()
def discard(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="From `parked list`.")],
    reason: Annotated[str, typer.Option(help="Why they are given up. It goes into the audit.")],
    folder: StackFolder = None,
) -> None:
    """Give up parked events that can never be applied. The audit keeps each one, with the reason."""
    from floorline_runtime.alerts import Alerts
    from floorline_runtime.bus import dead_letters
    from floorline_runtime.bus.events import Events
    from floorline_runtime.db.database import Database
    from floorline_runtime.identity.caller import Caller

    if not reason.strip():
        raise typer.BadParameter("give a reason", param_hint="--reason")

    async def remove(db: "Database") -> None:
        removed = []
        for service, table in (await _dead_letter_tables(db)).items():
            alerts = Alerts(Events(service, on_committed=lambda _: None))  # the relay also polls
            for row in await db.rows(f"SELECT id, company_id FROM {table} WHERE id = ANY($1)", ids):
                by = Caller.without_account(row["company_id"], _AUDITED_AS)
                async with (
                    Database(db.url, snake_name(service)) as service_db,
                    service_db.transaction() as tx,
                ):
                    removed.append((await dead_letters.discard(tx, alerts, by, row["id"], reason)).id)
        typer.echo(f"Discarded {len(removed)}.")
        _refuse_unknown(ids, removed)

    with_database(folder, remove)
