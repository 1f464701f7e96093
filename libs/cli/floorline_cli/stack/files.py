"""The small private files in which a stack remembers its ports and secrets."""

import os
import secrets
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from floorline_cli.stack.programs import StackError

Saved = TypeVar("Saved", bound=BaseModel)


def new_secret() -> str:
    """Hexadecimal, so that it needs no quoting in a URL or a configuration file."""
    return secrets.token_hex(24)


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, readable by its owner alone. A crash leaves the old one or the new."""
    draft = path.with_name(f".{path.name}.new")
    with os.fdopen(
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8"
    ) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def save(path: Path, value: BaseModel) -> None:
    write_private(path, value.model_dump_json(indent=2, by_alias=True, exclude_none=True) + "\n")


def remembered(path: Path, model: type[Saved]) -> Saved:
    """What the file holds. On first use that is the model's defaults, which are saved."""
    if not path.exists():
        save(path, model())
    try:
        return model.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise StackError(f"{path} cannot be read ({cause}). Correct it, and start again.") from None
