"""The alerts about a line's connector: that it is not working, and that it has changed."""

from datetime import datetime

from floorline_contracts.base import new_id, now
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import ConnectorFacets, EscalationType
from floorline_contracts.keys import AlertKey, LineKey
from floorline_contracts.line_file import LineFile
from floorline_contracts.phrases import name_list, phrase
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Tx
from floorline_runtime.identity.caller import ADMIN
from line_gateway.domain.forms import NOTE_FORM

DOWN_KIND = "connector-down"
_CHANGED_KIND = "connector-changed"
_MAX_NAMED_MACHINES = 10


async def report_trouble(
    alerts: Alerts, tx: Tx, line_key: str, trouble: str | None, last_seen: datetime | None
) -> None:
    """Opens or amends the line's alert, or closes it if `trouble` is None."""
    (company_id, site_id, line_id), key = LineKey.parse(line_key), AlertKey(DOWN_KIND, line_key)
    if trouble is None:
        await alerts.close(tx, company_id, key, "The line's connector works, or the line needs none.")
        return
    escalation = NewEscalation(
        role=ADMIN,
        type=EscalationType.CONNECTOR_DOWN,
        priority=1,
        description=f"Nothing is coming in from the PLCs of {line_id} at {site_id}. {trouble}"[:4000],
        metadata=dict(ConnectorFacets(siteId=site_id, lineId=line_id, since=last_seen)),
    )
    if not await alerts.open(tx, company_id, key, escalation):
        await alerts.amend(tx, company_id, key, escalation)


async def report_change(
    alerts: Alerts, tx: Tx, company_id: str, file: LineFile, last_seen: datetime | None
) -> None:
    """The new connector counts from a new baseline, so a person must account for the parts in between."""
    machines = name_list(file.sources, _MAX_NAMED_MACHINES)
    seconds = max(1, round((now() - last_seen).total_seconds())) if last_seen else None
    span = phrase("since the last one fell silent")
    if seconds:
        span = (
            phrase("in the {seconds} s before", seconds=seconds)
            if seconds < 120
            else phrase("in the {seconds} minutes before", seconds=f"{seconds // 60:,}")
        )
    escalation = NewEscalation(
        role=file.roles.operator,
        type=EscalationType.CONNECTOR_CHANGED,
        priority=2,
        description=(
            phrase(
                "Another connector has taken over {machines_list}. Parts made {span_phrase}, or since a "
                "machine went offline, may not have been counted. Compare the containers with their counts, "
                "and book what is missing.",
                machines_list=machines,
                span_phrase=span,
            )
        ),
        metadata=dict(
            ConnectorFacets(siteId=file.site_id, lineId=file.line_id, since=last_seen, mayLackResults=True)
        ),
        form_schema=NOTE_FORM,
    )
    await alerts.open(tx, company_id, AlertKey(_CHANGED_KIND, new_id("change")), escalation)
