"""The pages, and who is offered each. The APIs decide what anybody may really do."""

from dataclasses import dataclass
from typing import Literal

from floorline_runtime.identity.caller import APPROVER, BUILT_IN, INTEGRATOR, QUALITY, Caller

#: Stands for any role that is not built in.
FLOOR = "floor"
EVERYBODY = (FLOOR, *BUILT_IN)


@dataclass(frozen=True)
class Page:
    """Its script is static/pages/NAME.js. It may have a templates/NAME.html and a static/styles/NAME.css."""

    name: str
    title: str
    place: Literal["floor", "office"]
    roles: tuple[str, ...] = ()  # besides admin

    @property
    def path(self) -> str:
        return "/" if self.name == "work" else f"/{self.name}"

    def is_for(self, caller: Caller) -> bool:
        held = {
            grant.role if grant.role in BUILT_IN else FLOOR
            for grant in caller.grants
            if grant.access == "work"
        }
        return caller.is_admin or self.roles == EVERYBODY or not held.isdisjoint(self.roles)


PAGES = (
    Page("work", "My work", "floor", EVERYBODY),
    Page("line", "Line board", "floor", (FLOOR, INTEGRATOR, QUALITY)),
    Page("book", "Book", "floor", (FLOOR, INTEGRATOR)),
    Page("overview", "Overview", "office", (FLOOR, QUALITY)),
    Page("trace", "Trace", "office", (FLOOR, QUALITY)),
    Page("outbox", "Write Outbox", "office", (APPROVER, INTEGRATOR, QUALITY)),
    Page("hooks", "Transaction hooks", "office"),
    Page("scripts", "Scripts", "office"),
    Page("executions", "Executions", "office", (QUALITY,)),
    Page("webhooks", "Webhooks", "office", (INTEGRATOR, QUALITY)),
    Page("setup", "Setup", "office"),
)
