"""What has been pruned from the log, so that a report which reaches into it can say so."""

from datetime import datetime
from enum import StrEnum

from floorline_runtime.db.database import Queries
from floorline_runtime.tombstones import Tombstones

#: The ids, container numbers and packages of the units whose genealogy is pruned.
PRUNED_UNITS = Tombstones("unit")
#: The lots that those units consumed, and the `stored_keys` of each.
PRUNED_USES = Tombstones("lot")
PRUNED_SPELLINGS = Tombstones("spelling")

_ADVANCE = """
INSERT INTO horizons VALUES ($1, $2)
ON CONFLICT (name) DO UPDATE SET pruned_before = greatest(horizons.pruned_before, $2)
"""
_READ = "SELECT pruned_before FROM horizons WHERE name = $1"


class Horizon(StrEnum):
    """It is advanced before records are deleted, so a report must read it after them, or in one snapshot."""

    FACTS = "facts"
    GENEALOGY = "genealogy"
    MACHINE_HISTORY = "machine history"

    async def advance(self, db: Queries, to: datetime) -> None:
        await db.execute(_ADVANCE, self, to)

    async def read(self, db: Queries) -> datetime | None:
        pruned_before: datetime | None = await db.value(_READ, self)
        return pruned_before
