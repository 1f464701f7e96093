import asyncio
import base64
import json
import socket
from datetime import UTC, datetime
from decimal import Decimal

import aiosmtplib
import httpx
import pytest
import standardwebhooks

from floorline_sim.mail import MailCatcher
from floorline_sim.plex import Container, PlexStandIn
from floorline_sim.receiver import Receiver
from tests.support.waiting import until

SCRAP = {"Serial_No": "S1", "Scrap_Reason": "Jam", "Scrap_Quantity": 1}


@pytest.fixture(scope="module")
async def http():
    async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
        yield client


@pytest.fixture
async def plex():
    async with PlexStandIn(password="pässword") as stand_in:
        yield stand_in


@pytest.fixture
def execute(plex, http):
    async def call(source_id, inputs, **options):
        return await http.post(
            f"{plex.url}/api/datasources/{source_id}/execute?format=2",
            content=inputs if isinstance(inputs, str) else json.dumps(inputs),
            headers={"Content-Type": "application/json; charset=utf-8"},
            **{"auth": ("floorline", "pässword"), **options},
        )

    return call


async def test_a_booking_enters_the_ledger_with_every_digit(plex, execute):
    answer = (await execute(20446, '{"Workcenter_Key": 7, "Quantity": 1.10}')).json()
    assert answer["outputs"]["Result_Error"] is False
    assert answer["outputs"]["Recorded_Serial_No"]
    [booking] = plex.ledger
    assert (booking.source, booking.transaction_no) == ("production", answer["transactionNo"])
    assert str(booking.inputs["Quantity"]) == "1.10"


async def test_production_makes_a_container_that_can_be_scrapped_once(plex, execute):
    plex.state.strict = True
    await execute(20446, {"Workcenter_Key": 7, "Quantity": 137})
    serial = plex.ledger[0].outputs["Recorded_Serial_No"]
    assert (await execute(6455, {"Serial_No": serial})).json()["rows"][0]["Quantity"] == 137
    scrap = SCRAP | {"Serial_No": serial, "Scrap_Quantity": 137}
    assert [(await execute(21052, scrap)).json()["outputs"]["Result_Error"] for _ in range(2)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("source_id", "inputs", "status", "code"),
    [
        (21052, {"Serial_No": "S1"}, 400, "DATA_SOURCE_INPUT_REQUIRED"),
        (21052, SCRAP | {"serial_no": "S1"}, 400, "DATA_SOURCE_INPUT_NOT_FOUND"),
        (21052, SCRAP | {"Serial_No": None}, 400, "DATA_SOURCE_INPUT_NOT_NULLABLE"),
        (21052, SCRAP | {"Scrap_Quantity": "one"}, 400, "DATA_SOURCE_INPUT_TYPE_MISMATCH"),
        (21052, "{", 400, "REQUEST_PROCESSING_ERROR"),
        (1, {}, 404, "DATA_SOURCE_NOT_FOUND"),
    ],
)
async def test_a_bad_call_books_nothing(plex, execute, source_id, inputs, status, code):
    response = await execute(source_id, inputs)
    assert (response.status_code, response.json()["errors"][0]["code"]) == (status, code)
    assert not plex.ledger


async def test_it_needs_the_password_and_describes_its_sources(plex, execute, http):
    assert (await execute(21052, SCRAP, auth=("floorline", "wrong"))).status_code == 401
    source = (await http.get(f"{plex.url}/api/datasources/6455", auth=("floorline", "pässword"))).json()
    assert source["inputs"] == [{"name": "Serial_No", "type": "String", "required": True, "nullable": False}]


async def test_moves_can_be_read_back(plex, execute):
    assert (await execute(6455, {"Serial_No": "S1"})).json()["rows"] == []
    await execute(8176, {"Serial_No": "S1", "Location": "A-01"})
    assert (await execute(6455, {"Serial_No": "S1"})).json()["rows"][0]["Location"] == "A-01"

    await execute(900003, {"Master_Unit_No": "M1", "Serial_Nos": "S1,S2"})
    await execute(900002, {"Master_Unit_No": "M1", "Location": "DOCK"})
    key = (await execute(233972, {"Master_Unit_No": "M1"})).json()["outputs"]["Master_Unit_Key"]
    rows = (await execute(4390, {"Master_Unit_Key": key})).json()["rows"]
    assert [(row["Serial_No"], row["Location"]) for row in rows] == [("S1", "DOCK"), ("S2", "DOCK")]
    assert [booking.source for booking in plex.ledger] == [
        "containerMove",
        "masterUnitBuild",
        "masterUnitMove",
    ]


async def test_a_strict_stand_in_refuses_with_a_200(plex, execute):
    plex.state.strict = True
    plex.state.containers["S1"] = Container(quantity=Decimal(1))
    answers = [await execute(21052, SCRAP | {"Serial_No": serial}) for serial in ("S9", "S1", "S1")]
    assert [(a.status_code, a.json()["outputs"]["Result_Error"]) for a in answers] == [
        (200, True),
        (200, False),
        (200, True),
    ]
    assert plex.bookings("scrap") == [SCRAP]


@pytest.mark.parametrize(
    ("fault", "status", "booked"),
    [
        ("drop", None, 0),
        ("drop-after", None, 1),
        ("500", 500, 0),
        ("500-after", 500, 1),
        ("not-json", 200, 0),
        ("not-json-after", 200, 1),
        ("refuse", 200, 0),
        ("no-serial", 200, 0),
        ("419", 419, 0),
    ],
)
async def test_a_fault_strikes_once_and_spares_reads(plex, execute, fault, status, booked):
    plex.fail(fault)
    assert (await execute(16878, {"Workcenter_Key": 7})).json()["rows"] == [{"Logged_Operators": ""}]
    if status:
        response = await execute(21052, SCRAP)
        assert response.status_code == status
        assert "Success" not in response.text
    else:
        with pytest.raises(httpx.TransportError):
            await execute(21052, SCRAP)
    assert len(plex.ledger) == booked
    assert "Success" in (await execute(21052, SCRAP)).text


async def test_a_stalled_call_books_after_its_caller_has_gone_and_overlap_shows(plex, execute):
    plex.fail("stall")
    gone = asyncio.create_task(execute(20446, {"Workcenter_Key": 7, "Quantity": 1}))
    while not plex.calls:
        await execute(1, {})
    gone.cancel()
    await execute(20446, {"Workcenter_Key": 7, "Quantity": 2})
    await execute(20446, {"Workcenter_Key": 8, "Quantity": 3})
    plex.end_stalls()
    await execute(20446, {"Workcenter_Key": 7, "Quantity": 4})
    assert [inputs["Quantity"] for inputs in plex.bookings("production")] == [2, 3, 1, 4]
    assert [call.overlapped for call in plex.calls] == [False, True, False, False]


async def test_the_same_seed_gives_the_same_faults(plex, execute):
    runs = []
    for _ in range(2):
        plex.fail_at_random({"500": 0.3, "419": 0.3}, seed=1)
        runs.append([(await execute(21052, SCRAP)).status_code for _ in range(15)])
    assert runs[0] == runs[1]
    assert set(runs[0]) == {200, 419, 500}


async def test_six_failed_sign_ins_in_a_row_lock_the_account(plex, execute):
    right = plex.password
    for failures, status in [(5, 200), (5, 200), (6, 401)]:
        plex.password = "changed"
        assert [(await execute(21052, SCRAP)).status_code for _ in range(failures)] == [401] * failures
        plex.password = right
        assert (await execute(21052, SCRAP)).status_code == status


async def test_it_comes_back_on_the_same_port(plex, execute):
    await execute(21052, SCRAP)
    await plex.down()
    with pytest.raises(httpx.TransportError):
        await execute(21052, SCRAP)
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind((plex.host, plex.port))
    await plex.up()
    await execute(21052, SCRAP)
    assert len(plex.ledger) == 2


async def test_the_receiver_records_and_answers_as_told(http):
    async with Receiver() as receiver:
        receiver.answer_next("/a", 500, "drop", "hang")
        assert (await http.post(f"{receiver.url}/a", json=1, headers={"X-Key": "k"})).status_code == 500
        with pytest.raises(httpx.TransportError):
            await http.post(f"{receiver.url}/a", json=2)
        hanging = asyncio.create_task(http.post(f"{receiver.url}/a", json=3))
        await until(lambda: len(receiver.deliveries) == 3)
        assert (await http.post(f"{receiver.url}/a", json=4)).status_code == 200
        assert not (await asyncio.wait([hanging], timeout=0.1))[0]
        hanging.cancel()
        assert [delivery.json() for delivery in receiver.at("/a")] == [1, 2, 3, 4]
        assert receiver.at("/a")[0].headers["x-key"] == "k"


async def test_the_receiver_checks_signatures_as_the_standard_library_makes_them(http):
    secret, other = (f"whsec_{base64.b64encode(key * 32).decode()}" for key in (b"a", b"b"))
    sent = datetime.now(UTC)
    headers = {
        "webhook-id": "evt_1",
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": "v1,b2xk " + standardwebhooks.Webhook(secret).sign("evt_1", sent, "{}"),
    }
    async with Receiver() as receiver:
        for body in "{}", "[]":
            await http.post(receiver.url, content=body, headers=headers)
    assert [delivery.is_signed_with(secret) for delivery in receiver.deliveries] == [True, False]
    assert not receiver.deliveries[0].is_signed_with(other)


async def test_the_mail_catcher_keeps_what_it_does_not_refuse():
    async def send():
        await aiosmtplib.send(
            "Subject: Scrap\n\nU1",
            sender="a@x.test",
            recipients=["b@x.test"],
            hostname=box.host,
            port=box.port,
        )

    async with MailCatcher() as box:
        box.refuse_next("451 Try again later")
        with pytest.raises(aiosmtplib.SMTPDataError):
            await send()
        await send()
    [mail] = box.mail
    assert (mail.recipients, mail.subject, mail.body().strip()) == (["b@x.test"], "Scrap", "U1")


async def test_the_mail_catcher_keeps_its_port_while_it_is_down():
    async with MailCatcher() as catcher:
        smtp = aiosmtplib.SMTP(hostname=catcher.host, port=catcher.port)
        await catcher.down()
        with pytest.raises(aiosmtplib.SMTPConnectError):
            await smtp.connect()
        with socket.socket() as other, pytest.raises(OSError, match="in use"):
            other.bind((catcher.host, catcher.port))
        await catcher.up()
        async with smtp:
            await smtp.sendmail("a@x.test", ["b@x.test"], "Subject: Back\n\nU1")
    assert [mail.subject for mail in catcher.mail] == ["Back"]
