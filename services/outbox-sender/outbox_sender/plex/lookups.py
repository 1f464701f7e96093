"""Read-only calls to Plex. They book nothing, so they can be retried."""

import asyncio
from collections.abc import Mapping
from typing import Any

from floorline_contracts.base import JsonObject
from floorline_contracts.writes import ReadBack
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.outcomes import Accepted, Down, Refused, Unknown, outage_in, text_of
from outbox_sender.domain.read_back import compare_locations, compare_status, inconclusive
from outbox_sender.erp.errors import ErpDown, LookupFailed
from outbox_sender.plex.client import PlexClient
from outbox_sender.plex.sources import SourceName

_RETRY_WAITS_SEC = (0.2, 1.0)


async def anyone_clocked_in(plex: PlexClient, variables: Mapping[str, object]) -> bool:
    answer = await _look_up(plex, "operators", variables)
    return any(text_of(_require_fact(row, "operators", "operators") or None) for row in answer.rows)


async def calls_get_through(plex: PlexClient) -> bool:
    """Whether Plex itself answers a harmless POST. A ping is a GET, which a firewall may treat otherwise."""
    outcome = await plex.execute("containerRead", {"container": "0"})
    return isinstance(outcome, Accepted) or (isinstance(outcome, Refused) and bool(outcome.transaction_no))


async def read_back(plex: PlexClient, move: Entry) -> ReadBack:
    """Asks Plex whether a move has happened. Raises `LookupFailed`."""
    if move.kind == "container_status":
        rows = (await _look_up(plex, "containerRead", {"container": move.container})).rows
        status = text_of(_require_fact(rows[0], "status", "containerRead")) if rows else None
        return compare_status(move, status)
    if move.container:
        return compare_locations(move, await _container_location(plex, move.container))
    if move.master_unit:
        return compare_locations(move, await master_unit_contents(plex, move.master_unit))
    return inconclusive("the master unit's number is not known")


async def _container_location(plex: PlexClient, container: str) -> dict[str, str]:
    """The container and where it is, or nothing for an unknown serial number."""
    answer = await _look_up(plex, "containerRead", {"container": container})
    if not answer.rows:
        return {}
    return {container: text_of(_require_fact(answer.rows[0], "location", "containerRead")) or ""}


async def master_unit_contents(plex: PlexClient, master_unit: str) -> dict[str, str] | None:
    """Each of its containers and where that is, or None if there is no such master unit."""
    found = await _look_up(plex, "masterUnitKey", {"masterUnit": master_unit})
    key = _require_fact(found.facts, "masterUnitKey", "masterUnitKey")
    if not key:
        return None
    answer = await _look_up(plex, "masterUnitContents", {"masterUnitKey": key})
    if answer.truncated:
        raise LookupFailed(f"it lists only a part of {master_unit}")
    return {
        str(_require_fact(row, "container", "masterUnitContents")): (
            text_of(_require_fact(row, "location", "masterUnitContents")) or ""
        )
        for row in answer.rows
    }


async def _look_up(plex: PlexClient, name: SourceName, variables: Mapping[str, object]) -> Accepted:
    outcome = await plex.execute(name, variables)
    for wait in _RETRY_WAITS_SEC:
        if isinstance(outcome, Unknown):
            await asyncio.sleep(wait)
            outcome = await plex.execute(name, variables)
    match outcome:
        case Accepted():
            return outcome
        case Down():
            raise ErpDown(outcome)
        case Unknown() if down := outage_in(await plex.ping()):
            raise ErpDown(down)
    raise LookupFailed(outcome.reason)


def _require_fact(facts: JsonObject, fact: str, source: SourceName) -> Any:
    """A missing column is an error, so that a wrong mapping is not read as "nobody" or "not there"."""
    if fact not in facts:
        raise LookupFailed(f"its answer lacks {fact}; check dataSources.{source}.outputs")
    return facts[fact]
