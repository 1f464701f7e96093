"""Keeps a copy of each site's time zone, from which scripts get the plant's local time."""

from floorline_contracts.sites import SiteDeclared
from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Tx

_SAVE = """
INSERT INTO site_time_zones (company_id, site_id, time_zone) VALUES ($1, $2, $3)
ON CONFLICT (company_id, site_id) DO UPDATE SET time_zone = excluded.time_zone
"""


async def on_site_declared(tx: Tx, events: list[SiteDeclared]) -> None:
    for event in events:
        await bump_revision(tx, event.company_id)
        await tx.execute(_SAVE, event.company_id, event.site_id, event.time_zone)
