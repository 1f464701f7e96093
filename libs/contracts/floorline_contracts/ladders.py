"""A line's escalation ladder, and the roles that answer its calls for help."""

from typing import Literal

from pydantic import Field

from floorline_contracts.base import Duration, Input, Name

MAX_LADDER_STEPS = 10

HelpKind = Literal["maintenance", "quality", "material"]


class LadderStep(Input):
    after: Duration = Field(description="Counted from the start, not from the step before")
    role: Name


class HelpRoles(Input):
    """The role that gets each kind of call."""

    maintenance: Name = "maintenance"
    quality: Name = "quality"
    material: Name = "material"

    def role_for(self, kind: HelpKind) -> str:
        role: str = getattr(self, kind)
        return role
