import asyncio
from decimal import Decimal
from itertools import cycle
from typing import get_args

import pytest

from floorline_contracts.hooks import Verdict
from floorline_contracts.writes import Surface
from tests.hook_runner.plant import REQUESTS, main, write


async def test_a_company_with_no_hooks_sees_no_change(company, plant):
    await (await plant.company()).hook("return {veto: true}")
    assert await company.before() == Verdict()
    await company.script("return {veto: true}")
    assert await company.before() == Verdict()
    assert await company.executions() == []


async def test_a_hook_stops_large_scrap_and_lets_the_rest_through(company):
    source = """
    function main(context) {
      const tooMany = context.request.quantity > 200;
      return tooMany ? { veto: true, reason: "Ask the shift lead." } : {};
    }"""
    await company.hook(script=await company.script(source=source))
    assert await company.before(write(quantity=201)) == Verdict(
        stopped="Stopped by a hook: Ask the shift lead."
    )
    assert await company.before(write(quantity=200)) == Verdict()


async def test_each_transaction_has_its_own_hooks_whatever_the_site_or_surface(company):
    for kind in REQUESTS:
        await company.hook(f"return {{veto: true, reason: '{kind} ' + context.surface}}", kind)
    for kind, surface in zip(REQUESTS, cycle(get_args(Surface))):
        target = write(kind).model_copy(update={"surface": surface, "site_id": f"site-of-{kind}"})
        assert (await company.before(target)).stopped == f"Stopped by a hook: {kind} {surface}"


async def test_the_execution_has_the_input_console_and_output(company):
    hook = await company.hook("console.log('saw', context.request.quantity, {a: [1]}); return {done: true}")
    target = write(quantity=Decimal("12.50"))
    assert await company.before(target, "route-1") == Verdict()

    [execution] = await company.executions()
    assert execution["input"] == {
        "event": "before.shop_floor.scrap",
        "transaction": "shop_floor.scrap",
        "companyId": company.id,
        "siteId": "north",
        "ref": target.ref,
        "request": target.request,
        "details": target.details,
        "user": "Ana Silva",
        "surface": "manual",
        "test": False,
    }
    assert execution["console"] == [{"level": "log", "text": 'saw 12.5 {"a":[1]}'}]
    assert (execution["output"], execution["error"], execution["outcome"]) == (
        {"done": True},
        None,
        "go_ahead",
    )
    assert await company.api.get(f"/api/executions/{execution['id']}") == execution
    for name, value in {
        "ref": target.ref,
        "scriptId": hook["scriptId"],
        "hookId": hook["id"],
        "tag": "transaction_hook",
        "correlationId": "route-1",
    }.items():
        assert await company.executions(**{name: value}) == [execution]
        assert await company.executions(**{name: "another"}) == []


async def test_hooks_run_in_the_listed_order_and_see_earlier_changes(company):
    await company.hook("return {patch: {quantity: context.request.quantity + 1}}")
    second = await company.hook("return {patch: {quantity: context.request.quantity * 2, reason: 'Dent'}}")
    assert await company.before(write(quantity=10)) == Verdict(
        patch={"quantity": 22, "reason": "Dent"}, notes=["A hook changed quantity, reason."]
    )

    for _ in range(2):
        await company.api.post(f"/api/hooks/{second['id']}/move", {"direction": "up"})
    assert [hook["number"] for hook in await company.api.items("/api/hooks")] == [2, 1]
    assert (await company.before(write(quantity=10))).patch["quantity"] == 21

    await company.api.post(f"/api/hooks/{second['id']}/move", {"direction": "down"})
    assert (await company.before(write(quantity=10))).patch["quantity"] == 22


async def test_a_required_failure_stops_the_write_and_an_advisory_one_is_noted(company):
    hook = await company.hook("throw new Error('no such part')")
    await company.hook("return {patch: {quantity: 1}}")
    assert await company.before() == Verdict(
        stopped="Not sent to Plex: hook 1 failed, and it is required: Error: no such part on line 1"
    )
    [execution] = await company.executions(outcome="failed")
    assert execution["error"] == "Error: no such part on line 1"

    await company.api.patch(f"/api/hooks/{hook['id']}", {"required": False})
    assert await company.before() == Verdict(
        patch={"quantity": 1},
        notes=[
            "A hook changed quantity.",
            "Hook 1 failed (Error: no such part on line 1); it is advisory, so this went ahead.",
        ],
    )


async def test_a_hook_that_is_off_or_removed_never_runs(company):
    hook = await company.hook("return {veto: true}", enabled=False)
    path = f"/api/hooks/{hook['id']}"
    assert await company.before() == Verdict()
    await company.api.patch(path, {"enabled": True})
    assert (await company.before()).stopped == "Stopped by a hook: the hook gave no reason."
    await company.api.delete(path)
    assert await company.before() == Verdict()
    assert len(await company.executions()) == 1


@pytest.mark.parametrize(
    "target", [write(approved=True), write("master_unit_build")], ids=["approved", "build"]
)
async def test_what_cannot_be_changed_can_be_read_and_can_only_be_stopped(company, target):
    kind = target.details["kind"]
    hook = await company.hook("return {patch: {quantity: 77}}", kind)
    stopped = (await company.before(target)).stopped
    assert stopped.startswith("Not sent to Plex: hook 1 failed, and it is required: it returned a change")
    assert (await company.executions())[0]["input"]["request"] == target.request

    await company.api.patch(f"/api/scripts/{hook['scriptId']}", {"source": main("return {veto: true}")})
    again = target.model_copy(update={"attempt": 2})
    assert (await company.before(again)).stopped.startswith("Stopped by a hook")


async def test_an_attempt_has_one_verdict_and_a_retry_runs_the_hooks_again(company):
    hook = await company.hook("return {patch: {description: String(Math.random())}}")
    target = write()
    first, *others = await asyncio.gather(*(company.before(target) for _ in range(4)))
    assert others == [first] * 3
    await company.api.patch(f"/api/hooks/{hook['id']}", {"enabled": False})
    assert await company.before(target) == first
    assert len(await company.executions()) == 1

    await company.api.patch(f"/api/hooks/{hook['id']}", {"enabled": True})
    retry = target.model_copy(update={"attempt": 2, "request": target.request | first.patch})
    assert await company.before(retry) != first
    assert (await company.executions())[1]["input"]["request"]["description"] == first.patch["description"]


async def test_a_number_that_a_hook_hands_back_keeps_its_digits(company):
    await company.hook("return {patch: {...context.request, description: 'checked'}}")
    verdict = await company.before(write(quantity=Decimal("123456789012345.123456789")))
    assert verdict.patch == {"description": "checked"}


async def test_a_loop_fails_at_its_time_limit_and_keeps_its_console(company):
    await company.hook("console.warn('looping'); for (;;) {}", timeLimitSec=1)
    verdict = await company.before()
    assert verdict.stopped == "Not sent to Plex: hook 1 failed, and it is required: it ran out of time (1 s)"
    assert (await company.executions())[0]["console"] == [{"level": "warn", "text": "looping"}]


async def test_a_failure_is_counted_and_logged_with_its_correlation_id(company, plant):
    await company.hook("throw 1")
    await company.before(correlation_id=company.id)
    metrics = (await company.api.send("GET", "/metrics")).text
    assert 'floorline_hook_run_seconds_count{outcome="failed",when="before"}' in metrics
    assert f'"correlationId": "{company.id}"' in plant.replicas[0].log
