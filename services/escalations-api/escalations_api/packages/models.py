"""The requests and responses of the packages API."""

from typing import Self

from pydantic import Field, model_validator

from escalations_api.trace.models import PackageSummary, ScannedName, TracedUnit
from floorline_contracts.base import Input

MAX_PER_CALL = 5000


class PackingBody(Input):
    units: list[ScannedName] = Field([], max_length=MAX_PER_CALL, description="Ids or container numbers")
    packages: list[ScannedName] = Field([], max_length=MAX_PER_CALL)

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.units or self.packages):
            raise ValueError("give some units or packages")
        return self


class Package(PackageSummary):
    units: list[TracedUnit] = Field(description="Those that are directly in it, by id")
    packages: list[PackageSummary] = Field(description="Those that are directly in it, by id")


class PackingResult(Package):
    changed: bool = Field(description="False for a repeat")
