"""What a hook's return value means, and how several hooks' results become one verdict."""

from decimal import Decimal

import pytest

from floorline_contracts.hooks import Verdict
from hook_runner.domain.config import Hook
from hook_runner.domain.hook_results import HookResult, failed, read_hook_result, validate_patch
from hook_runner.domain.invocation import HookInvocation
from hook_runner.domain.verdict import reach_verdict
from tests.hook_runner.plant import write

GO = HookResult("go_ahead")


@pytest.mark.parametrize(
    ("output", "result"),
    [
        ({}, GO),
        (None, GO),
        ({"done": True}, GO),
        ({"veto": False, "reason": "unused"}, GO),
        ({"veto": 0, "patch": None}, GO),
        ({"patch": {}}, GO),
        ({"patch": {"quantity": Decimal("12.0"), "description": None}}, GO),
        ({"veto": True, "reason": " No. "}, HookResult("stopped", reason="No.")),
        ({"veto": True, "reason": 7}, HookResult("stopped", reason="7")),
        ({"veto": "yes"}, HookResult("stopped", reason="")),
        ({"veto": True, "patch": {"nope": 1}}, HookResult("stopped", reason="")),
        ({"patch": {"quantity": 0, "reason": "Burr"}}, HookResult("changed", {"quantity": 0})),
        ({"patch": {"description": "New"}}, HookResult("changed", {"description": "New"})),
        ("text", failed("it returned text, not an object")),
        ("", failed("it returned text, not an object")),
        (0, failed("it returned a number, not an object")),
        (Decimal("1.5"), failed("it returned a number, not an object")),
        (True, failed("it returned true or false, not an object")),
        (False, failed("it returned true or false, not an object")),
        ([], failed("it returned a list, not an object")),
        ({"patch": [1]}, failed("its patch is a list, not an object")),
    ],
)
def test_every_kind_of_return_value(output, result):
    assert read_hook_result(output, write()) == result


@pytest.mark.parametrize(
    ("target", "may_change"),
    [
        (write("status"), {"description"}),
        (write("scrap"), {"description", "quantity", "reason", "container"}),
        (write("production"), {"description", "quantity", "containerStatus"}),
        (write("container_move"), {"location"}),
        (write("master_unit_build"), set()),
        (write("container_status"), {"description", "status"}),
        (write("scrap", approved=True), set()),
    ],
)
def test_what_each_transaction_may_change(target, may_change):
    for field in (
        "status",
        "description",
        "quantity",
        "reason",
        "container",
        "containerStatus",
        "location",
        "statusKey",
    ):
        outcome = read_hook_result({"patch": {field: "9"}}, target).outcome
        assert outcome == ("changed" if field in may_change else "failed"), field
    assert read_hook_result({"veto": True}, target).outcome == "stopped"
    assert read_hook_result({"patch": {}}, target) == GO


def test_a_patch_with_an_unknown_field_changes_nothing_and_names_it():
    assert read_hook_result({"patch": {"description": "x", "qty": 1}}, write("status")) == failed(
        "its patch names qty, which the request does not have. It has description"
    )


@pytest.mark.parametrize(
    ("computed", "meant"),
    [
        ("3.3000000000000003", "3.3"),
        ("110.00000000000001", "110"),
        ("1234567.123456789", "1234567.123456789"),
    ],
)
def test_the_noise_of_binary_arithmetic_is_dropped(computed, meant):
    assert (
        str(read_hook_result({"patch": {"quantity": Decimal(computed)}}, write()).patch["quantity"]) == meant
    )


@pytest.mark.parametrize("quantity", [0, -1, None, True, "many", Decimal(10) / 3])
def test_a_change_is_checked_against_what_a_valid_request_is(quantity):
    target = write(quantity=1)
    result = validate_patch(read_hook_result({"patch": {"quantity": quantity}}, target), target)
    assert result.reason.startswith("its change would leave the request invalid: quantity:")


def test_a_machines_write_has_no_user_and_a_site_is_always_text():
    target = write().model_copy(update={"user": "", "surface": "plc", "site_id": None})
    context = HookInvocation("company", target).context()
    assert (context["user"], context["surface"], context["siteId"]) == ("", "plc", "")


async def verdict_of(*hooks):
    """Each hook is (required, its limit, the seconds that it would take, its result)."""
    limits = []

    async def run(hook, _target, limit_sec):
        limits.append(limit_sec)
        _, _, seconds, result = hooks[hook.number - 1]
        return (result, seconds) if seconds < limit_sec else (failed("it ran out of time"), limit_sec)

    listed = [
        Hook.model_construct(number=number, required=required, time_limit_sec=limit)
        for number, (required, limit, _, _) in enumerate(hooks, 1)
    ]
    return await reach_verdict(listed, write(), run), limits


async def test_the_hooks_of_one_write_share_thirty_seconds():
    verdict, limits = await verdict_of((True, 20, 18, GO), (False, 20, 15, GO), (True, 10, 0, GO))
    assert limits == [20, 12]
    shared = "the before hooks of one write share 30 s"
    assert verdict == Verdict(
        stopped=f"Not sent to Plex: hook 3 failed, and it is required: it had no time left; {shared}",
        notes=[f"Hook 2 failed (it ran out of time; {shared}); it is advisory."],
    )


async def test_a_veto_ends_the_list_and_drops_earlier_changes_even_from_an_advisory_hook():
    change, veto = HookResult("changed", {"quantity": 1}), HookResult("stopped", reason="No")
    verdict, limits = await verdict_of((True, 1, 0, change), (False, 1, 0, veto), (True, 1, 0, GO))
    assert (verdict, len(limits)) == (Verdict(stopped="Stopped by a hook: No"), 2)


async def test_a_change_that_a_later_hook_undoes_is_no_change():
    there, back = HookResult("changed", {"quantity": 1}), HookResult("changed", {"quantity": 12})
    assert (await verdict_of((True, 1, 0, there), (True, 1, 0, back)))[0] == Verdict()
