import asyncio
from unittest.mock import AsyncMock, Mock

import pytest
from prometheus_client import CollectorRegistry

from floorline_contracts.hooks import History, PastAttempt
from hook_runner.executions.runner import ScriptCode, ScriptRunner
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.trials import tester
from tests.hook_runner.plant import REQUESTS, SEND, SENT, main, write
from tests.support.waiting import until


def draft(body, kind="scrap", when="before", **fields):
    return {"transaction": f"shop_floor.{kind}", "when": when, "source": main(body), **fields}


def past(target, result=SENT):
    return PastAttempt(target=target, result=result)


async def test_a_test_runs_a_hook_that_is_off_on_the_latest_write_and_is_marked(company):
    latest = write(quantity=7)
    company.history += [past(write("status")), past(latest), past(write(quantity=8))]
    hook = await company.hook("return {patch: {quantity: context.request.quantity * 2}}", enabled=False)
    test = await company.api.post(f"/api/hooks/{hook['id']}/test", {})

    assert (test["outcome"], test["patch"], test["builtFrom"]) == ("changed", {"quantity": 14}, "latest")
    assert test["result"] == "It would change quantity to 14."
    given = test["input"]
    assert (given["surface"], given["test"], given["user"]) == ("setup_test", True, "admin")
    assert (given["ref"], given["request"], given["details"]) == (latest.ref, latest.request, latest.details)
    [kept] = await company.executions(tag="transaction_hook", test=True, scriptId=hook["scriptId"])
    assert kept.items() <= test.items()


@pytest.mark.parametrize("kind", REQUESTS)
async def test_with_no_history_a_test_uses_a_valid_sample(company, kind):
    touch = "const [name] = Object.keys(context.request); if (name) return {patch: {[name]: '3'}}"
    test = await company.api.post("/api/hooks/test", draft(touch, kind))
    assert (test["builtFrom"], test["outcome"]) == ("sample", "changed" if REQUESTS[kind] else "go_ahead")
    assert test["input"]["request"].keys() == REQUESTS[kind].keys()
    assert "result" not in test["input"]

    after = (await company.api.post("/api/hooks/test", draft("", kind, "after")))["input"]
    is_write = after["ref"].startswith("write:")
    assert is_write == (kind in ("status", "scrap", "production"))
    assert after["result"].keys() == (
        SENT.keys() if is_write else {"status", "result", "readBack", "dataSourceId"}
    )


async def test_a_test_shows_what_the_script_answered(company):
    invalid = "its change would leave the request invalid: quantity: Input should be greater than 0"
    for body, outcome, result in [
        ("", "go_ahead", "It would go ahead as it is."),
        ("return {veto: true, reason: 'Too many'}", "stopped", "Stopped by a hook: Too many"),
        ("return {patch: {quantity: 0}}", "failed", f"The hook failed: {invalid}"),
        ("return () => 1", "failed", "The hook failed: it returned a function"),
    ]:
        test = await company.api.post("/api/hooks/test", draft(body))
        assert (test["outcome"], test["result"]) == (outcome, result)
    assert await company.api.items("/api/hooks") == []
    await company.api.post("/api/hooks/test", draft("return {"), expect=422)
    await company.api.post("/api/hooks/test", draft("", scriptId="both"), expect=422)


async def test_a_draft_has_the_editors_time_limit_and_a_saved_hook_its_own(company, receiver):
    await company.allow(receiver)
    receiver.answer_always("/", "hang")
    hook = await company.hook(f"http.get('{receiver.url}/')", timeLimitSec=2)
    unsaved = {"timeLimitSec": 1, **{name: hook[name] for name in ("transaction", "when", "scriptId")}}
    tests = await asyncio.gather(
        company.api.post("/api/hooks/test", unsaved), company.api.post(f"/api/hooks/{hook['id']}/test")
    )
    assert [test["error"] for test in tests] == ["it ran out of time (1 s)", "it ran out of time (2 s)"]


async def test_an_after_hook_runs_at_once_in_a_test_and_its_mail_is_real_unless_it_checks(company):
    await company.template()
    company.history.append(past(write("production")))
    careful = await company.api.post(
        "/api/hooks/test", draft(f"if (!context.test) {SEND}", "production", "after")
    )
    assert (careful["outcome"], careful["input"]["result"]) == ("done", SENT)
    assert await company.api.items("/api/emails") == []

    await company.api.post("/api/hooks/test", draft(SEND, "production", "after"))
    [email] = await company.api.items("/api/emails")
    await company.api.when(f"/api/emails/{email['id']}", state="sent")


async def test_a_trial_reports_what_a_draft_would_have_done_and_does_none_of_it(company, receiver):
    await company.allow(receiver)
    await company.template()
    writes = [write(quantity=quantity) for quantity in (900, 50, 13, 1, 2)]
    company.history += [past(write(approved=True)), *map(past, writes)]
    body = f"""
        const n = context.request.quantity;
        if (n > 500) return {{veto: true, reason: context.user + ' booked too many'}};
        if (n == 13) throw new Error('unlucky');
        if (n != 1) return {{patch: {{quantity: 20}}}};
        if (!context.test) {SEND};
        http.post('{receiver.url}/', {{n}})"""
    trial = await company.api.post("/api/hooks/trial", draft(body, last=5))

    assert (trial["tried"], trial["untried"]) == (5, 0)
    assert trial["outcomes"] == {"failed": 2, "stopped": 1, "changed": 1, "go_ahead": 1}
    approved, stopped, changed, threw, went = trial["runs"]
    assert "a person approved" in approved["error"]
    assert (stopped["ref"], stopped["reason"]) == (writes[0].ref, "Ana Silva booked too many")
    assert (changed["request"]["quantity"], changed["patch"]) == (50, {"quantity": 20})
    assert threw["error"] == "Error: unlucky on line 4"
    assert went["effects"] == [
        {"kind": "email", "summary": "To a@plant.example: Booked 1", "body": "We booked 1."},
        {"kind": "http", "summary": f"POST {receiver.url}/", "body": '{"n":1}'},
    ]
    assert not receiver.deliveries
    assert (await company.api.items("/api/emails"), await company.executions()) == ([], [])


async def test_an_after_hooks_trial_covers_only_what_was_sent(company):
    hook = await company.hook("console.log(context.result.plexLogKey)", when="after")
    assert (await company.api.post(f"/api/hooks/{hook['id']}/trial"))["tried"] == 0
    company.history += [past(write(), None), past(write())]
    [run] = (await company.api.post(f"/api/hooks/{hook['id']}/trial", {"last": 2}))["runs"]
    assert (run["outcome"], run["console"][0]["text"]) == ("done", "77")


async def test_without_outbox_senders_answer_nothing_is_run_on_a_sample_in_its_place(company, plant):
    plant.history[company.id] = None
    for how in ("test", "trial"):
        problem = await company.api.post(f"/api/hooks/{how}", draft(""), expect=503)
        assert problem["code"] == "service-unavailable"
        assert problem["detail"].startswith("The hook was not run, for want of past writes: outbox-sender")
    assert await company.executions() == []


async def test_a_trial_that_runs_out_of_time_reports_the_rest_as_untried_and_ends_its_runs(monkeypatch):
    monkeypatch.setattr(tester, "MAX_TRIAL_SEC", 1)
    history = History(attempts=[past(write(quantity=quantity)) for quantity in (1, 2, 9, 9, 9, 9, 3)])
    calls = Mock(ask=AsyncMock(return_value=history))
    configs = Mock(current=AsyncMock(return_value=Mock(company_id="company")))
    code = ScriptCode(main("while (context.request.quantity == 9);"), limit_sec=30)
    async with SandboxPool(64) as pool:
        await pool.check(code.source, "company")  # so that a worker is ready
        hook_tester = tester.HookTester(
            None, calls, configs, ScriptRunner(pool, None, None, CollectorRegistry()), None
        )
        trial = await hook_tester.trial(Mock(company_id="company"), code, "before", "shop_floor.scrap", 7)
        assert trial.tried + trial.untried == 7
        assert trial.untried >= 5  # the four loops, and what waited behind them
        assert "failed" not in trial.outcomes
        await until(lambda: all(worker.reusable for worker in pool.workers))


async def test_a_drafts_after_hook_has_its_scripts_time_limit(company):
    body = draft("for (;;) {}") | {"when": "after", "scriptTimeLimitSec": 1}
    assert (await company.api.post("/api/hooks/test", body))["error"] == "it ran out of time (1 s)"
