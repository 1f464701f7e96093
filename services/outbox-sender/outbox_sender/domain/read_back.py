"""Read-backs: decides from what Plex shows of containers whether a move or a status change has happened."""

from textwrap import shorten

from floorline_contracts.phrases import phrase
from floorline_contracts.writes import ReadBack
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.text import as_sentence


def inconclusive(reason: object) -> ReadBack:
    return ReadBack(
        matches=None,
        detail=as_sentence(phrase("It could not be read back: {reason_text}", reason_text=reason)),
    )


def compare_locations(move: Entry, locations: dict[str, str] | None) -> ReadBack:
    """`matches` is true if all of the move happened, false if none did, and None for a person to check."""
    name = move.container or move.master_unit
    if move.kind == "master_unit_build":
        if locations is None:
            return ReadBack(matches=False, detail=phrase("Plex has no master unit {name}.", name=name))
        expected = set(map(normalize, move.containers or []))
        present = len(expected & set(map(normalize, locations)))
        return ReadBack(
            matches=present == len(expected) or None,
            detail=phrase(
                "Plex shows {some} of its {total} containers on {name}.",
                some=present,
                total=len(expected),
                name=name,
            ),
            locations=locations,
        )
    if not locations:
        return ReadBack(matches=None, detail=phrase("Plex shows no location for {name}.", name=name))
    arrived = {normalize(location) == normalize(move.request["location"]) for location in locations.values()}
    places = shorten(" and ".join(sorted({place or "no location" for place in locations.values()})), 500)
    return ReadBack(
        matches=arrived.pop() if len(arrived) == 1 else None,
        detail=phrase("Plex shows {name} at {places}.", name=name, places=places),
        locations=locations,
    )


def compare_status(change: Entry, status: str | None) -> ReadBack:
    if not status:
        return ReadBack(
            matches=None, detail=phrase("Plex shows no status for {container}.", container=change.container)
        )
    return ReadBack(
        matches=normalize(status) == normalize(change.request["status"]),
        detail=phrase("Plex shows {container} as {status}.", container=change.container, status=status),
    )


def normalize(name: str) -> str:
    """Ignores case and padding: if `a-01` did not match Plex's `A-01`, the move would be made twice."""
    return name.strip().casefold()
