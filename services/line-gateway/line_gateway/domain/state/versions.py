"""Loads stored route and machine documents, upgrading those of older versions.

A document's `version` is its struct's msgspec tag, so every save writes it. A document without one is
version 1. An upgraded document is stored in its new form when it next changes.

To change a document's shape, raise the `tag` of `Route` or `Machine`, add a step here for the version
before, and record the new shape in tests/line_gateway/shapes.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar

import msgspec

from floorline_contracts.base import JsonObject
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Route

DocumentT = TypeVar("DocumentT", Route, Machine)

#: By version: the function that changes a document of that version, in place, into one of the next.
UpgradeSteps = Mapping[int, Callable[[JsonObject], None]]


class UnreadableDocument(Exception):
    """A stored document is of a newer version, or does not have the shape of its own."""


def load_route(document: JsonObject) -> Route:
    return _load(Route, _ROUTE_STEPS, document)


def load_machine(document: JsonObject) -> Machine:
    return _load(Machine, _MACHINE_STEPS, document)


def _load(kind: type[DocumentT], steps: UpgradeSteps, document: JsonObject) -> DocumentT:
    version, current = document.get("version", 1), kind.__struct_config__.tag
    while version != current:
        if version not in steps:
            raise UnreadableDocument(
                f"{kind.__name__} {document.get('id')} is stored as version {version}, and this release"
                f" reads versions 1 to {current}. Run the release that stored it, or a later one."
            )
        steps[version](document)
        version = document["version"] = version + 1
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise UnreadableDocument(f"{kind.__name__} {document.get('id')} cannot be read: {error}") from None


def _rename(fields: JsonObject, **new_names: str) -> None:
    for old, new in new_names.items():
        if old in fields:
            fields[new] = fields.pop(old)


def _upgrade_route_1(route: JsonObject) -> None:
    _rename(route, custom="user_created", stops_made="stop_count")
    for unit in route.get("units", {}).values():
        _rename(unit, told="announced_checksum")
    for stop in route.get("stops", ()):
        _rename(stop, n="number", at="station", hop="failed_hop", asks="ask_count")
    for hop in route.get("hops", ()):
        _rename(
            hop,
            n="index",
            row="escalation_key",
            open="escalation_open",
            parts="units",
            borrowed="observed_only",
            sure_by="conclusive_from",
            lost_by="drop_at",
            lost_because="drop_reason",
            verdict_by="result_deadline",
        )
        for hop_unit in hop.get("units", {}).values():
            _rename(hop_unit, fate="status", misplaced="wrong_carrier", recorded="trace_recorded")


def _upgrade_machine_1(machine: JsonObject) -> None:
    _rename(machine, heard_at="last_seen_at", prompt_at="prompt_reply_at", troubles="alerts")
    for boot in machine.get("boots", {}).values():
        _rename(boot, early="buffered")
    for command in machine.get("commands", {}).values():
        _rename(command, row="escalation_key")
    for request in machine.get("requests", ()):
        _rename(request, row="escalation_key", parked_at="created_at", taken_at="received_at")


_ROUTE_STEPS: UpgradeSteps = {1: _upgrade_route_1}
_MACHINE_STEPS: UpgradeSteps = {1: _upgrade_machine_1}
