import json
from decimal import Decimal

import pytest
from pydantic import ValidationError

from floorline_contracts import mqtt
from floorline_contracts.base import explain
from floorline_contracts.line_file import BadLineFile, LineFile, parse_line_file
from floorline_sim.example import example_line

HEAD = {"bootId": "b1", "seq": 1, "at": "2026-01-05T02:14:00Z"}


def test_the_example_line_loads_with_its_defaults():
    line = LineFile.model_validate(example_line())
    assert (line.hop_timeout, line.decision_timeout) == ("30m", "7d")
    assert line.machine("bond-01").default_recipe == mqtt.Recipe(id="RCP-BOND-A", version="2")
    assert line.person_stations == {"packer", "bonder"}
    assert LineFile.model_validate(line.model_dump()) == line


@pytest.mark.parametrize(
    ("change", "mistake"),
    [
        ({"machineId": "cut-01"}, 'machines[1].machineId: "cut-01" is already the id of machines[0]'),
        ({"machineId": "bonder"}, 'machines[1].machineId: "bonder" is also a role of people'),
        ({"machineId": "bond/01"}, "machines[1].machineId: "),
        ({"role": "packer"}, 'machines[1].role: "packer" is a role of people'),
        ({"role": "admin"}, 'machines[1].role: "admin" is a built-in role'),
        ({"manualRole": "cut-cell"}, 'machines[0].role: "cut-cell" is a role of people'),
        ({"bookProduction": True}, "machines[1].bookProduction: needs the machine's workcenter"),
        ({"queueDepth": 0}, "machines[1].queueDepth: "),
        ({"queueDeep": 4}, "machines[1].queueDeep: "),
        ({"recipes": {"RCP": []}}, "machines[1].recipes.RCP: "),
    ],
)
def test_a_mistake_in_a_line_file_is_named_with_its_place(change, mistake):
    line = example_line()
    line["machines"][1] |= change
    with pytest.raises(ValidationError) as refusal:
        LineFile.model_validate(line)
    assert explain(refusal.value).startswith(mistake)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    line = example_line() | {"scrapReasons": {"jam": "Störung"}}
    line["machines"][0]["queueDepth"] = 4.0
    content = json.dumps(line, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    assert parse_line_file(content) == LineFile.model_validate(line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\r\n  "siteId": "a"\r\n  "lineId": "b"}', "line 3, column 3"),
        ('{\n"siteId": "ö"}'.encode("cp1252"), "line 2: not UTF-8"),
        (b'{"siteId": "a", "siteId": "b"}', '"siteId" is given twice'),
        (b"", "line 1, column 1: .* the end of the file"),
        (b"// Line 1\n{}", "found '// Line 1'"),
        (b"[" * 100_000, "recursion"),
        (b" " * 2_000_000, "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(BadLineFile, match=cause):
        parse_line_file(content)


def test_a_topic_is_read_back_as_it_was_built():
    address = mqtt.Address("acme", "site-1", "line-1", "cut-01")
    assert address.channel("cmd") == "floorline/v1/acme/site-1/line-1/cut-01/cmd"
    assert mqtt.parse_topic(address.channel("events")) == (address, "events")


@pytest.mark.parametrize("topic", ["a/b/c/d/state", "floorline/v1/a/b/c/state", "floorline/v1/a/b/c/d/e", ""])
def test_other_topics_are_refused(topic):
    with pytest.raises(mqtt.BadMessage):
        mqtt.parse_topic(topic)


def test_an_event_keeps_its_digits_and_ignores_unknown_fields():
    payload = (
        b'{"bootId":"b1","seq":1,"at":"2026-01-05T03:14:00+01:00","event":"finished","jobId":"j",'
        b'"unitId":"U1","result":"ok","measurements":{"mm":1.10},"vendor":1}'
    )
    event = mqtt.decode(mqtt.EVENT, payload)
    assert event.measurements == {"mm": Decimal("1.10")}
    assert b'"at":"2026-01-05T02:14:00Z"' in mqtt.encode(event)
    assert b'{"mm":1.10}' in mqtt.encode(event)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"event": "exploded"}, "exploded"),
        ({"event": "arrived", "jobId": "j"}, "unitId"),
        ({"event": "withdrawn", "jobId": "j", "seq": 0}, "seq"),
        ({"event": "withdrawn", "jobId": "j", "seq": 2**63}, "seq"),
        ({"event": "withdrawn", "jobId": "j", "at": "2026-01-05T02:14:00"}, "timezone"),
        ({"event": "withdrawn", "jobId": "j", "at": "0001-01-01T00:00:00+05:00"}, "years"),
        ({"event": "withdrawn", "jobId": "j", "reason": "a\0b"}, "NUL"),
        ({"event": "withdrawn", "jobId": "j", "filler": "x" * 300_000}, "limit"),
    ],
)
def test_a_bad_event_is_refused_with_its_cause(fields, cause):
    with pytest.raises(mqtt.BadMessage, match=cause):
        mqtt.decode(mqtt.EVENT, json.dumps(HEAD | fields).encode())


def test_a_will_is_a_state():
    assert mqtt.decode(mqtt.STATE, b'{"online": false, "bootId": "b1"}') == mqtt.Offline(boot_id="b1")


def test_only_a_reject_cannot_be_retried():
    assert len(mqtt.DECISIONS) == 12
    assert [code for code, offered in mqtt.DECISIONS.items() if "retry" not in offered] == ["sender-rejected"]
