"""Maps an entry to the data source that books it, and to the variables that fill that source's inputs."""

from outbox_sender.domain.entry import Entry
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.plex.sources import SourceName


def source_of(entry: Entry) -> SourceName:
    match entry.kind:
        case "container_move":
            return "containerMove" if entry.container else "masterUnitMove"
        case "master_unit_build":
            return "masterUnitBuild"
        case "container_status":
            return "containerStatus"
        case kind:
            return kind


def variables_of(entry: Entry, workcenter: Workcenter | None) -> dict[str, object]:
    return {f"request.{name}": value for name, value in entry.request.items()} | {
        "id": entry.id,
        "createdAt": f"{entry.created_at:%Y-%m-%dT%H:%M:%SZ}",
        "siteId": entry.site_id,
        "user": entry.user_name or None,
        "workcenter.id": entry.workcenter,
        "workcenter.plexKey": workcenter and workcenter.plex_key,
        "workcenter.plexCode": workcenter and workcenter.plex_code,
        "statusKey": entry.status_key,
        "eventKey": entry.event_key,
        "detailReasonKey": entry.detail_reason_key,
        "container": entry.container,
        "masterUnit": entry.master_unit,
        "containers": entry.containers and ",".join(entry.containers),
        "materialRequest": entry.material_request,
        "transportOrder": entry.transport_order,
    }
