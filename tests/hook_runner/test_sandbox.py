"""Scripts in real worker processes, without the service around them."""

import asyncio
import os

import pytest

from floorline_runtime.problems import Invalid
from hook_runner.executions.host import ScriptHost
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.sandbox.process import SandboxJob
from hook_runner.sandbox.quotas import QuotaKey, WorkerQuotas
from tests.hook_runner.plant import main
from tests.hook_runner.processes import about, is_alive
from tests.support.waiting import until

QUOTA_KEY = QuotaKey("company", "script", background=False)


@pytest.fixture(scope="module")
async def pool():
    async with SandboxPool(8) as pool:
        yield pool


async def run(pool, source, limit_sec=30, host=None):
    host = host or ScriptHost(None, None, None, trial=False)
    return await pool.run(SandboxJob(source, {"n": 2}, limit_sec), QUOTA_KEY, host)


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("function main(c) { return {n: c.n} }", {"n": 2}),
        ("async function main(c) { await null; return {n: await Promise.resolve(c.n)} }", {"n": 2}),
        ("const main = ({n}) => ({n})", {"n": 2}),
        ("'use strict'; var main = function () {}", None),
        ("\ufefffunction main() {\r\n  return {t: 'Größe'} // note\r\n}", {"t": "Größe"}),
        ("const email = 1, JSON = 2; function main() { return {n: email + JSON} }", {"n": 3}),
        ("function main() { return {t: '😀'.slice(1) + '\\0' + '\\\\u0000'} }", {"t": "\ufffd\ufffd\\u0000"}),
        ("function main() {}; '😀'.slice(1)", None),
        (main("return {veto: 1, reason: new Error('no')}"), {"veto": 1, "reason": "Error: no"}),
        (main("return {veto: 1, patch: {n: NaN}}"), {"veto": 1, "patch": {"n": None}}),
    ],
)
async def test_main_may_be_written_in_any_usual_way(pool, source, output):
    await pool.check(source, "company")
    result = await run(pool, source)
    assert (result.output, result.error) == (output, None)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (
            "function main(c) {\n\n  return c.a.b }",
            "TypeError: cannot read property 'b' of undefined on line 3",
        ),
        ("\nnope();\nfunction main() {}", "ReferenceError: nope is not defined on line 2"),
        (main("\n\nJSON.parse('{')"), "(line 1 column 2) on line 3"),
        ("const main = 5", "main is not a function"),
        (main("await null; throw 'just text'"), "just text"),
        (main("throw {code: 7}"), '{"code":7}'),
        (main("throw ''"), "it threw empty text"),
        (main("throw undefined"), "undefined"),
        (main("throw new Error('😀'.slice(1))"), "Error: \ufffd on line 1"),
        (main("await new Promise(() => {})"), "a promise that nothing can settle"),
        (main("(function f() { f() })()"), "RangeError: Maximum call stack size exceeded"),
        (main("const a = []; for (;;) a.push('x'.repeat(1e5) + a.length)"), "ran out of memory"),
        (main("const a = []; for (;;) a.push({})"), "ran out of memory"),
        (main("globalThis.a = null; for (;;) a = {a}"), "ran out of memory"),
        ("let a; function main() { for (;;) a = [a] }", "ran out of memory"),
        (main("new ArrayBuffer(1e9)"), "ran out of memory"),
        (main("for (;;) try { console.log('x') } catch {}"), "more than 1,000 lines"),
        (main("for (;;) console.log('x'.repeat(60000))"), "more than 100,000 characters"),
        (main("console.log('x'.repeat(5e6))"), "more than 256 KB at once"),
        (main("return {x: 'x'.repeat(1e6)}"), "more than 256 KB at once"),
        (main("let a = {}; for (let i = 0; i < 99; i++) a = {a}; return a"), "nested more than"),
        (main("await import('os')"), "could not load module"),
        (main("String.prototype.replace = () => '{}\\nend {}'; console.log(1)"), "cannot be used"),
        (main("Object.prototype.toJSON = () => 1"), "replaced a built-in"),
        (main("Object.prototype.toJSON = () => { throw 1 }"), "replaced a built-in"),
        (main("throw {get stack() { throw 1 }}"), "replaced a built-in"),
    ],
)
async def test_a_bad_script_fails_alone_and_says_why(pool, source, error):
    assert error in (await run(pool, source)).error
    assert (await run(pool, main("return {ok: true}"))).output == {"ok": True}


@pytest.mark.parametrize(
    "body",
    [
        "for (;;) {}",
        "for (;;) await null",
        "/(a+)+$/.test('a'.repeat(99) + '!')",
        "return {get a() { for (;;); }}",
    ],
)
async def test_endless_work_is_ended_with_its_process(pool, body):
    await run(pool, main(""))
    before = set(pool.workers)
    assert (await run(pool, main(body), 0.2)).error == "it ran out of time (0.2 s)"
    [ended] = before - pool.workers
    await until(lambda: not is_alive(ended.pid))


async def test_every_run_has_a_fresh_context_with_no_way_out(pool):
    await run(pool, main("globalThis.left = 1; Object.prototype.marked = 1"))
    names = ["left", "marked", "require", "process", "std", "os", "fetch", "XMLHttpRequest", "tell", "ask"]
    assert (await run(pool, main(f"return {names}.filter(name => name in globalThis)"))).output == []


async def test_a_worker_has_none_of_our_environment_and_can_open_nothing(monkeypatch):
    monkeypatch.setenv("FLOORLINE_SECRET_KEY", "not for scripts")
    async with SandboxPool(8) as pool:
        await run(pool, main(""))
        [worker] = pool.workers
        environment, limits = about(worker.pid, "environ"), about(worker.pid, "limits")
    assert {entry.partition("=")[0] for entry in environment.split("\0") if entry} == {
        "TZ",
        "LD_LIBRARY_PATH",
    }
    assert "Max open files 0 0" in " ".join(limits.split())


@pytest.mark.parametrize(
    ("source", "mistake"),
    [
        ("function main() {\n  let x = ;\n}", "SyntaxError: .* on line 2"),
        ("function main() {\r\n\r\n  return “a”\r\n}", "SyntaxError: .* on line 3"),
        ("'use strict';\nfunction main() { with (a) {} }", "SyntaxError: .* on line 2"),
        ("function main() {\r\n  /* a\r\n  */\r\n  return /(/\r\n}\r\n\r\n", "SyntaxError: .* on line 4$"),
        ("let main;\nlet main;", "SyntaxError: .* on line 2"),
        ("export function main() {}", "SyntaxError: .*export on line 1"),
        ("function mian() {}", "has no main"),
        ("", "has no main"),
    ],
)
async def test_a_source_that_cannot_run_is_refused(pool, source, mistake):
    with pytest.raises(Invalid, match=mistake):
        await pool.check(source, "company")


@pytest.mark.parametrize(
    ("value", "what"),
    [
        ("NaN", "a number, not an object"),
        ("{patch: {quantity: context.nope * 2}}", "a patch whose quantity is NaN"),
        ("{patch: {description: 1 / 0}}", "a patch whose description is Infinity"),
    ],
)
async def test_a_number_that_json_lacks_does_not_pass_for_null(pool, value, what):
    assert (await run(pool, main(f"return {value}"))).unreadable == what


async def test_checking_a_script_does_not_run_it(pool):
    source = "throw new SyntaxError('ran'); function main() {}"
    await pool.check(source, "company")
    assert "ran" in (await run(pool, source)).error


class BlockingHost:
    """Blocks every script's call until `release` is set."""

    def __init__(self):
        self.calls, self.release = 0, asyncio.Event()

    async def call(self, _call):
        self.calls += 1
        await self.release.wait()
        return {}


async def test_time_spent_waiting_for_a_worker_is_not_the_scripts(pool):
    blocking = BlockingHost()
    hung = [asyncio.create_task(run(pool, main("secrets.get('a')"), host=blocking)) for _ in range(4)]
    await until(lambda: blocking.calls == 4)
    waiting = asyncio.create_task(run(pool, main("return {ok: true}"), limit_sec=1))
    done, _ = await asyncio.wait([waiting], timeout=1.1)
    assert not done
    blocking.release.set()
    assert (await waiting).output == {"ok": True}
    await asyncio.gather(*hung)


async def test_a_crowd_of_busy_runs_gives_way_and_runs_that_only_wait_do_not():
    async with SandboxPool(16) as pool:
        blocking, own_priority = BlockingHost(), os.getpriority(os.PRIO_PROCESS, 0)
        waiting = [asyncio.create_task(run(pool, main("secrets.get('a')"), host=blocking)) for _ in range(4)]
        await until(lambda: blocking.calls == 4)
        only_waiting = set(pool.workers)
        busy = [asyncio.create_task(run(pool, main("for (;;) {}"))) for _ in range(4)]

        def lowered():
            return [
                worker
                for worker in pool.workers
                if os.getpriority(os.PRIO_PROCESS, worker.pid) != own_priority
            ]

        await until(lambda: len(lowered()) == 2)
        assert only_waiting.isdisjoint(lowered())
        for task in busy:
            task.cancel()
        blocking.release.set()
        await asyncio.wait(waiting + busy)
        assert pool.workers == only_waiting

        for worker in pool.workers:
            worker.last_used -= 60
        await pool.trim()
        assert len(pool.workers) == 1


async def test_hung_runs_always_leave_workers_for_others():
    quotas, tasks = WorkerQuotas(64), []

    async def granted(key, count=100):
        got = []

        async def occupy():
            async with quotas.acquire(key):
                got.append(key)
                await asyncio.Event().wait()

        tasks.extend(asyncio.create_task(occupy()) for _ in range(count))
        await asyncio.sleep(0)
        return len(got)

    assert await granted(QuotaKey("a", "hung after hook", background=True)) == 6
    assert await granted(QuotaKey("a", "another", background=True)) == 6
    assert await granted(QuotaKey("a", "loops", background=False)) == 26
    assert await granted(QuotaKey("a", "hangs", background=False)) == 13
    assert await granted(QuotaKey("a", "healthy", background=False), 1) == 1
    assert await granted(QuotaKey("c", "healthy", background=False), 2) == 2

    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    assert await granted(QuotaKey("a", "loops", background=False)) == 32
    for task in tasks:
        task.cancel()
