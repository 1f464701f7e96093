"""What the sender asks Plex. These calls book nothing, so they can be repeated."""

import asyncio
from collections.abc import Mapping
from typing import Any

from floorline_contracts.base import JsonObject
from outbox_sender.plex.client import Plex
from outbox_sender.plex.outcomes import Accepted, Down, Unknown, text_of
from outbox_sender.plex.sources import SourceName

_WAITS_SEC = (0.2, 1.0)


class CannotTell(Exception):
    """Its message is the cause. `down` is given if that is an outage, which can be waited out."""

    def __init__(self, reason: str, down: Down | None = None) -> None:
        super().__init__(reason)
        self.down = down


async def anyone_clocked_in(plex: Plex, variables: Mapping[str, object]) -> bool:
    answer = await _ask(plex, "operators", variables)
    return any(text_of(_fact(row, "operators", "operators") or None) for row in answer.rows)


async def container_location(plex: Plex, container: str) -> dict[str, str]:
    """The container and where it is, or nothing for an unknown serial number."""
    answer = await _ask(plex, "containerRead", {"container": container})
    if not answer.rows:
        return {}
    return {container: text_of(_fact(answer.rows[0], "location", "containerRead")) or ""}


async def master_unit_contents(plex: Plex, master_unit: str) -> dict[str, str] | None:
    """Each of its containers and where that is, or None if there is no such master unit."""
    found = await _ask(plex, "masterUnitKey", {"masterUnit": master_unit})
    key = _fact(found.facts, "masterUnitKey", "masterUnitKey")
    if not key:
        return None
    answer = await _ask(plex, "masterUnitContents", {"masterUnitKey": key})
    if answer.rows_are_cut:
        raise CannotTell(f"it lists only a part of {master_unit}")
    return {
        str(_fact(row, "container", "masterUnitContents")): (
            text_of(_fact(row, "location", "masterUnitContents")) or ""
        )
        for row in answer.rows
    }


async def _ask(plex: Plex, name: SourceName, variables: Mapping[str, object]) -> Accepted:
    outcome = await plex.execute(name, variables)
    for wait in _WAITS_SEC:
        if isinstance(outcome, Unknown):
            await asyncio.sleep(wait)
            outcome = await plex.execute(name, variables)
    match outcome:
        case Accepted():
            return outcome
        case Down():
            raise CannotTell(outcome.reason, outcome)
        case Unknown():
            raise CannotTell(outcome.reason, await plex.probe())
    raise CannotTell(outcome.reason)


def _fact(facts: JsonObject, fact: str, source: SourceName) -> Any:
    """A column under another name must not read as "nobody" or "not there"."""
    if fact not in facts:
        raise CannotTell(f"its answer lacks {fact}; check dataSources.{source}.outputs")
    return facts[fact]
