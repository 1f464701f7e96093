"""Asks Plex whether a move has happened."""

from textwrap import shorten

from floorline_contracts.writes import ReadBack
from outbox_sender.entries.models import Entry
from outbox_sender.entries.states import sentence
from outbox_sender.plex import questions
from outbox_sender.plex.client import Plex


async def read_back(plex: Plex, move: Entry) -> ReadBack:
    """Raises `CannotTell` if Plex gives no usable answer."""
    if move.container:
        return judge(move, await questions.container_location(plex, move.container))
    if move.master_unit:
        return judge(move, await questions.master_unit_contents(plex, move.master_unit))
    return cannot_tell("the master unit's number is not known")


def cannot_tell(why: object) -> ReadBack:
    return ReadBack(matches=None, detail=sentence(f"It could not be read back: {why}"))


def judge(move: Entry, locations: dict[str, str] | None) -> ReadBack:
    """Only all or nothing is an answer. Anything between is for a person."""
    name = move.container or move.master_unit
    if move.kind == "master_unit_build":
        if locations is None:
            return ReadBack(matches=False, detail=f"Plex has no master unit {name}.")
        wanted = set(map(_plain, move.containers or []))
        present = len(wanted & set(map(_plain, locations)))
        return ReadBack(
            matches=present == len(wanted) or None,
            detail=f"Plex shows {present} of its {len(wanted)} containers on {name}.",
            locations=locations,
        )
    if not locations:
        return ReadBack(matches=None, detail=f"Plex shows no location for {name}.")
    arrived = {_plain(location) == _plain(move.request["location"]) for location in locations.values()}
    places = shorten(" and ".join(sorted({place or "no location" for place in locations.values()})), 500)
    return ReadBack(
        matches=arrived.pop() if len(arrived) == 1 else None,
        detail=f"Plex shows {name} at {places}.",
        locations=locations,
    )


def _plain(name: str) -> str:
    """Plex answers in its own spelling. Taking `a-01` for another place than `A-01` would move it twice."""
    return name.strip().casefold()
