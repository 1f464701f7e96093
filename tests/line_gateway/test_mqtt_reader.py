"""The lenient reader of machines' messages."""

import struct
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from floorline_contracts import mqtt
from floorline_contracts.exact_json import dumps, parse
from floorline_contracts.mqtt_reader import NO_TIME, read, read_partly
from floorline_contracts.plc_json import without_float_noise

HEAD = b'{"bootId":"b","seq":7,"at":"2030-01-01T00:00:00Z",'


def event(members):
    return HEAD + members + b"}"


def finished(members=b"", result=b'"ok"'):
    return event(
        b'"event":"finished","jobId":"J","unitId":"U1","result":' + result + b"," * bool(members) + members
    )


def message(payload, channel="events"):
    return read(channel, payload).message


def lots(report):
    return [material.lot for material in report.materials]


def steel(lot):
    return b'"materials":[{"material":"steel","lot":%s}]' % lot


@pytest.mark.parametrize(
    ("sent", "lot"),
    [
        (b'"4711   "', "4711"),
        (b'"  4711\\u0000\\u0000"', "4711"),
        (b'"4711\0\0\0"', "4711"),
        (b"4711", "4711"),
        (b"4711.0", "4711"),
        (b"4.711e3", "4711"),
        (b"4711.10", "4711.10"),
        (b"0004711", "0004711"),
        (b"123456789012345678901234567890", "123456789012345678901234567890"),
    ],
)
def test_a_lot_is_read_however_it_is_padded_or_typed(sent, lot):
    report = message(finished(steel(sent)))
    assert (type(report), lots(report)) == (mqtt.Finished, [lot])


@pytest.mark.parametrize(
    "sent",
    [
        b'""',
        b"0",
        b"null",
        b"NaN",
        b"true",
        b"1.23457E+11",
        b'"47\xe411"',
        b'"47\\u000011"',
        b'"4\\ud800"',
        b"[1]",
    ],
)
def test_a_material_without_a_sure_lot_makes_the_lots_unknown_and_the_good_slot_is_kept(sent):
    reading = read("events", finished(steel(sent)[:-1] + b',{"material":"nut","lot":"N-1"}]', b'"reject"'))
    report = reading.message
    assert (report.result, lots(report), report.lots_unknown) == ("reject", ["N-1"], True)
    assert "materials[0]: material 'steel'" in reading.repairs


@pytest.mark.parametrize(
    "slot",
    [b"null", b"{}", b'""', b'{"material":"  ","lot":""}', b'{"material":"","lot":0}', b'{"lot":"000"}'],
)
def test_an_empty_slot_is_no_doubt(slot):
    report = message(finished(b'"materials":[%s,{"material":"nut","lot":"N-1"}]' % slot))
    assert (type(report), lots(report)) == (mqtt.Finished, ["N-1"])


@pytest.mark.parametrize("materials", [b'[{"name":"steel","batch":"4711"}]', b'"4711"', b'[{"lot":"4711"}]'])
def test_materials_of_another_shape_are_a_doubt(materials):
    assert message(finished(b'"materials":' + materials)).lots_unknown


def test_too_many_materials_keep_the_first():
    report = message(
        finished(b'"materials":' + dumps([{"material": "m", "lot": f"L{n}"} for n in range(201)]))
    )
    assert (len(report.materials), report.lots_unknown) == (200, True)


@pytest.mark.parametrize(
    "spelling",
    [b"NaN", b"nan", b"-nan(ind)", b"Infinity", b"-Infinity", b"+INF", b"1.#INF", b"-1.#IND00", b"1e999"],
)
def test_a_measurement_that_is_no_number_is_null_and_the_others_keep_their_digits(spelling):
    reading = read("events", finished(b'"measurements":{"a":%s,"b":[1.50,1e5],"c":"NaN, inf"}' % spelling))
    assert dumps(reading.message.measurements) == b'{"a":null,"b":[1.50,1e5],"c":"NaN, inf"}'
    assert reading.repairs == "measurements.a: NaN was read as null."


@pytest.mark.parametrize("tail", [b"\0", b"\0" * 200, b'\0ot":"OLD"}]}\0\xff', b" \r\n\0"])
def test_what_follows_the_terminating_nul_is_dropped(tail):
    reading = read("events", finished() + tail)
    assert (reading.message, reading.text.strip()) == (message(finished()), finished().decode())


def test_free_text_survives_bad_bytes_padding_and_length():
    assert message(finished(b'"reason":"Gr\xf6\xdfe  "')).reason == "Gr\ufffd\ufffde"
    assert message(finished(b'"reason":"Burr   "')).reason == "Burr"
    assert message(finished(b'"reason":""')).reason is None
    assert message(finished(b'"reason":"%s"' % (b"x" * 5000))).reason == "x" * 4000


@pytest.mark.parametrize(
    ("sent", "result"),
    [
        (b'"OK "', "ok"),
        (b'"Reject"', "reject"),
        *((bad, "unknown") for bad in (b'"NOK"', b"1", b"true", b'""')),
    ],
)
def test_a_result_is_never_guessed(sent, result):
    report = message(finished(steel(b"4711"), sent))
    assert (report.result, lots(report)) == (result, ["4711"])


@pytest.mark.parametrize(
    ("sent", "quantity"),
    [
        ("0.30000001192092896", "0.3"),
        ("0.300000012", "0.3"),
        ("0.30000001", "0.3"),
        ("137.300003", "137.3"),
        ("0.30000000000000004", "0.3"),
        ('"0.300000012 "', "0.3"),
        *((exact, exact) for exact in ("123456.789", "0.30", "16777217", "1234.5625", "0.300000013", "137")),
    ],
)
def test_a_floats_noise_is_no_part_of_a_quantity(sent, quantity):
    write = event(b'"event":"write","kind":"production","request":{"quantity":%s}' % sent.encode())
    assert str(message(finished(b'"quantity":' + sent.encode())).quantity) == quantity
    assert str(message(write).request["quantity"]) == quantity


@pytest.mark.parametrize("sent", [b"NaN", b"-1", b'"1,5"', b"true", b"1e300"])
def test_a_quantity_that_cannot_be_read_is_unknown_and_not_absent(sent):
    report = message(finished(b'"quantity":' + sent))
    assert (report.result, report.quantity, report.quantity_unknown) == ("ok", None, True)


@pytest.mark.parametrize(
    "sent", [b'"2030-01-01T00:00:00"', b'"DT#2030-01-01-00:00:00"', b"null", b'"0000-00-00"']
)
def test_a_time_without_a_zone_is_not_guessed(sent):
    reading = read("events", finished().replace(b'"2030-01-01T00:00:00Z"', sent))
    assert (reading.message.at, reading.unreadable_time is not None) == (NO_TIME, True)


def test_every_kind_of_message_is_repaired():
    state = message(
        b'{"online":TRUE,"bootId":17,"at":"2030-01-01T00:00:00Z ","software":1.0,"mode":"IDLE",'
        b'"jobs":["J1  ","",0],"recipe":{"id":"","version":""}}\0',
        "state",
    )
    assert (state.boot_id, state.software, state.mode, state.jobs, state.recipe) == (
        "17",
        "1.0",
        "idle",
        ["J1"],
        None,
    )
    assert message(b'{"online":0,"bootId":17}\0', "state") == mqtt.Offline(boot_id="17")
    assert message(b'{"cmdId":"c ","status":"ACCEPTED","reason":""}', "reply") == mqtt.Reply(
        cmd_id="c", status="accepted"
    )
    arrived = message(event(b'"event":"Arrived","jobId":"J","unitId":12,"carrierId":""'))
    assert (arrived.unit_id, arrived.carrier_id) == ("12", None)
    alarm = message(event(b'"event":"alarm-raised","alarmId":12,"level":3,"code":""'))
    assert (alarm.alarm_id, alarm.level, alarm.text, alarm.code) == ("12", "critical", "12", None)
    write = event(b'"event":"write","kind":"SCRAP","request":{"quantity":1,"reason":"Burr ","container":55}')
    assert message(write).request == {"quantity": 1, "reason": "Burr", "container": "55"}


@pytest.mark.parametrize(
    ("channel", "payload", "cause"),
    [
        ("events", finished().replace(b"U1", b"U\xff"), "unitId"),
        ("events", finished() + finished(), "JSON cannot be read"),
        ("events", event(b'"event":"write","kind":"scrap","request":{"container":"S\xff"}'), "request"),
        ("events", event(b'"event":"write","kind":"scrap","request":{"container":"S\\ufffd"}'), "request"),
        ("state", HEAD + b'"online":true,"software":"1","mode":"idle","jobs":["J\xff"]}', "jobs"),
        ("reply", b'{"cmdId":"c","status":"done"}', "status"),
    ],
)
def test_what_is_ambiguous_is_refused(channel, payload, cause):
    with pytest.raises(mqtt.BadMessage, match=cause):
        read(channel, payload)


def test_a_report_that_is_cut_short_still_names_its_unit_but_gives_no_result():
    partial = read_partly(finished(steel(b'"4711"'))[:-6])
    report = partial.as_finished(partial.job_id, partial.unit_id)
    assert (report.seq, report.unit_id, report.result, report.lots_unknown) == (7, "U1", "unknown", True)
    assert read_partly(b'{"bootId":"b","seq":12').number is None  # it may have been 123


CLEAN = [
    (
        "events",
        finished(steel(b'"4711"') + b',"quantity":0.5,"measurements":{"a":[1.5,"x"]},"reason":"Burr"'),
    ),
    ("events", event(b'"event":"started","jobId":"J","unitId":"U1","carrierId":"C"')),
    (
        "events",
        event(b'"event":"transfer-failed","jobId":"J","errorCode":"jam","direction":"in","detail":"x"'),
    ),
    (
        "events",
        event(b'"event":"write","kind":"scrap","statusKey":3,"request":{"quantity":2,"container":"S"}'),
    ),
    ("events", event(b'"event":"alarm-raised","alarmId":"A","level":"info","text":"Warm","code":7')),
    (
        "state",
        HEAD + b'"online":true,"software":"1","mode":"idle","jobs":["J"],"recipe":{"id":"R","version":"1"}}',
    ),
    ("reply", b'{"cmdId":"c","status":"refused","reason":"No tool"}'),
]
JUNK = [
    *(
        b"\0",
        b"\xff",
        b'"',
        b"\\",
        b"\\u0000",
        b"\\ud800",
        b'"\\udc00"',
        b'"\\ufffd"',
        b",",
        b"}",
        b"[",
        b"{}",
        b"[]",
    ),
    *(
        b"NaN",
        b"null",
        b"true",
        b"-1",
        b"0",
        b"007",
        b"1e400",
        b"1e-400",
        b"-0.0",
        b"9" * 5000,
        b"1." + b"3" * 300,
    ),
    *(b'""', b'" "', b'"1e99"', b'"NaN"', b'"0001-01-01T00:00:00+23:00"', b"[" * 40 + b"]" * 40, b"[" * 5000),
]


@st.composite
def damaged_payloads(draw):
    channel, payload = draw(st.sampled_from(CLEAN))
    for _ in range(draw(st.integers(1, 3))):
        junk = draw(st.sampled_from(JUNK) | st.binary(max_size=4))
        values = [n + 2 for n in range(len(payload)) if payload[n : n + 2] == b'":']
        if values and draw(st.booleans()):  # replaces a value, and leaves the old one under another name
            at = draw(st.sampled_from(values))
            payload = payload[:at] + junk + b',"old":' + payload[at:]
        else:
            at = draw(st.integers(0, len(payload)))
            payload = payload[:at] + junk + payload[at + draw(st.sampled_from([0, 1, 5, 999])) :]
    return channel, payload


@seed(12)
@settings(max_examples=1000, deadline=None)
@given(damaged_payloads())
def test_any_payload_is_refused_or_read_as_something_that_can_be_stored_and_read_again(damaged):
    channel, payload = damaged
    with suppress(mqtt.BadMessage):
        reading = read(channel, payload)
        assert b"\0" not in (reading.text + (reading.repairs or "")).encode()
        assert_storable_and_stable(channel, reading)
    partial = read_partly(payload)
    if partial.event == "finished":
        parse(dumps(partial.as_finished("J", "U1")))
    parse(dumps(partial.as_alarm()))


def assert_storable_and_stable(channel, reading):
    parse(dumps(reading.message))
    try:
        assert read(channel, reading.text.encode()).message == reading.message
    except mqtt.BadMessage as error:
        pytest.fail(f"The stored text is refused: {error}")


names = st.text('aZ0719.-/\\"äß漢', min_size=1, max_size=12)
quantities = st.decimals(0, 9999, places=3)
clean_reports = st.builds(
    lambda **fields: mqtt.Finished(**fields),
    boot_id=names,
    seq=st.integers(1, 2**53 - 1),
    at=st.just("2030-01-01T00:00:00+02:00"),
    job_id=names,
    unit_id=names,
    result=st.sampled_from(["ok", "reject"]),
    quantity=st.none() | quantities,
    materials=st.lists(st.fixed_dictionaries({"material": names, "lot": names}), max_size=3),
    measurements=st.none() | st.dictionaries(names, names | quantities | st.lists(st.integers()), max_size=3),
    reason=st.none() | names,
)


@seed(12)
@settings(max_examples=300, deadline=None)
@given(st.sampled_from(CLEAN) | clean_reports.map(lambda report: ("events", mqtt.encode(report))))
def test_a_clean_message_reads_as_the_strict_reader_has_it_on_either_path(clean):
    channel, payload = clean
    strict = mqtt.decode({"events": mqtt.EVENT, "state": mqtt.STATE, "reply": mqtt.REPLY}[channel], payload)
    assert read(channel, payload) == (strict, payload.decode(), None, None)
    assert dumps(message(payload[:-1] + b',"ignored":NaN}', channel)) == dumps(strict)


@seed(12)
@settings(max_examples=500, deadline=None)
@given(st.integers(1, 999_999), st.integers(0, 6))
def test_any_six_digits_come_back_from_a_real(digits, places):
    meant = Decimal(digits).scaleb(-places)
    [real] = struct.unpack("f", struct.pack("f", float(meant)))
    assert without_float_noise(Decimal(repr(real))) == meant
