"""Handoff and command rows that a user's own workflow parks."""

import pytest

from tests.line_gateway.harness import Table

FILM = [{"material": "film", "lot": "LOT-7"}]
UNITS = [{"unitId": "U1"}]
CHANGEOVER = {
    "machineId": "bond-01",
    "op": "changeover",
    "args": {"recipe": {"id": "RCP-BOND-A", "version": "1"}},
}


def first_hop(table):
    return table.park(
        "cut-cell", "handoff", units=UNITS, jobId="o1-cut", toMachine="cut-01", fromMachine=None
    )


def next_hop(table, role="bond-cell", job="o1-bond"):
    return table.park(role, "handoff", units=UNITS, jobId=job, fromMachine="cut-01", senderJobId="o1-cut")


@pytest.mark.parametrize("role", ["bond-cell", "packer"])
@pytest.mark.parametrize("parked", ["before", "after"])
def test_the_senders_release_reaches_the_next_row_whenever_that_is_parked(role, parked):
    table = Table()
    first = first_hop(table)
    table.take_in("cut-01")
    assert (first.claimed_by, first.resolved_by) == ("cut-01", "cut-01")
    assert first.resolution == {"received": True, "receiver": "cut-01", "units": ["U1"]}
    second = next_hop(table, role) if parked == "before" else None
    table.finish("cut-01", "o1-cut", "U1", materials=FILM)
    second = second or next_hop(table, role)
    table.wait(61)
    assert second.items["release/U1"].metadata["lots"] == ["LOT-7"]
    assert list(first.items) == ["arrival/U1"]


def test_a_trace_with_no_next_row_is_kept_on_the_last_one():
    table = Table()
    first = first_hop(table)
    table.work("cut-01", materials=FILM)
    table.take_over()
    table.wait(61)
    assert first.items["finish/o1-cut/U1"].metadata["lots"] == ["LOT-7"]
    assert table.floor.routes == {}


def test_a_failure_from_before_the_row_ends_that_row_and_not_its_retry():
    table = Table()
    table.finish("cut-01", "o1-cut", "U1", materials=FILM)
    table.say("cut-01", "transfer-failed", jobId="o1-cut", errorCode="jam", direction="out")
    assert len(table.refusals) == 3
    failed = next_hop(table)
    assert failed.resolution == {"received": False, "errorCode": "jam", "units": []}
    retry = next_hop(table, job="o1-bond-2")
    assert table.work("bond-01") == "o1-bond-2"
    assert (retry.resolution["received"], "release/U1" in retry.items) == (True, True)
    assert (table.refusals, table.rows("handoff-error")) == ([], [])


def test_a_reject_ends_the_next_row():
    table = Table()
    first_hop(table)
    table.work("cut-01", result="reject")
    assert next_hop(table).resolution == {"received": False, "errorCode": "sender-rejected", "units": []}
    assert table.commands("bond-01", "dispatch") == []


@pytest.mark.parametrize(
    ("role", "metadata", "reason"),
    [
        ("cut-cell", {}, "metadata.units: Field required"),
        ("cut-cell", {"units": UNITS * 2}, "listed twice"),
        ("cut-cell", {"units": UNITS, "toMachine": "bond-01"}, "bond-01 does not have the role cut-cell"),
        ("visitor", {"units": UNITS, "toMachine": "bond-01"}, "bond-01 does not have the role visitor"),
        ("cut-cell", {"units": UNITS, "recipeId": "X", "recipeVersion": "1"}, "has no recipe X"),
        ("cut-cell", {"units": UNITS, "jobId": "o1-cut"}, "o1-cut is taken"),
    ],
)
def test_a_malformed_handoff_is_resolved_with_the_reason(role, metadata, reason):
    table = Table()
    first_hop(table)
    answer = table.park(role, "handoff", **metadata).resolution
    assert (answer["received"], answer["errorCode"]) == (False, "dispatch-refused")
    assert reason in answer["reason"]
    assert len(table.commands("cut-01", "dispatch") + table.commands("bond-01", "dispatch")) == 1


@pytest.mark.parametrize("reply", [{"status": "accepted"}, {"status": "refused", "reason": "busy"}])
def test_a_command_row_resolves_as_the_machine(reply):
    table = Table()
    row = table.park("bond-cell", "machine-command", **CHANGEOVER)
    assert table.reply("bond-01", "changeover", **reply) == CHANGEOVER["args"]
    assert (row.resolution, row.resolved_by) == (reply, "bond-01")


@pytest.mark.parametrize("online", [True, False])
def test_no_reply_is_given_only_once_the_command_has_expired(online):
    table = Table(online=online)
    row = table.park("bond-cell", "machine-command", **CHANGEOVER)
    table.wait(14)
    assert row.status == "pending"
    table.wait(1)
    assert row.resolution["status"] == "no-reply"


def test_a_cancelled_command_is_not_sent_again():
    table = Table()
    table.end(table.park("bond-cell", "machine-command", **CHANGEOVER), "cancelled")
    table.wait(3)
    assert len(table.sent) == 1


@pytest.mark.parametrize(
    ("role", "change", "reason"),
    [
        ("cut-cell", {}, "bond-01 does not have the role cut-cell"),
        ("bond-cell", {"machineId": "bond-09"}, "has no machine bond-09"),
        ("bond-cell", {"op": "explode"}, "explode is not one of"),
        ("bond-cell", {"op": "dispatch"}, "takes a handoff row"),
        ("bond-cell", {"args": {}}, "metadata.args.recipe: Field required"),
        ("bond-cell", {"op": None}, "metadata.op"),
    ],
)
def test_a_malformed_command_is_refused_with_the_reason(role, change, reason):
    table = Table()
    answer = table.park(role, "machine-command", **CHANGEOVER | change).resolution
    assert (answer["status"], table.sent) == ("refused", [])
    assert reason in answer["reason"]
