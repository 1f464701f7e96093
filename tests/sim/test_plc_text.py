from decimal import Decimal

import pytest

from floorline_contracts import mqtt
from floorline_sim.example import example_line
from floorline_sim.line import SimLine
from tests.sim.bench import HOST, job, new_address


@pytest.fixture
def cut():
    """Not connected: what it would send stays in its list of unacked events."""
    return SimLine(example_line(), HOST, 0, {"cut-01": {"topic": new_address().topic}})["cut-01"]


def finish(machine):
    machine._dispatch(mqtt.Dispatch.model_validate(job("j1", "U1")))
    materials = [{"material": "steel", "lot": "4711"}, {"material": "oil", "lot": "007"}]
    machine.finished(machine.jobs["j1"], "U1", quantity=Decimal("0.3"), materials=materials)
    return machine.connection.unacked[-1][1]


def test_plc_text_has_each_untidy_habit(cut):
    cut.send_plc_text()
    payload = finish(cut)
    habits = [b'"U1   ', b'"lot":4711}', b'"007   ', b'"steel\\u0000', b'{"material":"","lot":""}', b":NaN"]
    assert [habit for habit in [*habits, b":0.30000001192092896", b"}\0"] if habit not in payload] == []


@pytest.mark.parametrize("field", ["result", "lot", "quantity"])
def test_a_garbled_field_is_sent_once_and_the_history_has_the_truth(cut, field):
    cut.garble(field, "U1")
    with pytest.raises(mqtt.BadMessage, match=field):
        mqtt.decode(mqtt.EVENT, finish(cut))
    meant = mqtt.decode(mqtt.EVENT, finish(cut))
    first, second = cut.history.entries
    assert (first.garbled, second.garbled) == (field, None)
    assert (first.event.result, first.event.quantity, first.event.materials) == (
        "ok",
        Decimal("0.3"),
        meant.materials,
    )
