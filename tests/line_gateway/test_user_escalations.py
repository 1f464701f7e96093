"""Handoffs and machine commands that a user's own workflow creates."""

import pytest

from tests.line_gateway.harness import LineHarness

FILM = [{"material": "film", "lot": "LOT-7"}]
UNITS = [{"unitId": "U1"}]
CHANGEOVER = {
    "machineId": "bond-01",
    "op": "changeover",
    "args": {"recipe": {"id": "RCP-BOND-A", "version": "1"}},
}


def first_hop(harness):
    return harness.create_as_user(
        "cut-cell", "handoff", units=UNITS, jobId="o1-cut", toMachine="cut-01", fromMachine=None
    )


def next_hop(harness, role="bond-cell", job="o1-bond"):
    return harness.create_as_user(
        role, "handoff", units=UNITS, jobId=job, fromMachine="cut-01", senderJobId="o1-cut"
    )


@pytest.mark.parametrize("role", ["bond-cell", "packer"])
@pytest.mark.parametrize("parked", ["before", "after"])
def test_the_senders_release_reaches_the_next_row_whenever_that_is_parked(role, parked):
    harness = LineHarness()
    first = first_hop(harness)
    harness.accept_job("cut-01")
    assert (first.claimed_by, first.resolved_by) == ("cut-01", "cut-01")
    assert first.resolution == {"received": True, "receiver": "cut-01", "units": ["U1"]}
    second = next_hop(harness, role) if parked == "before" else None
    harness.finish("cut-01", "o1-cut", "U1", materials=FILM)
    second = second or next_hop(harness, role)
    harness.wait(61)
    assert second.items["release/U1"].metadata["lots"] == ["LOT-7"]
    assert list(first.items) == ["arrival/U1"]


def test_a_trace_with_no_next_row_is_kept_on_the_last_one():
    harness = LineHarness()
    first = first_hop(harness)
    harness.work("cut-01", materials=FILM)
    harness.take_over()
    harness.wait(61)
    assert first.items["finish/o1-cut/U1"].metadata["lots"] == ["LOT-7"]
    assert harness.line.routes == {}


def test_a_failure_from_before_the_row_ends_that_row_and_not_its_retry():
    harness = LineHarness()
    harness.finish("cut-01", "o1-cut", "U1", materials=FILM)
    harness.send_event("cut-01", "transfer-failed", jobId="o1-cut", errorCode="jam", direction="out")
    assert len(harness.refusals) == 3
    failed = next_hop(harness)
    assert failed.resolution == {"received": False, "errorCode": "jam", "units": []}
    retry = next_hop(harness, job="o1-bond-2")
    assert harness.work("bond-01") == "o1-bond-2"
    assert (retry.resolution["received"], "release/U1" in retry.items) == (True, True)
    assert (harness.refusals, harness.find_all("handoff-error")) == ([], [])


def test_a_reject_ends_the_next_row():
    harness = LineHarness()
    first_hop(harness)
    harness.work("cut-01", result="reject")
    assert next_hop(harness).resolution == {"received": False, "errorCode": "sender-rejected", "units": []}
    assert harness.commands("bond-01", "dispatch") == []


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
    harness = LineHarness()
    first_hop(harness)
    answer = harness.create_as_user(role, "handoff", **metadata).resolution
    assert (answer["received"], answer["errorCode"]) == (False, "dispatch-refused")
    assert reason in answer["reason"]
    assert len(harness.commands("cut-01", "dispatch") + harness.commands("bond-01", "dispatch")) == 1


@pytest.mark.parametrize("reply", [{"status": "accepted"}, {"status": "refused", "reason": "busy"}])
def test_a_command_row_resolves_as_the_machine(reply):
    harness = LineHarness()
    escalation = harness.create_as_user("bond-cell", "machine-command", **CHANGEOVER)
    assert harness.reply("bond-01", "changeover", **reply) == CHANGEOVER["args"]
    assert (escalation.resolution, escalation.resolved_by) == (reply, "bond-01")


@pytest.mark.parametrize("online", [True, False])
def test_no_reply_is_given_only_once_the_command_has_expired(online):
    harness = LineHarness(online=online)
    escalation = harness.create_as_user("bond-cell", "machine-command", **CHANGEOVER)
    harness.wait(14)
    assert escalation.status == "pending"
    harness.wait(1)
    assert escalation.resolution["status"] == "no-reply"


def test_a_cancelled_command_is_not_sent_again():
    harness = LineHarness()
    harness.end(harness.create_as_user("bond-cell", "machine-command", **CHANGEOVER), "cancelled")
    harness.wait(3)
    assert len(harness.sent) == 1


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
    harness = LineHarness()
    answer = harness.create_as_user(role, "machine-command", **CHANGEOVER | change).resolution
    assert (answer["status"], harness.sent) == ("refused", [])
    assert reason in answer["reason"]
