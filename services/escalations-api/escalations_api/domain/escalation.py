"""An escalation as this service stores it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from escalations_api.domain.journal import decompress
from floorline_contracts.escalations import Escalation

#: The `action` of an entry in an escalation's history. Its creation is recorded as `parked`.
HistoryAction = Literal[
    "parked",
    "claimed",
    "released",
    "reassigned",
    "escalated",
    "amended",
    "item-added",
    "resolved",
    "cancelled",
    "expired",
    "carried-out",
    "not-carried-out",
]


class StoredEscalation(Escalation):
    """An escalation with its internal columns, which responses and events leave out."""

    company_id: str = Field(exclude=True)
    site_id: str | None = Field(exclude=True)
    line_id: str | None = Field(exclude=True)
    #: The names of the facets that its creator set, which other people's items may not change.
    #: They are stored only while it is pending.
    creator_facets: list[str] = Field(exclude=True)
    #: Account ids, since a name can pass to another account. None if a service created or claimed it.
    creator_id: str | None = Field(exclude=True)
    claimant_id: str | None = Field(exclude=True)
    escalates_at: datetime | None = Field(exclude=True)
    ladder_began_at: datetime | None = Field(None, exclude=True)
    #: Names what it is about, so that a successor can go on with its ladder. See `ladder.trouble_of`.
    trouble: str | None = Field(None, exclude=True)
    item_count: int = Field(exclude=True)
    item_bytes: int = Field(exclude=True)
    journal: Annotated[bytes, AfterValidator(decompress)] = Field(b"", exclude=True)
    journal_full: bool = Field(False, exclude=True)
