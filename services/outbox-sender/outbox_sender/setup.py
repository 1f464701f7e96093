"""All that a company has set up for sending, kept in memory for as long as its revision stands."""

from dataclasses import dataclass

from floorline_runtime.db.database import Database, Tx
from outbox_sender.plex.client import Plex, Plexes
from outbox_sender.plex.models import StoredConnection
from outbox_sender.workcenters.models import Workcenter

HELD = "SELECT company_id FROM pauses UNION ALL SELECT company_id FROM outages WHERE holds"


@dataclass(frozen=True)
class Setup:
    revision: int
    held: bool
    plex: Plex | None
    workcenters: dict[str, Workcenter]


async def revise(tx: Tx, company_id: str) -> int:
    """Begins every change of set-up. A sender's decision made under an older revision is not stored."""
    revision: int = await tx.value(
        "INSERT INTO revisions VALUES ($1, 1)"
        " ON CONFLICT (company_id) DO UPDATE SET revision = revisions.revision + 1 RETURNING revision",
        company_id,
    )
    return revision


class Setups:
    def __init__(self, db: Database, plexes: Plexes) -> None:
        self._db = db
        self._plexes = plexes
        self._known: dict[str, Setup] = {}

    async def current(self, company_id: str) -> Setup:
        revision = await self._db.value("SELECT revision FROM revisions WHERE company_id = $1", company_id)
        return await self.at(company_id, revision or 0)

    async def at(self, company_id: str, revision: int) -> Setup:
        """`revision` was read first, so what is loaded here is at least as new."""
        setup = self._known.get(company_id)
        if setup is None or setup.revision != revision:
            setup = self._known[company_id] = await self._load(company_id, revision)
        return setup

    async def _load(self, company_id: str, revision: int) -> Setup:
        async with self._db.transaction() as tx:
            held = await tx.value(f"SELECT $1 IN ({HELD})", company_id)
            stored = await tx.first(
                StoredConnection, "SELECT * FROM connections WHERE company_id = $1", company_id
            )
            workcenters = await tx.all(
                Workcenter, "SELECT * FROM workcenters WHERE company_id = $1", company_id
            )
        plex = self._plexes.connect(stored) if stored else None
        return Setup(revision, held, plex, {workcenter.id: workcenter for workcenter in workcenters})
