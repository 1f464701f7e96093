"""`create-company` and `reset-password`. They use the database directly, for when nobody can sign in."""

from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from floorline_cli.commands import demo_plant
from floorline_cli.commands.installation import StackFolder, with_database
from floorline_contracts.base import Name, explain

if TYPE_CHECKING:
    from floorline_runtime.db.database import Database


def _validate_name(text: str) -> str:
    try:
        return TypeAdapter(Name).validate_python(text)
    except ValidationError as error:
        raise typer.BadParameter(explain(error)) from None


def create_company(
    name: Annotated[str, typer.Argument(callback=_validate_name, help="The company's name.")],
    admin: Annotated[
        str, typer.Option(callback=_validate_name, help="The first admin's user name.")
    ] = "admin",
    first: Annotated[bool, typer.Option("--first", help="Do nothing if there is a company already.")] = False,
    folder: StackFolder = None,
) -> None:
    """Create a company and its first admin, and show the password and a token once."""
    from floorline_runtime.identity import passwords, setup

    async def create(db: "Database") -> None:
        # The demo's company does not count: Compose's demo profile creates it before `make deploy` runs this.
        if first and await db.value(
            "SELECT true FROM companies WHERE name <> $1 LIMIT 1", demo_plant.COMPANY
        ):
            return
        password = passwords.generate()
        created = await setup.create_company(db, name, admin=admin, password=password)
        typer.echo(f"Company   {name}\nUser      {admin}\nPassword  {password}\nToken     {created.token}")

    with_database(folder, create)


def reset_password(
    user: Annotated[str, typer.Argument(help="The user's name.")],
    company: Annotated[str | None, typer.Option(help="Needed only if several have such a user.")] = None,
    folder: StackFolder = None,
) -> None:
    """Give a user a new generated password, and sign them out everywhere."""
    from floorline_runtime.identity import setup

    async def reset(db: "Database") -> None:
        typer.echo(f"Password  {await setup.reset_password(db, user, company)}")

    with_database(folder, reset)
