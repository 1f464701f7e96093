"""A site as the API shows it."""

from datetime import datetime

from pydantic import Field

from escalations_api.domain.calendar import Shift
from floorline_contracts.versioned import Versioned


class Site(Versioned):
    site_id: str
    time_zone: str
    shifts: list[Shift]
    updated_at: datetime = Field(description="When this calendar was saved")
