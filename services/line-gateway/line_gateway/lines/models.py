"""The API's model of a line, and the path parameters that name one."""

from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import Field, computed_field

from floorline_contracts.base import Slug
from floorline_contracts.line_file import LineFile
from floorline_contracts.versioned import Versioned

#: A line's leader holds the lease `line/COMPANY/SITE/LINE`.
LEASE_KIND = "line"

SiteId = Annotated[Slug, Path(alias="siteId")]
LineId = Annotated[Slug, Path(alias="lineId")]
MachineId = Annotated[Slug, Path(alias="machineId")]


class Line(Versioned):
    id: str
    site_id: str
    line_id: str
    file: LineFile = Field(description="With its defaults filled in")
    version: int = Field(description="Rises with each change")
    created_at: datetime
    updated_at: datetime

    def versioned_content(self) -> object:
        return self.version, self.updated_at

    @computed_field(  # type: ignore[prop-decorator]
        description="A route through each process that takes jobs, by its first such machine, to the exit"
    )
    @property
    def default_stations(self) -> list[str]:
        return self.file.default_stations
