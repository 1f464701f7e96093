"""The protocol's JSON Schema and the manual's example exchanges, judged by the jsonschema package."""

import json
import re
from typing import get_args

import pytest
from jsonschema import Draft202012Validator

from floorline.machine import Connection, Machine
from floorline_contracts import mqtt
from floorline_sim.example import example_line
from floorline_sim.line import SimLine
from tests.sim.bench import HOST, job, new_address, probing, tell
from tools.mqtt_schema import PAYLOADS, SCHEMA_FILE, schema_text

SCHEMA = json.loads(SCHEMA_FILE.read_text())
HEADER = {"bootId": "b", "seq": 1, "at": "2026-01-05T06:00:00Z"}
MADE = HEADER | {"event": "made", "unitId": "A-1", "result": "ok"}
COMMAND = {"cmdId": "c", "expiresAt": HEADER["at"], "term": 1}


def validator(channel):
    return Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{channel}"})


def exchanges():
    section = SCHEMA_FILE.with_name("mqtt.md").read_text().split("## A whole exchange")[1].split("\n## ")[0]
    blocks = re.findall(r"```text\n(.*?)```", section, re.DOTALL)
    return [[line.split(maxsplit=1) for line in block.splitlines()] for block in blocks]


def test_the_schema_is_current_and_has_only_standard_keywords():
    assert SCHEMA_FILE.read_text() == schema_text(), "Run: python -m tools.mqtt_schema"
    Draft202012Validator.check_schema(SCHEMA)
    assert not re.findall(r'"(?:discriminator|ge|le|gt|max_digits|decimal_places)":', schema_text())


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        ("events", {name: value for name, value in MADE.items() if name != "event"}),
        ("events", MADE | {"seq": 0}),
        ("events", MADE | {"result": "unknown"}),
        ("events", MADE | {"quantity": -1}),
        ("events", MADE | {"measurements": [1.5]}),
        ("events", MADE | {"materials": [{"material": "steel", "lot": 4711}]}),
        ("events", HEADER | {"event": "counted", "good": 1.5}),
        ("events", HEADER | {"event": "counted", "good": -1}),
        ("state", {"bootId": "b"}),
        ("state", {"online": True, "bootId": "b"}),
        ("reply", {"cmdId": "c", "status": "ok"}),
    ],
)
def test_it_refuses_what_the_models_refuse(channel, message):
    assert validator("events").is_valid(MADE)
    assert not validator(channel).is_valid(message)
    with pytest.raises(mqtt.BadMessage):
        mqtt.decode(PAYLOADS[channel], json.dumps(message).encode())


def test_a_commands_args_depend_on_its_op():
    changeover = COMMAND | {"op": "changeover"}
    assert validator("cmd").is_valid(changeover | {"args": {"recipe": {"id": "LID", "version": "1"}}})
    assert not validator("cmd").is_valid(changeover | {"args": {"recipe": "LID"}})
    assert validator("cmd").is_valid(COMMAND | {"op": "added-later"})


async def test_the_manuals_exchanges_are_valid_and_what_the_client_would_say():
    assert len(exchanges()) == 2
    for exchange in exchanges():
        machine = Machine(Connection(HOST, 0, topic=new_address().topic), software="1")
        events, reply = {}, None
        for channel, payload in exchange:
            validator(channel).validate(json.loads(payload))
            message = mqtt.decode(PAYLOADS[channel], payload.encode())
            if isinstance(message, mqtt.Online):
                machine.boot_id = message.boot_id
                machine.now = lambda at=message.at: at
                assert message.jobs == list(machine.jobs)
            elif channel == "cmd":
                reply = machine.answer(message)
            elif channel == "reply":
                assert message == reply
            elif channel == "ack":
                assert (message.boot_id, message.seq) == (machine.boot_id, len(events))
            elif channel == "events":
                assert events.setdefault(message.seq, message) == message
                assert (message.boot_id, message.seq) == (machine.boot_id, len(events))
                if message.event in ("arrived", "released"):
                    getattr(machine, message.event)(machine.jobs[message.job_id], message.unit_id)


@pytest.mark.integration
async def test_it_accepts_every_kind_of_message_that_the_simulator_sends(bench_broker):
    address = new_address()
    async with probing(bench_broker, address) as probe:
        credentials = {"cut-01": {"topic": address.topic}}
        async with SimLine(example_line(), HOST, bench_broker.port, credentials) as line:
            machine = line["cut-01"]
            await probe.until(lambda: probe.online)
            machine.count(23)
            machine.jam(units=["U2"])
            machine.withdraw(units=["U3"])
            for number in 1, 2, 3:
                await tell(probe, "dispatch", job(f"j{number}", f"U{number}"))
            await tell(probe, "changeover", {"recipe": {"id": "RCP-CUT-A", "version": "1"}})
            await tell(probe, "no-such-op")
            machine.loaded("steel", "C-12")
            machine.mode_changed("faulted", "Die jam")
            machine.counted(7, 1, measurements={"forceKn": 81.5})
            machine.made("A-1", quantity=0.5, materials=[{"material": "nut", "lot": "4711"}])
            machine.presented("A-2", "r1")
            machine.write("production", {"quantity": 5})
            machine.raise_alarm("A1", "critical", "Guard open", "17")
            machine.clear_alarm("A1")
            await probe.until(lambda: set(map(type, probe.events)) == set(get_args(mqtt.MachineEvent)))
        await probe.until(lambda: not probe.online)
    assert set(map(type, probe.events)) == set(get_args(mqtt.MachineEvent))
    for message in probe.messages:
        validator(message.channel).validate(json.loads(message.payload))
