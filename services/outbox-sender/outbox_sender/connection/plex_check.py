"""Compares each configured data source with Plex's own description of it. Nothing is booked."""

import asyncio

from pydantic import ValidationError

from floorline_contracts.base import JsonObject, Model
from outbox_sender.connection.models import ConnectionCheck, SourceCheck
from outbox_sender.domain.outcomes import Down, Refused, Unknown
from outbox_sender.erp.errors import ErpDown
from outbox_sender.plex.client import PlexClient
from outbox_sender.plex.connector import PlexConnector
from outbox_sender.plex.sources import BOOKING_SOURCES, DEFAULTS, SourceName


class DescribedField(Model):
    name: str
    required: bool = False


class SourceDescription(Model):
    name: str | None = None
    inputs: list[DescribedField]
    outputs: list[DescribedField] | None = None
    columns: list[DescribedField] | None = None


def _differences(plex: PlexClient, name: SourceName, description: SourceDescription) -> list[str]:
    source = plex.sources[name]
    plex_inputs = [described.name for described in description.inputs]
    our_inputs = [*source.inputs, *source.constants]
    problems = [
        f"Plex has no input {input_name}. It has: {', '.join(plex_inputs) or 'none'}."
        for input_name in our_inputs
        if input_name not in plex_inputs
    ]
    problems += [
        f"Plex requires the input {described.name}. Give it in dataSources.{name}.inputs or .constants."
        for described in description.inputs
        if described.required and described.name not in our_inputs
    ]
    offered = [described.name for described in (description.outputs or []) + (description.columns or [])]
    # A booking source may lack its default outputs, but not one that an admin has mapped.
    optional = DEFAULTS[name].outputs if name in BOOKING_SOURCES else {}
    if name == "containerRead" and plex.sources["containerStatus"].id is None:
        optional = {"Container_Status": "status"}  # only the read-back of a status change uses it
    if offered:
        problems += [
            f"Plex gives no {output}. It gives: {', '.join(offered)}."
            for output in source.outputs
            if output not in offered and output not in optional
        ]
    return problems


async def check_sources(plex: PlexConnector) -> ConnectionCheck:
    down = await plex.probe()
    sources = await asyncio.gather(*(_check_source(plex, name, down) for name in plex.client.sources))
    return ConnectionCheck(ok=all(source.status != "problem" for source in sources), sources=sources)


async def _describe(plex: PlexConnector, name: SourceName) -> JsonObject | Refused | Unknown | Down:
    try:
        async with plex.slot():
            return await plex.client.describe(name)
    except ErpDown as error:
        return error.down


async def _check_source(plex: PlexConnector, name: SourceName, down: Down | None) -> SourceCheck:
    source = plex.client.sources[name]
    if source.id is None:
        return SourceCheck(name=name, id=None, status="not_set")
    answer = down or await _describe(plex, name)
    plex_name = None
    if isinstance(answer, dict):
        try:
            description = SourceDescription.model_validate(answer)
            plex_name, problems = description.name, _differences(plex.client, name, description)
        except ValidationError:
            problems = ["Plex's answer does not describe a data source."]
    else:
        problems = [f"Plex did not describe it: {answer.reason.removesuffix('.')}."]
    status = "problem" if problems else "ok"
    return SourceCheck(name=name, id=source.id, status=status, plex_name=plex_name, problems=problems)
