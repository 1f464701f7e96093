"""An ERP script's `book`, `find` and `check`, called over the bus from outbox-sender's place."""

import asyncio
import os
import re
import signal
from datetime import timedelta
from pathlib import Path

import pytest

from floorline_contracts.base import new_id, now
from floorline_contracts.erp_scripts import ErpScriptChosen, RunBook, RunCheck, RunFind
from floorline_sim.http_server import json_response
from hook_runner.domain.erp_results import ErpScriptEnding, SentRequest, read_book, read_find
from tests.hook_runner.plant import Plant, block_calls, write
from tests.hook_runner.processes import children_of
from tests.support.waiting import until

BOOK = "http.post(url + '/', context.request); return {outcome: 'booked', reference: 71, container: 'C-1'}"


class ErpScript:
    def __init__(self, company, script):
        self.company, self.id = company, script["id"]

    async def ask(self, kind, **fields):
        call = kind(company_id=self.company.id, script_id=self.id, timeout_sec=30, **fields)
        return await self.company.plant.sender.runtime.calls.ask("hook-runner", call, timeout=90)

    async def book(self, target, call_id=None, within_sec=60):
        deadline = now() + timedelta(seconds=within_sec)
        return await self.ask(
            RunBook, target=target, correlation_id="c-1", call_id=call_id or new_id("call"), deadline=deadline
        )

    async def find(self, target, age=timedelta(0)):
        return await self.ask(RunFind, target=target, correlation_id="c-1", submitted_at=now() - age)


def source_of(receiver, **bodies):
    functions = (f"function {name}(context) {{ {body} }}" for name, body in bodies.items())
    return "\n".join([f"const url = '{receiver.url}';", *functions])


@pytest.fixture
def erp_script(company, receiver):
    async def save(**bodies):
        await company.allow(receiver)
        return ErpScript(company, await company.script(source=source_of(receiver, **bodies)))

    return save


async def test_book_runs_once_for_an_attempt_however_often_it_is_called(erp_script, company, receiver):
    script, target = await erp_script(book=BOOK), write()
    release = block_calls(receiver)
    at_once = [asyncio.create_task(script.book(target, call_id)) for call_id in ("a", "a", "b")]
    await until(lambda: receiver.deliveries)
    release.set()
    replies = [*await asyncio.gather(*at_once), await script.book(target, "a"), await script.book(target)]

    assert {(each.outcome, each.reference, each.container) for each in replies} == {("booked", "71", "C-1")}
    assert [call.json() for call in receiver.deliveries] == [target.request]
    [execution] = await company.executions(tag="erp_connection", outcome="booked", correlationId="c-1")
    assert (execution["event"], f"write:{execution['input']['id']}") == ("book.shop_floor.scrap", target.ref)
    assert (await script.find(target)).reference == "71"  # from the stored outcome: it has no `find`


async def test_only_a_new_call_runs_an_attempt_again_after_an_outage(erp_script, receiver):
    script = await erp_script(
        book="return {outcome: http.post(url + '/', 1).ok ? 'booked' : 'not_reached', credentials: true}"
    )
    target = write()
    receiver.answer_always("/", 401)
    assert [(await script.book(target, call_id)).credentials for call_id in "aab"] == [True] * 3
    receiver.answer_always("/", 200)
    outcomes = [(await script.book(target, call_id)).outcome for call_id in "abcad"]
    assert outcomes == ["not_reached", "not_reached", "booked", "not_reached", "booked"]
    assert len(receiver.deliveries) == 3


async def test_a_late_book_never_starts(erp_script, receiver):
    script, target = await erp_script(book=BOOK, find="return {outcome: 'not_found'}"), write()
    assert (await script.book(write(), within_sec=-1)).outcome == "not_reached"
    assert (await script.find(target)).outcome == "not_found"
    assert (await script.book(target)).outcome == "unconfirmed"
    assert not receiver.deliveries
    assert (await script.book(target.model_copy(update={"attempt": 2}))).outcome == "booked"


async def test_find_waits_for_a_running_book_and_stops_its_next_request(erp_script, receiver):
    script = await erp_script(book=f"http.post(url + '/', 1); {BOOK}", find="return {outcome: 'not_found'}")
    target, release = write(), block_calls(receiver)
    booking = asyncio.create_task(script.book(target))
    await until(lambda: receiver.deliveries)
    assert (await script.find(target)).outcome == "not_reached"
    release.set()
    assert "its attempt ended before it had finished" in (await booking).reason
    assert (await script.find(target)).outcome == "not_found"
    assert len(receiver.deliveries) == 1


async def test_not_reached_after_a_lost_answer_is_unconfirmed(erp_script, company, receiver):
    receiver.answer_always("/", "hang")
    await company.api.put("/api/secrets/key", {"value": "s3cret-key"})
    script = await erp_script(
        book="""try { http.post(url + '/?' + secrets.get('key'), 1, {timeoutSec: 0.3}) }
        catch (error) { return {outcome: 'not_reached', reason: 'arrived: ' + error.mayHaveArrived} }"""
    )
    reply = await script.book(write())
    assert (reply.outcome, reply.reason) == (
        "unconfirmed",
        f"arrived: true, but POST {receiver.url}/?*** got no answer, and may have booked it",
    )


async def test_a_book_that_is_cut_short_is_not_run_again(site, receiver):
    plant = await Plant(site).start()
    company, [replica] = await plant.company(), plant.replicas
    await company.allow(receiver)
    script = ErpScript(company, await company.script(source=source_of(receiver, book=BOOK)))

    release = block_calls(receiver)
    booking = asyncio.create_task(script.book(write()))
    await until(lambda: receiver.deliveries)
    for worker in children_of(replica.child.pid):
        os.kill(worker, signal.SIGKILL)
    release.set()
    assert (await booking).reason == "the script failed: its worker process ended"

    block_calls(receiver)
    target = write()
    booking = asyncio.create_task(script.book(target, "a"))
    await until(lambda: len(receiver.deliveries) == 2)
    await replica.kill()
    await (await site.database("hook-runner")).execute("UPDATE erp_attempts SET deadline = now()")
    await replica.start()  # RabbitMQ delivers the call again
    replies = [await booking, await script.book(target, "a"), await script.book(target)]
    assert {reply.outcome for reply in replies} == {"unconfirmed"}
    assert len(receiver.deliveries) == 2


async def test_the_manuals_script_books_and_finds(company, receiver):
    manual = Path(__file__).parents[2] / "docs/how-to/connect-another-erp.md"
    [source] = re.findall(r"```js\n(.*?)```", manual.read_text(), re.DOTALL)
    await company.allow(receiver)
    await company.api.put("/api/secrets/erp-key", {"value": "s3cret-key"})
    source = source.replace("https://erp.example.com/api", receiver.url)
    script, target = ErpScript(company, await company.script(source=source)), write()
    receiver.answer_always("/bookings", 500)
    assert (await script.book(target)).outcome == "unconfirmed"

    ledger = [{"number": "B-0", "externalId": "another"}]

    async def erp(request):
        """It ignores the filter, as many do with a parameter that they do not know."""
        if request.method == "GET":
            return json_response(ledger)
        ledger.append({"number": "B-1", "externalId": receiver.deliveries[-1].json()["externalId"]})
        return json_response(ledger[-1])

    receiver.answer_always("/bookings", erp)
    assert (await script.find(target)).outcome == "cannot_tell"
    ledger.clear()
    assert (await script.find(target)).outcome == "not_found"
    for attempt in (2, 3):
        later = target.model_copy(update={"attempt": attempt, "details": {"attempt": attempt}})
        assert (await script.book(later)).reference == "B-1"
    assert ((await script.find(target)).reference, len(ledger)) == ("B-1", 1)


async def test_a_changed_script_is_not_believed_when_it_finds_nothing(erp_script, company, receiver):
    bodies = {"book": "http.post(url + '/', 1)", "find": "return {outcome: 'not_found'}"}
    script, target = await erp_script(**bodies), write()
    assert (await script.book(target)).outcome == "unconfirmed"
    path = f"/api/scripts/{script.id}"
    await company.api.patch(path, {"source": source_of(receiver, **bodies) + "// looks elsewhere"})
    reply = await script.find(target)
    assert (reply.outcome, "has been changed" in reply.reason) == ("cannot_tell", True)
    without_a_record = [await script.find(write(), timedelta(days=days)) for days in (29, 31)]
    assert [each.outcome for each in without_a_record] == ["not_found", "cannot_tell"]
    await company.api.patch(
        path, {"source": source_of(receiver, book=BOOK, find="return {outcome: 'found'}")}
    )
    assert (await script.find(target)).outcome == "found"


async def test_a_container_number_is_never_passed_on_with_a_part_masked(erp_script, company):
    await company.api.put("/api/secrets/erp", {"value": '{"plant": "1000", "password": "s3cret-key"}'})
    script = await erp_script(book="secrets.get('erp'); return {outcome: 'booked', container: '1000-77'}")
    reply = await script.book(write())
    assert (reply.outcome, reply.container) == ("unconfirmed", None)
    assert "holds a part of a secret" in reply.reason


def sent(status, *, read_only=False, arrived=True, target="POST /a"):
    return SentRequest(target, target, read_only, status, arrived)


@pytest.mark.parametrize(
    ("output", "requests", "outcome"),
    [
        ({"outcome": "booked"}, [sent(None), sent(200)], "booked"),
        ({"outcome": "not_reached"}, [sent(None, arrived=False)], "not_reached"),
        ({"outcome": "not_reached"}, [sent(200, read_only=True), sent(429)], "not_reached"),
        ({"outcome": "not_reached"}, [sent(201), sent(None, arrived=False)], "unconfirmed"),
        ({"outcome": "not_reached"}, [sent(503)], "unconfirmed"),
        ({"outcome": "not_reached"}, [sent(None, target="GET /book")], "unconfirmed"),
        ({"outcome": "refused", "reason": "No stock"}, [sent(201), sent(400)], "refused"),
        ({"outcome": "refused"}, [sent(504)], "unconfirmed"),
        ({"outcome": "refused"}, [sent(None), sent(409)], "unconfirmed"),
        *((output, [], "unconfirmed") for output in (None, True, "booked", {}, {"outcome": "found"})),
    ],
)
def test_what_book_is_taken_to_have_done(output, requests, outcome):
    assert read_book(ErpScriptEnding(output, None, requests))[0].outcome == outcome


@pytest.mark.parametrize(
    ("error", "requests", "outcome"),
    [
        (None, [sent(200)], "not_found"),
        (None, [sent(404)], "not_found"),
        (None, [sent(401), sent(200)], "not_found"),
        (None, [sent(401)], "not_reached"),
        (None, [sent(502), sent(200, target="GET /b")], "not_reached"),
        (None, [sent(None)], "not_reached"),
        (None, [sent(400)], "cannot_tell"),
        (None, [sent(302)], "cannot_tell"),
        ("Error: http: the connection was lost", [sent(None)], "not_reached"),
        ("TypeError: not a function", [sent(200)], "cannot_tell"),
    ],
)
def test_not_found_counts_only_if_the_erp_answered(error, requests, outcome):
    assert read_find(ErpScriptEnding({"outcome": "not_found"}, error, requests))[0].outcome == outcome


async def test_check_describes_the_script_and_probes_only_when_asked(erp_script, company, receiver):
    receiver.answer_always("/", 401)
    script = await erp_script(book="", check="if (!http.get(url + '/').ok) throw new Error('Bad key')")
    described = await script.ask(RunCheck, probe=False)
    assert (described.outcome, described.has_find, described.has_check) == ("ok", False, True)
    probed = await script.ask(RunCheck)
    assert (probed.outcome, probed.credentials, len(receiver.deliveries)) == ("not_reached", True, 1)
    assert (await script.find(write())).outcome == "cannot_tell"

    for other in (
        ErpScript(company, await company.script()),
        ErpScript(await company.plant.company(), vars(script)),
    ):
        assert (await other.ask(RunCheck)).outcome == "unusable"
        assert (await other.book(write())).outcome == "not_reached"


async def test_the_editor_tries_find_and_cannot_book(erp_script, company, receiver):
    script = await erp_script(book=BOOK)
    source = source_of(
        receiver,
        book=BOOK,
        check="return book(context)",
        find="http.post(url + '/search', 1, {readOnly: true}); return {outcome: 'found', reference: 5}",
    )

    async def tried(function, **options):
        return await company.api.post(
            "/api/scripts/test", {"source": source, "function": function}, **options
        )

    found = await tried("find")
    assert (found["result"], found["test"], found["builtFrom"]) == (
        "It found the booking: 5.",
        True,
        "sample",
    )
    assert "only book may change anything" in (await tried("check"))["error"]
    await tried("book", expect=422)
    hook = {"transaction": "shop_floor.scrap", "when": "before"}
    for path, body in [
        ("/test", {"source": source}),
        ("/test", {"scriptId": script.id}),
        ("", {"scriptId": script.id}),
    ]:
        assert (
            "has no main" in (await company.api.post(f"/api/hooks{path}", hook | body, expect=422))["detail"]
        )
    assert [call.path for call in receiver.deliveries] == ["/search"]


async def test_what_a_hook_or_the_connection_needs_cannot_be_taken_away(erp_script, company):
    api = company.api
    for name in ("key", "key-2"):
        await api.put(f"/api/secrets/{name}", {"value": "s3cret-key"})
    await company.template()
    script = await erp_script(book="secrets.get('key')")
    hook = await company.hook("secrets.get(`key`); email.sendWithTemplate('notice')")
    assert "is used by hook 1." in (await api.delete("/api/email-templates/notice", expect=409))["detail"]

    async def users_of_key_are(users):
        return f"is used by {users}." in (await api.delete("/api/secrets/key", expect=409))["detail"]

    await company.plant.sender.emit(ErpScriptChosen(company_id=company.id, script_id=script.id))
    await until(lambda: users_of_key_are("hook 1 and the ERP connection"))
    await api.delete("/api/secrets/key-2")
    await api.delete(f"/api/scripts/{script.id}", expect=409)
    await api.patch(f"/api/scripts/{script.id}", {"active": False}, expect=409)
    await api.patch(f"/api/scripts/{script.id}", {"source": "function main() {}"}, expect=422)
    await api.patch(f"/api/scripts/{hook['scriptId']}", {"source": "function book() {}"}, expect=422)

    await company.plant.sender.emit(ErpScriptChosen(company_id=company.id, script_id=None))
    await until(lambda: users_of_key_are("hook 1"))
    await api.patch(f"/api/hooks/{hook['id']}", {"enabled": False})
    await api.delete("/api/secrets/key")
    await api.delete(f"/api/scripts/{script.id}")
