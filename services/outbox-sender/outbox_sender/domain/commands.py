"""What a caller can ask for: a new write or move, or a decision on one. These are also the API's bodies."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from floorline_contracts.base import Input, JsonObject, Key, Name, Slug, StrictPlexKey, Text
from floorline_contracts.writes import MaterialMoveKind, PlantRule, WriteKind

Ids = Annotated[list[Name], Field(min_length=1, max_length=1000)]
Attempt = Annotated[int, Field(ge=1, strict=True)]


class NewWrite(Input):
    kind: WriteKind
    workcenter: Name
    request: JsonObject = Field(
        {},
        description="status: `{description?}`. scrap: `{quantity, reason, container, description?}`."
        " production: `{quantity, containerStatus?, description?}`.",
    )
    status_key: StrictPlexKey | None = None
    event_key: StrictPlexKey | None = None
    detail_reason_key: StrictPlexKey | None = None
    unit_id: Name | None = None
    correlation_id: Key | None = None


def _check_serials(serials: list[str]) -> list[str]:
    """Plex is given the serial numbers as one comma-separated text."""
    if len(set(serials)) < len(serials) or any("," in serial for serial in serials):
        raise ValueError("must name each container once, and none with a comma")
    return serials


class NewMove(Input):
    kind: MaterialMoveKind
    container: Name | None = None
    master_unit: Name | None = None
    containers: Annotated[Ids, AfterValidator(_check_serials)] | None = Field(
        None, description="What a master unit is built from. On its move, it keeps their own moves in order."
    )
    material_request: Name | None = None
    transport_order: Name | None = None
    request: JsonObject = Field({}, description="container_move: `{location}`. master_unit_build: none.")
    workcenter: Name | None = Field(None, description="The workcenter that it serves, which gives its site")
    site_id: Slug | None = None
    correlation_id: Key | None = None

    @model_validator(mode="after")
    def _check_subject(self) -> Self:
        if self.kind == "master_unit_build":
            if self.container or not self.containers:
                raise ValueError("a master_unit_build takes `containers`, a list, and no `container`")
        elif bool(self.container) == bool(self.master_unit) or (self.container and self.containers):
            raise ValueError("a container_move takes either `container` or `masterUnit`")
        return self


class Remark(Input):
    note: Text | None = None


class Sighting(Input):
    """What the person who decides saw of a write or a move. If that is out of date, nothing changes."""

    attempt: Attempt = Field(1, description="The `attempt` that you saw. Needed for any but the first")
    seen_request: JsonObject | None = Field(None, description="The `request` that you saw")


class Decision(Remark, Sighting):
    pass


class Retry(Remark):
    waive: list[PlantRule] = Field([], max_length=3, description="Plant rules that this attempt may break")


class Settlement(Remark):
    booked: bool = Field(strict=True, description="Whether you found it in the ERP")
