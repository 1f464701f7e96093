"""Route and machine documents, and queued inputs, as each release stored them."""

from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

from floorline_contracts.exact_json import dumps, loads
from line_gateway.domain import inputs
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Route
from line_gateway.domain.state.versions import UnreadableDocument, load_machine, load_route
from line_gateway.machines.models import MachineWork

SHAPES = Path(__file__).parent / "shapes"

# Every field of version 1 is here, with a value that is not its default.
ROUTE_1 = b"""{
  "id": "route_1", "key": "order-1", "correlation_id": "thread", "stations": ["cut-01", "bond-01"],
  "recipes": {"cut-01": {"id": "R", "version": "1"}}, "order_ref": "PO-1", "custom": true,
  "status": "cancelled", "stops_made": 3,
  "units": {"U1": {
    "quantity": 0.30, "carrier_id": "C-7", "container": "S1", "status": "waiting", "hop": 1,
    "station": "cut-01", "booking": {"state": "queued"}, "scrap": {"machineId": "cut-01"}, "told": 4711
  }},
  "hops": [{
    "n": 1, "step": 1, "attempt": 2, "sender": 0, "row": "route_1-hop-2", "open": false,
    "job_id": "route_1-2", "station": "bond-01", "role": "bond-cell", "by_hand": true, "worked_by": "ana",
    "process": "bond", "recipe": {"id": "R", "version": "1"}, "opened_at": "2030-01-01T00:00:00Z",
    "phase": "ended", "borrowed": true, "boot_id": "boot-1", "sure_by": "2030-01-01T00:00:01Z",
    "cancel_after": "2030-01-01T00:00:09Z", "lost_by": "2030-01-01T00:00:02Z", "lost_because": "rebooted",
    "verdict_by": "2030-01-01T00:00:03Z",
    "parts": {"U1": {
      "fate": "jam", "seen": true, "carrier_id": "C-9", "misplaced": true, "started": true, "aborted": true,
      "released": true, "cancel": "owed", "trace": {"result": "ok", "measurements": {"n": 1.50}},
      "recorded": true
    }}
  }],
  "stops": [{
    "n": 3, "units": ["U1"], "code": "jam", "detail": "stuck", "at": "bond-01", "step": 1, "sender": 0,
    "hop": 1, "since": "2030-01-01T00:00:04Z", "asks": 2
  }]
}"""

MACHINE_1 = b"""{
  "id": "cut-01", "workcenter": "CUT", "books_production": true, "online": true, "boot_id": "boot-2",
  "past_boots": ["boot-1"], "software": "1.4.0", "mode": "idle", "recipe": {"id": "R", "version": "1"},
  "unknown_jobs": ["setup"], "state_at": "2030-01-01T00:00:00Z", "heard_at": "2030-01-01T00:00:01Z",
  "offline_since": "2030-01-01T00:00:09Z", "prompt_at": "2030-01-01T00:00:02Z",
  "queue_stalled_since": "2030-01-01T00:00:09Z", "booked_status": 11,
  "boots": {"boot-2": {
    "seq": 5, "missing": [[2, 3]], "waived_through": 1, "early": {"7": "{}"},
    "waiting_since": "2030-01-01T00:00:09Z", "reusing": true
  }},
  "commands": {"cmd_1": {
    "op": "report-state", "args": {}, "boot_id": "boot-2", "term": 4, "issued_at": "2030-01-01T00:00:09Z",
    "expires_at": "2030-01-01T00:00:24Z", "row": "first", "correlation_id": "thread"
  }},
  "requests": [{
    "row": "second", "correlation_id": null, "op": "report-state", "args": {},
    "parked_at": "2030-01-01T00:00:03Z", "taken_at": "2030-01-01T00:00:04Z", "expires_at": null
  }],
  "alarms": {"A1": {
    "level": "critical", "text": "Door open", "code": "7", "boot_id": "boot-2", "seq": 4,
    "since": "2030-01-01T00:00:09Z", "acknowledged_by": "ana", "ack_owed": true
  }},
  "troubles": {"alarm/A1": null}
}"""


def shape_of(kind):
    """A line for each stored field of a document, at any depth: its path, its type and any default."""
    lines = []

    def describe(path, node):
        match node:
            case inspect.StructType():
                for field in node.fields:
                    name = f"{path}.{field.encode_name}"
                    lines.append(f"{name}: {describe(name, field.type)}{default_of(field)}")
                return "object"
            case inspect.UnionType():
                return " | ".join(sorted(describe(path, member) for member in node.types))
            case inspect.LiteralType():
                return " | ".join(sorted(map(repr, node.values)))
            case inspect.ListType():
                return f"list[{describe(path, node.item_type)}]"
            case inspect.TupleType():
                return f"tuple[{', '.join(describe(path, item) for item in node.item_types)}]"
            case inspect.DictType():
                return f"dict[{describe(path, node.key_type)}, {describe(path, node.value_type)}]"
        return type(node).__name__.removesuffix("Type").lower()

    describe("", inspect.type_info(kind))
    return sorted(lines)


def default_of(field):
    if field.required:
        return ""
    return f" = {field.default_factory() if field.default is msgspec.NODEFAULT else field.default!r}"


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves(each)
        ]
    return [repr(value)]


@pytest.mark.parametrize("kind", [Route, Machine])
def test_a_documents_shape_changes_only_with_its_version(kind):
    """If this fails, follow domain/state/versions.py. Never edit the file of a released version."""
    recorded = SHAPES / f"{kind.__name__.lower()}-{kind.__struct_config__.tag}.txt"
    assert shape_of(kind) == recorded.read_text().splitlines()


def test_a_route_of_version_1_is_upgraded():
    route = load_route(loads(ROUTE_1))
    [hop], [stop], hop_unit = route.hops, route.stops, route.hops[0].units["U1"]
    assert (route.user_created, route.stop_count, route.units["U1"].announced_checksum) == (True, 3, 4711)
    assert (hop.index, hop.escalation_key, hop.escalation_open) == (1, "route_1-hop-2", False)
    assert (hop.observed_only, hop.drop_reason) == (True, "rebooted")
    assert [time.second for time in (hop.conclusive_from, hop.drop_at, hop.result_deadline)] == [1, 2, 3]
    assert (hop_unit.status, hop_unit.wrong_carrier, hop_unit.trace_recorded) == ("jam", True, True)
    assert (stop.number, stop.station, stop.failed_hop, stop.ask_count) == (3, "bond-01", 1, 2)


def test_a_machine_of_version_1_is_upgraded():
    machine = load_machine(loads(MACHINE_1))
    [request] = machine.requests
    times = (machine.last_seen_at, machine.prompt_reply_at, request.created_at, request.received_at)
    assert [time.second for time in times] == [1, 2, 3, 4]
    assert (machine.commands["cmd_1"].escalation_key, request.escalation_key) == ("first", "second")
    assert (machine.boots["boot-2"].buffered, machine.alerts) == ({"7": "{}"}, {"alarm/A1": None})


each_document = pytest.mark.parametrize(
    ("load", "stored"), [(load_route, ROUTE_1), (load_machine, MACHINE_1)], ids=["route", "machine"]
)


@each_document
def test_an_upgraded_document_is_saved_whole_and_with_its_version(load, stored):
    upgraded = load(loads(stored))
    saved = loads(dumps(upgraded))
    assert saved["version"] == upgraded.__struct_config__.tag
    assert sorted(leaves(saved)) == sorted(leaves([loads(stored), saved["version"]]))
    assert load(saved) == upgraded


@each_document
def test_a_newer_version_is_an_error(load, stored):
    saved = loads(dumps(load(loads(stored))))
    saved["version"] += 1
    with pytest.raises(UnreadableDocument, match=f"{saved['id']} is stored as version {saved['version']}"):
        load(saved)


@each_document
@pytest.mark.parametrize("upgraded", [False, True])
def test_an_unknown_field_is_an_error(load, stored, upgraded):
    stored = dumps(load(loads(stored))) if upgraded else stored
    with pytest.raises(UnreadableDocument, match="unknown field `boot`"):
        load(loads(stored.replace(b'"boot_id"', b'"boot"')))


STORED_INPUTS = [
    ({"kind": "LineChanged"}, inputs.LineChanged()),
    ({"kind": "RouteAdded", "route_id": "r"}, inputs.RouteAdded("r")),
    ({"kind": "RouteCalledOff", "route_id": "r"}, inputs.RouteCancelRequested("r")),
    ({"kind": "RowParked", "row": {"key": "k"}}, inputs.UserEscalationCreated({"key": "k"})),
    ({"kind": "RowMoved", "key": "k", "role": "bonder"}, inputs.RoleChanged("k", "bonder")),
    (
        {"kind": "RowEnded", "key": "k", "type": "handoff", "status": "resolved", "by": "ana"}
        | {"resolution": {"received": True}, "units": ["U1"]},
        inputs.EscalationEnded("k", "handoff", "resolved", "ana", {"received": True}, ["U1"]),
    ),
    (
        {"kind": "TroubleEnded", "machine_id": "cut-01", "trouble": "gap", "resolved_by": None},
        inputs.MachineAlertEnded("cut-01", "gap", None),
    ),
    ({"kind": "WriteChanged", "write": {"id": "w"}}, inputs.WriteChanged({"id": "w"})),
]


@pytest.mark.parametrize(("stored", "line_input"), STORED_INPUTS)
def test_an_input_keeps_its_stored_form(stored, line_input):
    assert msgspec.convert(stored, inputs.LineInput) == line_input
    assert loads(dumps(line_input)) == stored


def test_a_machines_stored_work_is_read_whole():
    job = {"jobId": "j", "routeId": "r", "state": "queued", "recipe": None, "unitCount": 1}
    job |= {"units": [{"unitId": "U1", "state": "due"}], "since": "2030-01-01T00:00:00Z"}
    stored = {"jobs": [job | {"state": "accepted"}], "queue": [job], "queueLength": 12}
    assert MachineWork.model_validate(stored).model_dump(mode="json") == stored
