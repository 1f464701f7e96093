"""Who may see a line, and who may run routes on it."""

from floorline_contracts.line_file import LineFile
from floorline_runtime.identity.caller import INTEGRATOR, QUALITY, Caller
from floorline_runtime.problems import Forbidden


def may_see(caller: Caller, line: LineFile) -> bool:
    roles = {INTEGRATOR, QUALITY, *line.people, *(spec.role for spec in line.machines)}
    return any(caller.may(role, line.site_id, line.line_id) for role in roles)


def check_may_see(caller: Caller, line: LineFile) -> None:
    if not may_see(caller, line):
        raise Forbidden(f"This needs one of the roles of {line.line_id}, or {INTEGRATOR} or {QUALITY}.")


def check_may_run(caller: Caller, line: LineFile) -> None:
    if not any(caller.may(role, line.site_id, line.line_id) for role in (INTEGRATOR, line.roles.operator)):
        raise Forbidden(f"This needs the role {line.roles.operator} on {line.line_id}, or {INTEGRATOR}.")
