"""What the line file accepts as a `source`."""

import pytest
from pydantic import ValidationError

from floorline_contracts.base import explain
from floorline_contracts.source import Source
from floorline_contracts.source_tags import Handshake

MODBUS, OPCUA, LOGIX = "modbus://10.0.4.21", "opc.tcp://plc/server", "logix://[fd00::1]:2222/3"
SPARKPLUG = {"url": "sparkplug://Plant/Edge/Press", "broker": "mqtts://broker"}


def good(url, address, **fields):
    return {"url": url, "tags": {"good": {"address": address, **fields}}}


def modbus(**tags):
    return {"url": MODBUS, "tags": tags}


def word(address, **fields):
    return {"address": address, "type": "uint16", **fields}


def handshake(**changes):
    names = [field.alias for field in Handshake.model_fields.values()]
    return {name: word(f"holding:{100 + index}") for index, name in enumerate(names)} | changes


@pytest.mark.parametrize(
    ("fields", "endpoint"),
    [
        (good(MODBUS, "input:65534", type="uint32", wordOrder="big"), "10.0.4.21:502"),
        (
            modbus(running={"address": "holding:4.15"}, fault=word("holding:4", codes={"12": "Jam"})),
            "10.0.4.21:502",
        ),
        (modbus(handshake=handshake(), state=word("input:0", codes="PackML")), "10.0.4.21:502"),
        (good(OPCUA, 'nsu=http://example.com/ua;s="DB 1"."Count;2"'), "plc:4840"),
        (good(LOGIX, "Program:Main.Press[1,2].Counts[3]"), "[fd00::1]:2222"),
        (SPARKPLUG | {"tags": {"good": {"address": "Any name/at all"}}}, "broker:8883"),
    ],
)
def test_a_right_source_survives_being_stored(fields, endpoint):
    source = Source.model_validate(fields)
    assert str(source.endpoint) == endpoint
    assert Source.model_validate_json(source.model_dump_json()) == source


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"url": "10.0.4.21"}, "url: write modbus://"),
        ({"url": "modbus://plc:70000"}, "url: needs a host"),
        ({"url": "modbus://[plc"}, "url: needs a host"),
        ({"url": "modbus://plc/256"}, "url: must end in the unit id"),
        ({"url": "logix://plc/1,0"}, "url: must end in the controller's slot"),
        ({"url": "opc.tcp://me:hunter2@plc"}, "url: must not hold a user name or a password"),
        ({"url": OPCUA, "password": "hunter2"}, "a password never goes in the line file"),
        (SPARKPLUG | {"broker": "mqtt://me:hunter2@broker"}, "broker: must not hold"),
        (SPARKPLUG | {"broker": "http://broker"}, "broker: write mqtt://"),
        (SPARKPLUG | {"broker": None}, "broker: Sparkplug needs"),
        (SPARKPLUG | {"url": "sparkplug://Plant/%2B/Press"}, "url: write sparkplug://"),
        ({"url": MODBUS, "broker": "mqtt://broker"}, "broker: only a sparkplug"),
        ({"url": MODBUS, "security": "none"}, "security: only an opc.tcp"),
        ({"url": LOGIX, "user": "me"}, "user: a logix:// source has no sign-in"),
        (good(MODBUS, "40001", type="uint16"), "a manual's 40001 is holding:0"),
        (good(MODBUS, "30011", type="uint16"), "a manual's 30011 is input:10"),
        (good(MODBUS, "holding:400101", type="uint16"), "a manual's 400101 is holding:100"),
        (good(MODBUS, "holding:0"), "tags.good.type: a Modbus register needs a type"),
        (good(MODBUS, "holding:0", type="uint32"), "tags.good.wordOrder: a uint32 spans 2 registers"),
        (good(MODBUS, "holding:65535", type="int32", wordOrder="big"), "go past the last"),
        (good(MODBUS, "holding:0", type="uint8"), "use int16 or uint16"),
        (good(MODBUS, "coil:0"), "tags.good.address: is a bit, but must be a whole number"),
        (modbus(running={"address": "holding:0.16"}), "from 0, the lowest, to 15"),
        (modbus(running=word("coil:0")), "is one bit"),
        (modbus(lot={"address": "holding:0", "type": "string"}), "tags.lot.length: a Modbus string needs"),
        (modbus(state=word("holding:0", codes="isa")), 'write "packml"'),
        (modbus(measurements={"force": word("holding:0", scale=0)}), "a scale of 0"),
        (
            modbus(good=word("holding:0"), reject=word("holding:0")),
            "tags.reject.address: overlaps the tag good",
        ),
        (modbus(handshake=handshake(resultAck=word("input:0"))), "input:N is read-only"),
        (
            modbus(
                good=word("holding:0", type="uint32", wordOrder="big"),
                handshake=handshake(resultAck=word("holding:1")),
            ),
            "tags.handshake.resultAck.address: overlaps the tag good",
        ),
        (good(OPCUA, "Count"), "write a node id"),
        (good(OPCUA, "ns=1;g=12"), "g= takes a GUID"),
        (good(OPCUA, "ns=1;s=Count", wordOrder="big"), "is only for Modbus"),
        (good(LOGIX, "N7:0/1"), "write a tag's name"),
    ],
)
def test_a_mistake_is_named_with_its_place(fields, message):
    with pytest.raises(ValidationError) as raised:
        Source.model_validate(fields)
    assert message in explain(raised.value)
    assert "hunter2" not in explain(raised.value)
