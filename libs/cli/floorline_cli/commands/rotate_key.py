"""The command `floorline rotate-key`."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from floorline_cli.commands.installation import StackFolder, is_deployment, with_database
from floorline_contracts.bus import SERVICES, snake_name

if TYPE_CHECKING:
    from floorline_runtime.db.database import Database
    from floorline_runtime.settings import KeySettings


def rotate_key(folder: StackFolder = None) -> None:
    """Re-encrypt every stored secret with FLOORLINE_SECRET_KEY. First restart the services with both keys."""
    from floorline_runtime.key_rotation import rotate, sealed_columns
    from floorline_runtime.vault import Vault

    async def work(db: "Database") -> None:
        keys = _keys(folder)
        services = [importlib.import_module(f"{snake_name(name)}.app").SERVICE for name in SERVICES]
        columns = sealed_columns(each for service in services for each in service.migration_sets())
        count = await rotate(db, Vault(keys), columns)
        if keys.old_secret_key is None:
            typer.echo("The key is unchanged. To change it, give the services a new one and the old one.")
        else:
            typer.echo(f"Secrets re-encrypted: {count}. Only earlier backups still need the old key.")

    with_database(folder, work)


def _keys(folder: Path | None) -> "KeySettings":
    from pydantic import SecretStr

    from floorline_cli.stack.folder import LocalStackFolder, StackAccess
    from floorline_runtime.settings import KeySettings, load

    if is_deployment(folder):
        return load(KeySettings)
    access_file = LocalStackFolder(folder or Path(".floorline")).access_file
    access = StackAccess.model_validate_json(access_file.read_bytes())
    return KeySettings.model_construct(
        secret_key=SecretStr(access.secret_key),
        old_secret_key=SecretStr(access.old_secret_key) if access.old_secret_key else None,
    )
