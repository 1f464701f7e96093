from floorline_contracts.hooks import AfterHooksNotQueued, Verdict
from tests.hook_runner.plant import SENT, Plant, main, write
from tests.support.waiting import until


async def test_after_hooks_run_in_order_with_plexs_answer_and_a_failure_stops_none(company):
    await company.hook("throw new TypeError('oops')", when="after")
    await company.hook("return 'unused ' + context.result.plexLogKey", when="after")
    await company.hook("", when="after", enabled=False)
    await company.hook("", "production", when="after")
    target = write()
    assert await company.before(target) == Verdict()
    await company.sent(target, correlation_id="route-2")
    await company.executions(2)
    await company.after_hooks_have_run()

    first, second = await company.executions(correlationId="route-2")
    assert (first["hookNumber"], first["outcome"], first["error"]) == (
        1,
        "failed",
        "TypeError: oops on line 1",
    )
    assert (second["hookNumber"], second["outcome"], second["output"]) == (2, "done", "unused 77")
    assert (second["input"]["event"], second["input"]["result"]) == ("after.shop_floor.scrap", SENT)


async def test_an_after_hook_has_its_scripts_time_limit_and_not_the_hooks(company):
    script = await company.script(source=main("for (;;) {}"), timeLimitSec=1)
    await company.hook(script=script, when="after", timeLimitSec=30)
    await company.sent(write())
    assert (await company.executions(1))[0]["error"] == "it ran out of time (1 s)"


async def test_every_write_of_a_burst_gets_its_run_past_one_that_hangs(company, receiver):
    await company.allow(receiver)
    receiver.answer_always("/", "hang")
    await company.hook(f"if (context.request.quantity == 1) http.get('{receiver.url}/')", when="after")
    later = await company.hook("", when="after")
    burst = [write() for _ in range(40)]
    await company.sent(write(quantity=1), *burst)
    ran = await company.executions(80)
    assert sorted(each["ref"] for each in ran) == sorted(each.ref for each in burst * 2)

    await until(lambda: receiver.deliveries)
    await company.api.patch(f"/api/hooks/{later['id']}", {"enabled": False})
    await receiver.down()
    await company.after_hooks_have_run()
    assert len(await company.executions()) == 81  # the hook that was turned off meanwhile did not run


async def test_a_dead_letter_reports_the_hooks_that_would_have_been_queued(site):
    plant = await Plant(site).start()
    company = await plant.company()
    await company.hook(when="after")
    await company.hook(when="after", enabled=False)
    await company.hook(when="before")
    await company.hook(kind="production", when="after")
    await company.hook(when="after")
    db = await site.database("hook-runner")
    await db.execute("ALTER TABLE after_jobs ADD CHECK (false)")
    target = write()
    await company.sent(target, correlation_id="route-4")
    [report] = await until(lambda: plant.sender.got(AfterHooksNotQueued))
    assert (report.ref, report.numbers, report.correlation_id) == (target.ref, [1, 5], "route-4")
