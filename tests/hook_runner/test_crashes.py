"""Two replicas, and the processes die at the worst moment."""

import asyncio
import os
import signal
from contextlib import suppress

import pytest

from floorline_contracts.hooks import Verdict
from tests.hook_runner.plant import SEND, Plant, block_calls, write
from tests.hook_runner.processes import children_of, is_alive
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def pair(module_site):
    return await Plant(module_site).start(replicas=2)


@pytest.fixture
async def company(pair, receiver):
    await asyncio.gather(*(replica.start() for replica in pair.replicas if not replica.answers))
    company = await pair.company()
    await company.allow(receiver)
    await company.template()
    return company


def workers_of(pair):
    return [pid for replica in pair.replicas for pid in children_of(replica.child.pid)]


async def test_every_replica_runs_a_change_at_once(company):
    hook = await company.hook("return {veto: true}")
    for enabled in (True, False, True):
        await company.api.patch(f"/api/hooks/{hook['id']}", {"enabled": enabled})
        assert [bool((await company.before()).stopped) for _ in range(4)] == [enabled] * 4


async def test_when_two_replicas_run_one_attempt_one_verdict_and_its_mail_stand(company, receiver):
    release, target = block_calls(receiver), write()
    await company.hook(
        f"{SEND}; http.get('{receiver.url}/'); return {{patch: {{reason: '' + Math.random()}}}}"
    )
    # In two waves, since calls that are asked at once share a message, and so a replica.
    asked = [asyncio.create_task(company.before(target)) for _ in range(4)]
    await until(lambda: receiver.deliveries)
    asked += [asyncio.create_task(company.before(target)) for _ in range(4)]
    await until(lambda: len(receiver.deliveries) == 2)
    release.set()
    first, *others = await asyncio.gather(*asked)
    assert others == [first] * 7
    assert len(await company.executions()) == 2
    assert len(await company.api.items("/api/emails")) == 1


async def test_a_worker_that_is_killed_does_not_fail_a_healthy_hook(company, pair, receiver):
    release = block_calls(receiver)
    await company.hook(f"{SEND}; http.get('{receiver.url}/')")
    asked = asyncio.create_task(company.before())
    await until(lambda: receiver.deliveries)
    for pid in workers_of(pair):
        with suppress(ProcessLookupError):  # an idle one may have just been retired
            os.kill(pid, signal.SIGKILL)
    release.set()
    assert await asked == Verdict()
    assert len(receiver.deliveries) == 2
    assert len(await company.api.items("/api/emails")) == 1


async def test_a_replica_that_stood_still_does_not_blame_the_script(company, pair, receiver):
    release = block_calls(receiver)
    await company.hook(f"http.get('{receiver.url}/')", timeLimitSec=5)
    asked = asyncio.create_task(company.before())
    await until(lambda: receiver.deliveries)
    for replica in pair.replicas:
        replica.freeze()
    await asyncio.sleep(5.1)  # past the hook's limit
    release.set()
    for replica in pair.replicas:
        replica.thaw()
    assert await asked == Verdict()
    assert len(receiver.deliveries) == 1


async def test_a_rolling_restart_finishes_the_hooks_in_hand(company, pair, receiver):
    release = block_calls(receiver)
    for when in ("before", "after"):
        await company.hook(f"http.get('{receiver.url}/')", when=when, timeLimitSec=30)
    asked = asyncio.create_task(company.before())
    await company.sent(write())
    await until(lambda: len(receiver.deliveries) == 2)
    stopped = asyncio.gather(*(replica.stop() for replica in pair.replicas))

    async def neither_listens():
        return not any([await replica.is_ready() for replica in pair.replicas])

    await until(neither_listens)
    release.set()
    assert await asked == Verdict()
    await stopped
    await pair.replicas[0].start()
    assert sorted(each["outcome"] for each in await company.executions()) == ["done", "go_ahead"]
    assert len(receiver.deliveries) == 2


async def test_a_crash_ends_the_workers_and_an_after_hook_runs_again_without_mailing_twice(
    company, pair, receiver
):
    receiver.answer_next("/", 202)
    await company.hook(SEND, when="after")
    await company.hook(f"{SEND}; if (http.get('{receiver.url}/').status == 202) for (;;);", when="after")
    await company.sent(write())
    await until(lambda: receiver.deliveries)
    workers = workers_of(pair)
    assert workers
    for replica in pair.replicas:
        os.kill(replica.child.pid, signal.SIGKILL)  # it alone, and not its process group
    await until(lambda: not any(map(is_alive, workers)))
    for replica in pair.replicas:
        await replica.kill()

    await company.sent(write("production"), write())
    await pair.replicas[0].start()
    ran = await company.executions(4)
    await company.after_hooks_have_run()
    assert (
        sorted((each["hookNumber"], each["outcome"]) for each in ran) == [(1, "done")] * 2 + [(2, "done")] * 2
    )
    assert len(await company.api.items("/api/emails")) == 4


async def test_old_executions_are_pruned_and_mail_that_waits_is_not(company, pair):
    await company.hook(SEND)
    await company.before()
    db = await pair.site.database("hook-runner")
    for table in ("executions", "emails"):
        await db.execute(f"UPDATE {table} SET created_at = now() - interval '31 days'")
    recent = write()
    await company.before(recent)
    await pair.replicas[1].kill()
    await pair.replicas[1].start()

    async def only_the_recent_one_is_left():
        return [each["ref"] for each in await company.executions()] == [recent.ref]

    await until(only_the_recent_one_is_left)
    assert [email["state"] for email in await company.api.items("/api/emails")] == ["queued"] * 2
