"""Compares each configured data source with Plex's own description of it. Nothing is booked."""

import asyncio

from pydantic import ValidationError

from floorline_contracts.base import Model
from outbox_sender.plex.client import Plex
from outbox_sender.plex.models import ConnectionCheck, SourceCheck
from outbox_sender.plex.outcomes import Down
from outbox_sender.plex.sources import BOOKING, DEFAULTS, Source, SourceName


class Described(Model):
    name: str
    required: bool = False


class Description(Model):
    name: str | None = None
    inputs: list[Described]
    outputs: list[Described] | None = None
    columns: list[Described] | None = None


def differences(name: SourceName, source: Source, description: Description) -> list[str]:
    theirs = [described.name for described in description.inputs]
    ours = [*source.inputs, *source.constants]
    problems = [
        f"Plex has no input {given}. It has: {', '.join(theirs) or 'none'}."
        for given in ours
        if given not in theirs
    ]
    problems += [
        f"Plex requires the input {described.name}. Give it in dataSources.{name}.inputs or .constants."
        for described in description.inputs
        if described.required and described.name not in ours
    ]
    offered = [described.name for described in (description.outputs or []) + (description.columns or [])]
    # A booking can do without its default outputs. One that somebody mapped is meant to be there.
    optional = DEFAULTS[name].outputs if name in BOOKING else {}
    if offered:
        problems += [
            f"Plex gives no {wanted}. It gives: {', '.join(offered)}."
            for wanted in source.outputs
            if wanted not in offered and wanted not in optional
        ]
    return problems


async def check(plex: Plex) -> ConnectionCheck:
    # One call first, so that a wrong password counts once towards locking the account, not ten times.
    down = await plex.probe()
    sources = await asyncio.gather(*(_check_source(plex, name, down) for name in plex.sources))
    return ConnectionCheck(ok=all(source.status != "problem" for source in sources), sources=sources)


async def _check_source(plex: Plex, name: SourceName, down: Down | None) -> SourceCheck:
    source = plex.sources[name]
    if source.id is None:
        return SourceCheck(name=name, id=None, status="not_set")
    async with plex.slots:
        answer = down or await plex.describe(name)
    plex_name = None
    if isinstance(answer, dict):
        try:
            description = Description.model_validate(answer)
            plex_name, problems = description.name, differences(name, source, description)
        except ValidationError:
            problems = ["Plex's answer does not describe a data source."]
    else:
        problems = [f"Plex did not describe it: {answer.reason.removesuffix('.')}."]
    status = "problem" if problems else "ok"
    return SourceCheck(name=name, id=source.id, status=status, plex_name=plex_name, problems=problems)
