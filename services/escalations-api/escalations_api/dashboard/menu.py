"""The dashboard's pages, and who is offered each. It is the APIs that enforce access."""

from dataclasses import dataclass
from typing import Literal

from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.identity.caller import APPROVER, BUILT_IN, INTEGRATOR, QUALITY, Caller

#: Stands for any role that is not built in.
FLOOR = "floor"
EVERYBODY = (FLOOR, *BUILT_IN)


@dataclass(frozen=True)
class MenuPage:
    """Its script is static/pages/NAME.js. It may have a templates/NAME.html and a static/styles/NAME.css."""

    name: str
    title: str
    place: Literal["floor", "office"]
    roles: tuple[str, ...] = ()  # besides admin
    company_wide: bool = False  # its API refuses a role that is limited to a site or line

    @property
    def path(self) -> str:
        return "/" if self.name == "work" else f"/{self.name}"

    def is_offered_to(self, caller: Caller) -> bool:
        if self.roles == EVERYBODY:
            return True
        floor_roles = [role for role in access.roles_of(caller, "work") if role not in BUILT_IN]
        built_in = [role for role in self.roles if role != FLOOR]
        scope = access.to_act_as(caller, *built_in, *(floor_roles if FLOOR in self.roles else ()))
        return scope.covers() if self.company_wide else bool(scope)


PAGES = (
    MenuPage("work", phrase("My work"), "floor", EVERYBODY),
    MenuPage("line", phrase("Line board"), "floor", (FLOOR, INTEGRATOR, QUALITY)),
    MenuPage("pack", phrase("Pack"), "floor", (FLOOR, INTEGRATOR, QUALITY)),
    MenuPage("book", phrase("Book"), "floor", (FLOOR, INTEGRATOR)),
    MenuPage("overview", phrase("Overview"), "office", (FLOOR, QUALITY)),
    MenuPage("trace", phrase("Trace"), "office", (FLOOR, QUALITY)),
    MenuPage("holds", phrase("Holds"), "office", (FLOOR, QUALITY)),
    MenuPage("outbox", phrase("Write Outbox"), "office", (APPROVER, INTEGRATOR, QUALITY)),
    MenuPage("hooks", phrase("Transaction hooks"), "office"),
    MenuPage("scripts", phrase("Scripts"), "office"),
    MenuPage("executions", phrase("Executions"), "office", (QUALITY,), company_wide=True),
    MenuPage("webhooks", phrase("Webhooks"), "office", (INTEGRATOR, QUALITY), company_wide=True),
    MenuPage("setup", phrase("Setup"), "office"),
)
