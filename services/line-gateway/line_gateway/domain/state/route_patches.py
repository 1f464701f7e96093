"""Patches, with which a large route is saved at a cost that follows what changed and not its size.

A route is stored as a snapshot and the patches since. A patch has the shape of the document, with only
the units, hops and stops that changed, and is of its snapshot's version.
"""

from collections.abc import Iterable

from msgspec import structs

from floorline_contracts.base import JsonObject
from line_gateway.domain.state.route import Route
from line_gateway.domain.state.route_index import ChangedParts, Snapshot


def next_patch(route: Route, changed: ChangedParts) -> JsonObject | None:
    """The patch that saves these changes, or None if it is time for a new snapshot.

    That is so for a leader's first save, when a column that the route is searched by changes, and once the
    patches hold about as much as a snapshot does. The last bounds both the cost of saves and that of reads.
    """
    snapshot = route.index.snapshot
    size = 1 + len(changed.units) + len(changed.hops) + len(changed.hop_units) + len(changed.stops)
    if not snapshot or (snapshot.status, snapshot.live) != (route.status, route.live) or snapshot.room < size:
        route.index.snapshot = Snapshot(route.status, route.live, room=route.part_count)
        return None
    snapshot.room -= size
    hop_units: dict[int, list[str]] = {index: [] for index in changed.hops}
    for index, unit_id in changed.hop_units:
        hop_units.setdefault(index, []).append(unit_id)
    hops = []
    for index, unit_ids in sorted(hop_units.items()):
        hop = route.hops[index]
        is_whole = len(unit_ids) == len(hop.units)  # as a new hop is, whose units' order must be kept
        hops.append(hop if is_whole else structs.replace(hop, units={u: hop.units[u] for u in unit_ids}))
    return structs.asdict(route) | {
        "units": {unit_id: route.units[unit_id] for unit_id in changed.units},
        "hops": hops,
        "stops": [stop for number in sorted(changed.stops) if (stop := route.stops_by_number.get(number))],
        "ended_stops": [number for number in changed.stops if number not in route.stops_by_number],
    }


def apply_patches(document: JsonObject, patches: Iterable[JsonObject]) -> JsonObject:
    """Brings a snapshot's document up to date, in place, and returns it."""
    for patch in patches:
        hops = document.setdefault("hops", [])
        for hop in patch["hops"]:
            if hop["index"] == len(hops):
                hops.append(hop)
            else:
                units = hops[hop["index"]]["units"]
                units.update(hop["units"])
                hops[hop["index"]] = hop | {"units": units}
        if patch["stops"] or patch["ended_stops"]:
            stops = {stop["number"]: stop for stop in [*document.get("stops", ()), *patch["stops"]]}
            document["stops"] = [stop for number, stop in stops.items() if number not in patch["ended_stops"]]
        document["units"].update(patch["units"])
        document.update(
            {name: patch[name] for name in patch.keys() - {"units", "hops", "stops", "ended_stops"}}
        )
    return document
