"""The `stop-reason` escalation, which asks a line's operator why a machine stopped."""

from collections.abc import Sequence
from datetime import datetime

from escalations_api.domain.commands import EscalationChange
from escalations_api.domain.downtime import MachineStop
from escalations_api.domain.machine_facts import LoggedMachineFact, MachineFactKind, MachineKey
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, StopReasonFacets
from floorline_contracts.phrases import phrase

#: By then the shift that saw the stop has gone home. A supervisor can still give its reason.
_TIMEOUT = "24h"
_MAX_HINT_LENGTH = 300


def question(machine: MachineKey, stop: MachineStop, role: str, reasons: Sequence[str]) -> NewEscalation:
    facets: StopReasonFacets = {
        "siteId": machine.site_id,
        "lineId": machine.line_id,
        "machineId": machine.machine_id,
        "stoppedSince": stop.start,
    }
    description = phrase("Why did {machine} stop?", machine=machine.machine_id)
    if stop.hint:
        facets["hint"] = stop.hint[:_MAX_HINT_LENGTH]
        description += " " + phrase("It reported: {hint_text}", hint_text=facets["hint"])
    return NewEscalation(
        role=role,
        type=EscalationType.STOP_REASON,
        description=description,
        priority=3,
        metadata=dict(facets),
        timeout=_TIMEOUT,
        form_schema={
            "type": "object",
            "required": ["reason"],
            "properties": {"reason": {"title": phrase("Reason"), "enum": list(reasons)}},
        },
    )


def answer_in(change: EscalationChange) -> LoggedMachineFact | None:
    """The fact that the change adds, if it is a person's answer to such a question."""
    asked = change.escalation
    is_answer = change.action == "resolved" and change.by_user and asked.creator_id is None
    if not (is_answer and asked.type == EscalationType.STOP_REASON and asked.resolution):
        return None
    facets = asked.metadata
    return LoggedMachineFact.about(
        MachineKey(asked.company_id, facets["siteId"], facets["lineId"], facets["machineId"]),
        MachineFactKind.STOP_REASON,
        change.by,
        datetime.fromisoformat(facets["stoppedSince"]),
        change.at,
        {"reason": asked.resolution["reason"], "rowId": asked.id},
    )
