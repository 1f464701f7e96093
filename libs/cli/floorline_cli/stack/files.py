"""Reads and writes the owner-only files that store a stack's ports and secrets."""

import secrets
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from floorline_cli.stack.programs import StackError
from floorline_runtime.private_files import write_private

ModelT = TypeVar("ModelT", bound=BaseModel)


def new_secret() -> str:
    """A random secret in hexadecimal, which needs no quoting in a URL or a configuration file."""
    return secrets.token_hex(24)


def save(path: Path, value: BaseModel) -> None:
    write_private(path, value.model_dump_json(indent=2, by_alias=True, exclude_none=True) + "\n")


def load_or_create(path: Path, model: type[ModelT]) -> ModelT:
    """Loads a model from its file. A missing file is first created from the model's defaults."""
    if not path.exists():
        save(path, model())
    try:
        return model.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise StackError(f"{path} cannot be read ({cause}). Correct it, and start again.") from None
