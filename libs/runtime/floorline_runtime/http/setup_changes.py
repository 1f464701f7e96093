"""Marks the endpoints that a dry run may call, and lets them see that one is under way."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from floorline_contracts.base import JsonObject

SETUP_CHANGE_KEY = "x-setup-change"

#: The `openapi_extra` of an endpoint that changes the set-up. Everything that such an endpoint does must be
#: undone by a rollback: it writes in the request's own task, and calls no other system.
SETUP_CHANGE: JsonObject = {SETUP_CHANGE_KEY: True}


@dataclass
class SecretFindings:
    """What one call of a dry run has learned of secrets, which no answer shows. Each list names fields."""

    changed: list[str] = field(default_factory=list)
    #: The value differs from the one that the call's own record has.
    unlike_own: list[str] = field(default_factory=list)
    #: The value differs from those that other records have.
    unlike_others: list[str] = field(default_factory=list)


_findings: ContextVar[SecretFindings | None] = ContextVar("secret_findings", default=None)


@contextmanager
def dry_call() -> Iterator[SecretFindings]:
    """Surrounds one call of a dry run."""
    findings = SecretFindings()
    token = _findings.set(findings)
    try:
        yield findings
    finally:
        _findings.reset(token)


def is_dry_run() -> bool:
    return _findings.get() is not None


def secret_findings() -> SecretFindings:
    """Outside a dry run, whatever is added to them is dropped."""
    return _findings.get() or SecretFindings()


def compare_secret(name: str, stored: str | None, given: str | None) -> None:
    if given is not None and given != stored:
        secret_findings().changed.append(name)
        if stored is not None:
            secret_findings().unlike_own.append(name)
