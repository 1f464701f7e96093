"""A workcenter: its key in the ERP, its plant rules, and the choices that it offers people."""

from pydantic import ConfigDict, Field

from floorline_contracts.base import Input, Name, Quantity, Slug, StrictPlexKey
from floorline_contracts.versioned import Versioned
from floorline_contracts.writes import WriteKind


class WorkcenterStatus(Input):
    name: Name
    key: StrictPlexKey


class NewWorkcenter(Input):
    site_id: Slug
    plex_key: StrictPlexKey | None = Field(None, description="Its Workcenter_Key. Only Plex needs it")
    plex_code: Name | None = Field(None, description="Its code in the ERP: in Plex, its Workcenter_Code")
    active: bool = Field(True, description="Plant rule: an inactive workcenter's writes are refused")
    require_operator: bool = Field(False, description="Plant rule: somebody must be clocked in, in Plex")
    max_quantity: Quantity | None = Field(None, description="Plant rule: the most that one write may book")
    approve: list[WriteKind] = Field([], max_length=3, description="The kinds that wait for approval")
    statuses: list[WorkcenterStatus] = Field(
        [], max_length=200, description="The ERP's statuses to offer people"
    )
    scrap_reasons: list[Name] = Field([], max_length=500, description="The scrap reasons to offer people")


class Workcenter(NewWorkcenter, Versioned):
    model_config = ConfigDict(extra="ignore")

    id: str = Field(description="Its name in Floorline, as writes and line files give it")
