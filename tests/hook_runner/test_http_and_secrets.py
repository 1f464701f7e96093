import asyncio
import gzip

import pytest
from aiohttp import web
from yarl import URL

from floorline_contracts.hooks import Verdict
from floorline_runtime.bus.calls import NoAnswer
from hook_runner.domain.hosts import is_allowed, normalize_host
from hook_runner.domain.http_bodies import decode_body
from tests.hook_runner.plant import block_calls, write
from tests.support.waiting import until

SECRET = 'tok/en+"9 ü'


def answering(status=200, **options):
    async def handler(_request):
        return web.Response(status=status, **options)

    return handler


async def test_a_script_calls_an_allowed_host_and_uses_its_answer(company, receiver):
    await company.allow(receiver)
    receiver.answer_always("/check", answering(201, text='{"most": 5}', headers={"X-Shift": "Nacht"}))
    await company.hook(f"""
        const headers = {{'X-Line': 'a'}};
        const reply = await http.post('{receiver.url}/check', context.request, {{headers}});
        console.log(reply.status, reply.ok, reply.headers['x-shift']);
        for (const method of ['put', 'patch']) http[method]('{receiver.url}/other', 'größe');
        for (const method of ['get', 'delete']) http[method]('{receiver.url}/other');
        return {{patch: {{quantity: reply.json().most}}}}""")
    assert (await company.before()).patch == {"quantity": 5}

    [posted] = receiver.at("/check")
    assert (posted.json(), posted.headers["x-line"]) == (write().request, "a")
    assert posted.headers["content-type"] == "application/json"
    assert [(call.method, call.body.decode()) for call in receiver.at("/other")] == [
        ("PUT", "größe"),
        ("PATCH", "größe"),
        ("GET", ""),
        ("DELETE", ""),
    ]
    [execution] = await company.executions()
    assert execution["console"][0]["text"] == "201 true Nacht"
    assert execution["effects"][0]["summary"] == f"POST {receiver.url}/check: 201"


async def test_http_takes_and_gives_what_fetch_does(company, receiver):
    await company.allow(receiver)
    targets = []

    async def latin(request):
        targets.append(request.raw_path)
        headers = [("Content-Type", "text/plain; charset=ISO-8859-1"), ("X-Lot", "a"), ("X-Lot", "b")]
        return web.Response(body="Größe".encode("latin-1"), headers=headers)

    receiver.answer_always("/odata", latin)
    receiver.answer_always("/moved", answering(303, headers={"Location": "/odata"}))
    await company.hook(f"""
        const url = '{receiver.url}';
        const reply = http.get(url + "/odata?$filter=Name eq 'Süd'&sig=a%2Fb%3D#top");
        console.log(reply.text(), reply.statusText, reply.headers.get('X-Lot'), reply.headers.get('no'));
        http.post(new URL('/form', url), new URLSearchParams({{a: 'b c'}}), {{headers: [['X-Count', 5]]}});
        http.put(url + '/bytes', new Uint8Array([0, 255]));
        console.log(http.post(url + '/moved', 1, {{redirect: 'follow'}}).url)""")
    assert await company.before() == Verdict()

    assert targets == ["/odata?$filter=Name%20eq%20%27S%C3%BCd%27&sig=a%2Fb%3D", "/odata"]
    assert [call.method for call in receiver.at("/odata")] == ["GET", "GET"]
    [form], [raw], [execution] = receiver.at("/form"), receiver.at("/bytes"), await company.executions()
    assert (form.body, form.headers["x-count"], raw.body) == (b"a=b+c", "5", b"\0\xff")
    assert form.headers["content-type"].startswith("application/x-www-form-urlencoded")
    assert [line["text"] for line in execution["console"]] == ["Größe OK a, b null", f"{receiver.url}/odata"]


@pytest.mark.parametrize(
    ("body", "content_type", "compression"),
    [
        ("5 €".encode("cp1252"), 'text/plain; Charset="latin1"', ""),
        ("5 €".encode("utf-16"), "text/plain; charset=utf-8", ""),
        ("<?xml version='1.0' encoding='ISO-8859-15'?>5 €".encode("iso8859-15"), "text/xml", ""),
        ("5 €".encode(), "text/plain; charset=unicode_escape", ""),
        (gzip.compress("5 €".encode(), mtime=0), "text/plain; charset=nonsense", "gzip"),
    ],
)
def test_an_answer_is_read_as_it_declares(body, content_type, compression):
    assert decode_body(body, content_type, compression).endswith("5 €")


def test_a_compressed_answer_has_the_same_limit():
    with pytest.raises(ValueError, match="longer than 1 MB"):
        decode_body(gzip.compress(bytes(2**20 + 1)), "", "gzip")


async def test_an_answer_that_is_not_json_is_named_with_the_scripts_line(company, receiver):
    await company.allow(receiver)
    receiver.answer_always("/", answering(502, text="<h1>Bad gateway</h1>"))
    await company.hook(f"\n\nhttp.get('{receiver.url}/').json()")
    assert (await company.before()).stopped.endswith("http: the answer (status 502) is not JSON on line 3")


async def test_a_host_that_the_company_has_not_allowed_is_never_called(company, plant, receiver):
    await (await plant.company()).allow(receiver)
    await company.hook(f"\n\nhttp.get('{receiver.url}/')")
    refusal = f"http: 127.0.0.1:{receiver.port} is not among the company's allowed hosts on line 3"
    assert (await company.before()).stopped.endswith(refusal)
    assert not receiver.deliveries

    await company.allow(receiver)
    assert await company.before() == Verdict()
    await company.api.delete(f"/api/allowed-hosts/127.0.0.1:{receiver.port}")
    assert (await company.before()).stopped.endswith(refusal)


async def test_a_bad_call_throws_an_error_that_the_script_can_catch(company, receiver):
    await company.allow(receiver)
    receiver.answer_always("/hang", "hang")
    receiver.answer_always("/huge", answering(body=bytes(2**20 + 1)))
    receiver.answer_always("/moved", answering(302, headers={"Location": "/elsewhere"}))
    calls = {
        "http.get(url + '/hang', {timeoutSec: 0.2})": "http: ",
        "http.get(url + '/huge')": "longer than 1 MB",
        "http.get(url + '/moved').status": "302",
        "http.get(url, {headers: {a: 'b\\r\\nc: d'}})": "headers.a",
        "http.get(url, {headers: {Host: 'other'}})": "the header host is set by Floorline",
        "http.get(url, {timeout: 1})": "timeout: Extra inputs",
        "http.get('not an address')": "must be an address",
        "http.get()": "url: Field required",
        "secrets.get('nope')": "there is no secret nope",
    }
    attempts = "".join(
        f"try {{ console.log({call}) }} catch (e) {{ console.log(e.message) }}" for call in calls
    )
    await company.hook(f"const url = '{receiver.url}'; {attempts}")
    assert await company.before() == Verdict()
    [execution] = await company.executions()
    for line, expected in zip(execution["console"], calls.values(), strict=True):
        assert expected in line["text"]
    assert {call.path for call in receiver.deliveries} <= {"/hang", "/huge", "/moved"}


async def test_a_flood_of_calls_is_ended(company, receiver):
    await company.allow(receiver)
    await company.hook(f"for (;;) try {{ http.get('{receiver.url}/') }} catch {{}}")
    assert (await company.before()).stopped.endswith("it made more than 50 emails and HTTP calls")
    assert len(receiver.deliveries) == 50


async def test_writes_keep_moving_past_a_crowd_of_hung_hooks(company, plant, receiver):
    await company.allow(receiver)
    release = block_calls(receiver)
    hang = await company.script(f"http.get('{receiver.url}/')")
    await company.hook(script=hang, timeLimitSec=30)
    await company.hook(script=hang, when="after")
    await company.hook("return {patch: {description: 'moving'}}", "status")
    other = await plant.company()
    await other.hook("return {patch: {description: 'moving'}}", "status")

    await company.sent(*(write() for _ in range(20)))
    hung = [asyncio.create_task(company.before()) for _ in range(70)]
    await until(lambda: len(receiver.deliveries) >= 32)
    for each in (company, other):
        assert (await each.before(write("status"))).patch == {"description": "moving"}
    assert not any(task.done() for task in hung)

    # More than the broker hands to a replica at once. Those past the company's 200 are to ask again.
    hung += [asyncio.create_task(company.before()) for _ in range(200)]
    await until(lambda: sum(task.done() for task in hung) == 70)
    assert (await other.before(write("status"))).patch == {"description": "moving"}
    release.set()
    answers = await asyncio.gather(*hung, return_exceptions=True)
    assert (answers.count(Verdict()), sum(isinstance(each, NoAnswer) for each in answers)) == (200, 70)


@pytest.mark.parametrize(
    ("allowed", "url", "verdict"),
    [
        ("MES.example", "https://mes.EXAMPLE:8443/a", True),
        ("mes.example:443", "https://mes.example/", True),
        ("mes.example:80", "https://mes.example/", False),
        ("mes.example", "https://a.mes.example/", False),
        ("mes.example", "https://mes.example.other.example/", False),
        ("mes.example", "https://other.example/?mes.example", False),
        ("größe.example", "http://größe.example/", True),
        ("[2001:DB8:0::1]:8080", "http://[2001:db8::1]:8080/", True),
    ],
)
def test_which_urls_an_allowed_host_covers(allowed, url, verdict):
    assert is_allowed(URL(url), {normalize_host(allowed)}) is verdict


@pytest.mark.parametrize(
    "text", ["", "*", "*.example", "https:", "a b", "me@host", "host:0", "host:99999", "[:]"]
)
def test_what_is_not_a_host(text):
    with pytest.raises(ValueError, match="write a host alone or with its port"):
        normalize_host(text)


async def test_a_secret_reaches_its_host_and_is_masked_everywhere_else(company, plant, receiver):
    await company.allow(receiver)
    await company.template(subject="{{key}}")
    saved = await company.api.put("/api/secrets/mes-key", {"value": SECRET})
    await company.hook(f"""
        const key = secrets.get('mes-key');
        http.post('{receiver.url}/?key=' + encodeURIComponent(key), key);
        email.sendWithTemplate('notice', {{key, quantity: 1}}, {{to: 'a@plant.example'}});
        console.log(key, {{key}}, btoa(unescape(encodeURIComponent('user:' + key))));
        if (context.request.quantity == 1) throw new Error('x'.repeat(985) + key);
        if (context.request.quantity == 2) return {{patch: {{description: key}}}};
        return {{veto: true, reason: 'Bad ' + key, [key]: [key]}}""")
    verdicts = [await company.before(write(quantity=quantity)) for quantity in (1, 2, 3)]

    assert receiver.deliveries[0].body.decode() == SECRET
    assert "its patch holds a secret" in verdicts[1].stopped
    assert verdicts[2].stopped == "Stopped by a hook: Bad ***"
    executions = await company.executions()
    assert executions[0]["console"][0]["text"].startswith('*** {"key":"***"} dXNlcj')
    assert executions[0]["console"][0]["text"].count("***") == 3
    stored = await (await plant.site.database("hook-runner")).values("SELECT sealed FROM script_secrets")
    shown = [await company.api.items(path) for path in ("/api/secrets", "/api/emails")]
    everything = str([saved, verdicts, executions, stored, shown]) + plant.replicas[0].log
    assert "tok/" not in everything
    assert "tok%2F" not in everything
