"""Marks the endpoints that a dry run may call, and lets them see that one is under way."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from floorline_contracts.base import JsonObject

SETUP_CHANGE_KEY = "x-setup-change"

#: The `openapi_extra` of an endpoint that changes the set-up. Everything that such an endpoint does must be
#: undone by a rollback: it writes in the request's own task, and calls no other system.
SETUP_CHANGE: JsonObject = {SETUP_CHANGE_KEY: True}

_changed_secrets: ContextVar[list[str] | None] = ContextVar("changed_secrets", default=None)


@contextmanager
def dry_call() -> Iterator[list[str]]:
    """Surrounds one call of a dry run, and collects the fields whose secrets it changes."""
    changed: list[str] = []
    token = _changed_secrets.set(changed)
    try:
        yield changed
    finally:
        _changed_secrets.reset(token)


def is_dry_run() -> bool:
    return _changed_secrets.get() is not None


def compare_secret(field: str, stored: str | None, given: str | None) -> None:
    if given is not None and given != stored:
        note_changed_secret(field)


def note_changed_secret(field: str) -> None:
    """Tells a dry run that a secret has changed, which no answer shows. Otherwise it does nothing."""
    if (changed := _changed_secrets.get()) is not None:
        changed.append(field)
