"""The HTTP endpoint with which somebody at a station calls for help."""

from fastapi import APIRouter
from pydantic import Field

from escalations_api.domain import help_calls
from escalations_api.escalations import ladders, recipients
from escalations_api.escalations.user_commands import UserCommands
from floorline_contracts.base import Input, Name, Slug
from floorline_contracts.escalations import Escalation
from floorline_contracts.facets import HelpFacets
from floorline_contracts.ladders import HelpKind
from floorline_contracts.lines import LadderRules
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import Json, api_router
from floorline_runtime.identity.caller import ADMIN
from floorline_runtime.problems import Invalid

_LATEST_CALL = """
SELECT key FROM escalations
WHERE company_id = $1 AND type = 'help' AND subtype = $2 AND metadata @> $3 AND creator_id IS NULL
ORDER BY status = 'pending' DESC, id DESC LIMIT 1
"""


class HelpCall(Input):
    kind: HelpKind
    site_id: Slug
    line_id: Slug
    station_id: Name = Field(description="A machine's id, or the role of a person's station")


def routes(db: Database, commands: UserCommands) -> APIRouter:
    api = api_router("Rows")

    @api.post(
        "/api/help",
        status_code=201,
        response_model=Escalation,
        responses={200: {"model": Escalation, "description": "The station's call that is already waiting"}},
    )
    async def call_for_help(caller: Anyone, body: HelpCall) -> Json:
        """Raises an urgent `help` row. A station has one of each kind at a time. Cancel it to withdraw."""
        access.to_call_for_help(caller).require(body.site_id, body.line_id)
        rules = await ladders.of_line(db, caller.company_id, body.site_id, body.line_id)
        if rules.stations is not None and body.station_id not in rules.stations:
            text = phrase(
                "{line} has no station {station}. Sign in at another.",
                line=body.line_id,
                station=body.station_id,
            )
            raise Invalid(text, field="stationId")
        facets = HelpFacets(
            siteId=body.site_id, lineId=body.line_id, stationId=body.station_id, calledBy=caller.full_name
        )
        call = help_calls.new_call(body.kind, await _role_to_call(db, caller.company_id, body, rules), facets)
        latest = await db.value(_LATEST_CALL, caller.company_id, body.kind, body.model_dump(exclude={"kind"}))
        call.key = latest or help_calls.key_after(facets, body.kind, None)
        while True:
            status, escalation = await commands.create_on_behalf(caller, call)
            if escalation.status == "pending":
                return Json(escalation, status)
            call.key = help_calls.key_after(facets, body.kind, escalation.id)

    return api


async def _role_to_call(db: Database, company_id: str, call: HelpCall, rules: LadderRules) -> str:
    """A call to a role that nobody has would wait unseen, so it goes to the next one that somebody has."""
    for role in (rules.help.role_for(call.kind), *(step.role for step in rules.steps)):
        if await recipients.with_role(db, company_id, role, call.site_id, call.line_id):
            return role
    return ADMIN
