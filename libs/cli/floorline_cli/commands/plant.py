"""The commands `floorline export` and `floorline apply`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from floorline_cli.commands import line_support
from floorline_cli.commands.broker import CaFileOption
from floorline_cli.commands.installation import fail

PlantFolder = Annotated[Path, typer.Argument(metavar="FOLDER", file_okay=False)]

#: The exit status of an apply that has withheld an address. 1 is a failure, and 2 a wrong command line.
_INCOMPLETE = 3


@contextmanager
def _reporting_mistakes() -> Iterator[None]:
    from floorline_cli.plant_files.kind import Mistakes

    try:
        yield
    except Mistakes as mistakes:
        raise fail("\n".join([*mistakes.args, "Nothing was changed."])) from None
    except OSError as error:
        raise fail(f"{error.filename or 'FOLDER'}: {error.strerror}.") from None


def export(
    plant: PlantFolder,
    folder: line_support.FolderOption = None,
    url: line_support.UrlOption = None,
    token: line_support.TokenOption = None,
    ca_file: CaFileOption = None,
) -> None:
    """Write the company's whole set-up to a folder, with secrets as names of environment variables."""
    from floorline import Client
    from floorline_cli.plant_files.install import admin_name, read_install
    from floorline_cli.plant_files.writer import write_folder

    async def export_plant(api: Client) -> None:
        await admin_name(api)
        installed = await read_install(api)
        result = write_folder(plant, installed, os.environ)
        for file in result.removed:
            typer.echo(f"Removed {file}")
        count = sum(map(len, installed.values()))
        typer.echo(f"Exported to {plant}. Records: {count:,}. Files written: {len(result.written):,}.")

    with _reporting_mistakes():
        stack = line_support.read_stack_unless_url(folder, url)
        line_support.run_as_admin(stack, url, token, ca_file, export_plant)


def apply(
    plant: PlantFolder,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check, and show the difference.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove the records that the files lack.")] = False,
    use_address: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Let this file of the folder point the install at a new address."),
    ] = None,
    use_all_addresses: Annotated[
        bool, typer.Option("--use-all-addresses", help="Let every file do so, as for a copy of an install.")
    ] = False,
    keep_address: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Accept that this file's address is not for this install."),
    ] = None,
    folder: line_support.FolderOption = None,
    url: line_support.UrlOption = None,
    token: line_support.TokenOption = None,
    ca_file: CaFileOption = None,
) -> None:
    """Make the company's set-up match a folder from `export`. If any file is wrong, nothing is changed."""
    from floorline import Client
    from floorline_cli.plant_files import applier, differences
    from floorline_cli.plant_files.install import admin_name, read_install
    from floorline_cli.plant_files.planner import ApplyOptions, make_plan
    from floorline_cli.plant_files.reader import read_folder

    used, kept = (
        [str(file).removeprefix(f"{plant}/") for file in given or []] for given in (use_address, keep_address)
    )
    options = ApplyOptions(prune, used, use_all_addresses, kept)

    async def apply_plant(api: Client) -> None:
        plan = make_plan(await admin_name(api), await read_install(api), in_files, options)
        changes = await applier.check(api, plan)
        for change in changes:
            typer.echo("\n".join(differences.describe(change)))
        for note in plan.notes:
            typer.secho(note, fg="yellow")
        unmatched = {record.file for record in plan.withheld}.difference(kept)
        if not changes:
            typer.echo("Nothing was changed." if unmatched else "Nothing to change.")
        elif dry_run:
            typer.echo(f"Changes to make: {len(changes):,}. This was a dry run, so nothing was changed.")
        else:
            await applier.make(api, plan, changes)
            typer.echo(f"Changes made: {len(changes):,}.")
        if not (dry_run and changes):
            await line_support.print_warnings(api)
        if unmatched:
            typer.secho(
                f"The install does not match {', '.join(sorted(unmatched))}. Give each --use-address, or"
                " --keep-address if its address is not for this install.",
                fg="red",
                err=True,
            )
            raise typer.Exit(_INCOMPLETE)

    with _reporting_mistakes():
        in_files = read_folder(plant, os.environ)
        stack = line_support.read_stack_unless_url(folder, url)
        line_support.run_as_admin(stack, url, token, ca_file, apply_plant)
