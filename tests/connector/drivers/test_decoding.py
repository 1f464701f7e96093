"""The drivers' rules that need no peer."""

import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pylogix.lgx_tag import UDT
from pylogix.lgx_tag import Tag as LogixTag

from floorline_connector.drivers.certificates import client_certificate
from floorline_connector.drivers.logix.tag_tree import list_folder
from floorline_connector.drivers.modbus.blocks import MAX_REGISTERS, plan_blocks
from floorline_connector.drivers.modbus.registers import decode_registers, encode_registers
from floorline_connector.drivers.sparkplug.payload import MAX_PAYLOAD_BYTES, ProtobufPayload
from floorline_connector.drivers.sparkplug.session import EdgeSession
from floorline_connector.drivers.values import to_reading
from floorline_contracts.source_tags import Tag

ANY = Tag(address="Count")


@pytest.mark.parametrize(
    ("fields", "registers", "value"),
    [
        ({"type": "uint16"}, [0xFFFE], 65534),
        ({"type": "int16"}, [0xFFFE], -2),
        ({"type": "uint32", "wordOrder": "big"}, [0x0102, 0x0304], 0x01020304),
        ({"type": "uint32", "wordOrder": "little"}, [0x0304, 0x0102], 0x01020304),
        ({"type": "uint32", "wordOrder": "big", "byteOrder": "little"}, [0x0201, 0x0403], 0x01020304),
        ({"type": "int64", "wordOrder": "little"}, [0xFFFE, 0xFFFF, 0xFFFF, 0xFFFF], -2),
        ({"type": "float32", "wordOrder": "big"}, [0x40A3, 0x3333], Decimal("5.1")),
        ({"type": "string", "length": 3}, [0x4142, 0x4344], "ABC"),
        ({"type": "string", "length": 4, "byteOrder": "little"}, [0x4241, 0x0043], "ABC"),
        ({"type": "string", "length": 4}, [0xD100, 0xFF41], "Ñ"),
        ({"type": "bool"}, [0x0100], True),
    ],
)
def test_modbus_registers(fields, registers, value):
    tag = Tag(address="holding:0", **fields)
    assert decode_registers(tag, registers, None).value == value
    if "int" in tag.type:
        assert encode_registers(tag, value) == registers


def test_a_bit_of_a_register_and_its_raw_form():
    assert [decode_registers(ANY, [0x8002], bit).value for bit in (0, 1, 15)] == [False, True, True]
    assert decode_registers(ANY, [0x8002], 0).raw == "0x8002"


@given(st.lists(st.tuples(st.sampled_from(["holding", "input"]), st.integers(0, 400), st.integers(1, 200))))
def test_blocks_hold_each_tag_once_and_fit_a_request(placed):
    tags = {
        str(index): Tag(address=f"{table}:{offset}", type="string", length=length)
        for index, (table, offset, length) in enumerate(placed)
    }
    blocks = plan_blocks(tags)
    for parts in blocks, [half for block in blocks for half in block.split() or [block]]:
        assert sorted(each.name for block in parts for each in block.tags) == sorted(tags)
        for block in parts:
            assert block.count <= MAX_REGISTERS
            for each in block.tags:
                assert each.address.table == block.table
                assert block.start <= each.address.offset < each.end <= block.start + block.count


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_float32_keeps_its_bits(value):
    decimal = to_reading(ANY, value, "float32", "").value
    assert struct.unpack("f", struct.pack("f", float(decimal)))[0] == value


@pytest.mark.parametrize(("value", "tag_type"), [(float("nan"), "float32"), (float("inf"), "float64")])
def test_a_float_that_is_no_number_is_a_failure(value, tag_type):
    assert to_reading(ANY, value, tag_type, "").code == "bad-quality"


def test_two_callers_get_one_client_certificate_with_a_private_key(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(client_certificate, [tmp_path, tmp_path])
    assert first == second
    assert first.private_key.stat().st_mode & 0o077 == 0
    assert len(list(tmp_path.iterdir())) == 1


def logix_tag(name, data_type="", structure=0, size=0):
    tag = LogixTag()
    tag.TagName, tag.DataType, tag.Size, tag.Array = name, data_type, size, int(size > 0)
    tag.DataTypeValue, tag.Struct = structure, int(structure > 0)
    return tag


def test_logix_programs_structures_and_arrays_are_folders():
    press = UDT()
    press.Fields = [logix_tag("ZZZZZZZZZZPress0", "SINT"), logix_tag("On", "BOOL"), logix_tag("Good", "DINT")]
    tags = [logix_tag("Program:Main"), logix_tag("Program:Main.Presses", structure=7, size=2)]

    def listed(folder):
        return [(each.address, each.type) for each in list_folder(folder, tags, {7: press})]

    presses = "Program:Main.Presses"
    assert listed("") == [("Program:Main", None)]
    assert listed("Program:Main") == [(presses, None)]
    assert listed(presses) == [(f"{presses}[0]", None), (f"{presses}[1]", None)]
    assert listed(f"{presses}[1]") == [(f"{presses}[1].On", "bool"), (f"{presses}[1].Good", "int32")]


def send(session, kind, seq, *metrics, device="Press"):
    data = ProtobufPayload(seq=seq, metrics=metrics).SerializeToString()
    session.apply(kind, device if kind[0] == "D" else None, data, 100.0)


def bd_seq(number):
    return {"name": "bdSeq", "datatype": 4, "long_value": number}


def born(**metric):
    session = EdgeSession("Press")
    send(session, "NBIRTH", 0, bd_seq(7))
    send(session, "DBIRTH", 1, {"name": "Count", "alias": 0, "datatype": 3, "int_value": 1} | metric)
    return session


@pytest.mark.parametrize(
    "wire", [{"int_value": 2**16 - 2}, {"int_value": 2**32 - 2}, {"long_value": 2**64 - 2}]
)
def test_a_negative_sparkplug_number_however_its_sign_is_extended(wire):
    session = born(datatype=2)
    send(session, "DDATA", 2, {"alias": 0} | wire)
    reading = session.read(ANY, 103.0)
    assert (reading.value, reading.age_sec) == (-2, 3)


def test_only_the_death_of_the_present_connection_counts():
    session = born()
    send(session, "NDEATH", None, bd_seq(6))
    assert session.status == "live"
    send(session, "NDEATH", None, bd_seq(7))
    assert session.status == "node-dead"


def test_other_devices_use_up_sequence_numbers_and_change_no_value():
    session = born()
    send(session, "DDATA", 2, {"name": "Count", "int_value": 9}, device="Other")
    send(session, "DCMD", None, {"name": "Count", "int_value": 9})
    send(session, "DDEATH", 3, device="Other")
    assert (session.status, session.read(ANY, 100).value) == ("live", 1)
    send(session, "NDATA", 5)
    assert session.status == "needs-birth"


def test_an_undeclared_or_unreadable_message_calls_for_a_birth():
    session = born()
    send(session, "DDATA", 2, {"alias": 44, "int_value": 9})
    assert session.status == "needs-birth"
    huge = ProtobufPayload(seq=2, body=bytes(MAX_PAYLOAD_BYTES)).SerializeToString()
    for data in (
        b"\xff\xff",
        ProtobufPayload(uuid="SPBV1.0_COMPRESSED", body=zlib.compress(huge)).SerializeToString(),
    ):
        session = born()
        session.apply("DDATA", "Press", data, 100.0)
        assert session.status == "needs-birth"


def test_a_null_metric_has_no_value():
    assert born(is_null=True).read(ANY, 100).code == "bad-quality"


def test_the_members_of_a_template_are_metrics():
    members = [{"name": name, "datatype": 7, "int_value": 1} for name in ("Good", "Bad")]
    session = born(datatype=19, template_value={"metrics": members})
    send(session, "DDATA", 2, {"alias": 0, "template_value": {"metrics": [{"name": "Good", "int_value": 5}]}})
    assert [session.read(Tag(address=f"Count/{name}"), 100).value for name in ("Good", "Bad")] == [5, 1]
