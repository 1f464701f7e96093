"""Who may have a report. Each is whole, or refused."""

from collections.abc import Iterable

from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import Forbidden


def may_trace(caller: Caller) -> bool:
    return caller.is_admin or any(grant.role == QUALITY and grant.access == "work" for grant in caller.grants)


def check_role(caller: Caller) -> None:
    if not may_trace(caller):
        raise Forbidden(f"This needs the role {QUALITY}. Ask an admin to grant it.")


def check_reach(caller: Caller, subject: str, places: Iterable[tuple[str | None, str | None]]) -> None:
    if not all(caller.may(QUALITY, *place) for place in set(places)):
        raise Forbidden(
            f"The trace of {subject} goes beyond your sites and lines, and part of one would mislead."
            f" Ask somebody whose {QUALITY} role covers the whole company.",
            code="report-not-whole",
        )
