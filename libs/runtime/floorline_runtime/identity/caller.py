"""The authenticated caller, and their grants. access.py decides what a grant allows."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import model_validator

from floorline_contracts.base import Input, Name, Slug

ADMIN = "admin"
APPROVER = "approver"
INTEGRATOR = "integrator"
QUALITY = "quality"
BUILT_IN = (ADMIN, APPROVER, INTEGRATOR, QUALITY)

Access = Literal["work", "park"]


class Grant(Input):
    """A role, perhaps for one site or line. `work` sees and answers its rows; `park` puts rows on it."""

    role: Name
    access: Access = "work"
    site_id: Slug | None = None
    line_id: Slug | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"role": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.line_id and not self.site_id:
            raise ValueError("a grant for one line needs its siteId too")
        if self.site_id and self.access == "work" and self.role in (ADMIN, INTEGRATOR):
            raise ValueError(f"{self.role} is a role of the whole company, and cannot be limited to a site")
        return self

    def as_written(self) -> "str | Grant":
        """The short form for storing and showing: just the role's name, for a company-wide `work` grant."""
        return self.role if self.access == "work" and self.site_id is None else self


@dataclass(frozen=True)
class Caller:
    company_id: str
    user_id: str
    name: str
    full_name: str
    grants: tuple[Grant, ...]
    is_machine: bool = False

    @classmethod
    def without_account(cls, company_id: str, name: str) -> Self:
        """For the audit record of a change that no request made, such as one from a file or a command."""
        return cls(company_id, user_id="", name=name, full_name=name, grants=())
