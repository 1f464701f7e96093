"""What scripts get beyond the language. The expected texts of built-ins are those that V8 gives."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from floorline_contracts.sites import SiteDeclared
from hook_runner.executions.host import ScriptHost
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.sandbox.process import SandboxJob
from hook_runner.sandbox.quotas import QuotaKey
from tests.support.waiting import until

SETTING = "const d = new Date('2027-03-02T03:04:05Z'), chicago = {timeZone: 'America/Chicago'};"


@pytest.fixture(scope="module")
async def evaluate():
    """Returns an expression's value or error, and what the host would show of that value."""

    async def evaluate(expression, site_id="north", secret=None):
        config = SimpleNamespace(
            time_zones={"north": "America/Chicago", "south": "Asia/Kolkata"}, sealed_secrets={"key": secret}
        )
        host = ScriptHost(config, SimpleNamespace(open=str), None, trial=False, site_id=site_id)
        job = SandboxJob(f"{SETTING}\nfunction main() {{ return {expression} }}", {}, 30)
        result = await pool.run(job, QuotaKey("company", None, background=False), host)
        return result.error or host.mask.value(result.output)

    async with SandboxPool(8) as pool:
        yield evaluate


STANDARD = {
    "d.toLocaleDateString('en-CA', chicago)": "2027-03-01",
    "d.toLocaleString('en-US', chicago)": "3/1/2027, 9:04:05 PM",
    "d.toLocaleString(['de-DE'], {timeZone: 'europe/berlin'})": "2.3.2027, 04:04:05",
    "d.toLocaleString('sv-SE', chicago)": "2027-03-01 21:04:05",
    "d.toLocaleTimeString('en-CA', chicago)": "9:04:05 p.m.",
    "d.toLocaleString('en-GB')": "02/03/2027, 03:04:05",
    "d.toLocaleDateString()": "3/2/2027",
    "new Date(NaN).toLocaleString()": "Invalid Date",
    "[1234.5678, null, 12345n, -0].toLocaleString()": "1,234.568,,12,345,-0",
    "(1e21).toLocaleString()": "1,000,000,000,000,000,000,000",
    "new Float64Array([1234.5]).toLocaleString('de', {minimumFractionDigits: 2})": "1.234,50",
    "(1.005).toLocaleString('en-US', {maximumFractionDigits: 2})": "1.01",
    "['b', 'B', 'a-1', 'A', 'a_1', 'a1', ''].sort((a, b) => a.localeCompare(b)).join()": ",A,a_1,a-1,a1,b,B",
    "'Größe'.toLocaleUpperCase('de')": "GRÖSSE",
    "new URL('../a b?q=ü#x', 'HTTPS://Größe.example:443/v1/w/').href": "https://xn--gre-6ka8i.example/v1/a%20b?q=%C3%BC#x",
    "(u => (u.searchParams.set('a', 'b &~'), u.search))(new URL('http://h/?a=1&z&a'))": "?a=b+%26%7E&z=",
    "(u => (u.port = 81, u.port = 'x', `${u}`))(new URL('http://h'))": "http://h:81/",
    "(u => (u.search = '?k=%C3%BC+1', u.searchParams.get('k')))(new URL('http://h'))": "ü 1",
    "(u => (u.searchParams.delete('a'), JSON.stringify(u)))(new URL('http://h/?a=1'))": '"http://h/"',
    "(p => (p.append('a', 0), p.sort(), [...p].join(';')))(new URLSearchParams({b: 1, a: 2}))": "a,2;a,0;b,1",
    "URL.canParse('nope')": False,
}

OURS = {
    "plantTime(d).iso": "2027-03-01T21:04:05-06:00",
    "(({date, time, hour, weekday}) => [date, time, hour, weekday])(plantTime(d))": [
        "2027-03-01",
        "21:04:05",
        21,
        1,
    ],
    "plantTime('2027-07-01T00:00Z').iso": "2027-06-30T19:00:00-05:00",
    "plantTime(0, 'Asia/Kolkata').time": "05:30:00",
    "plantTime.toDate('2027-03-01 06:00')": "2027-03-01T12:00:00.000Z",
    "plantTime.toDate('2027-03-14T02:30')": "2027-03-14T08:30:00.000Z",
    "plantTime.toDate('2027-11-07T01:30')": "2027-11-07T06:30:00.000Z",
    # The test vectors 2 and 1 of RFC 4231.
    "crypto.hmac('SHA-256', 'Jefe', 'what do ya want for nothing?').slice(0, 16)": "5bdcc146bf60754e",
    "crypto.hmac('sha256', new Uint8Array(20).fill(11), 'Hi There', 'base64').slice(0, 8)": "sDRMYdjb",
    "crypto.hash('sha256', '').slice(0, 8)": "e3b0c442",
    "/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]{21}$/.test(crypto.randomUUID())": True,
    "(globalThis.crypto = 1, globalThis.URL = 2, crypto + URL)": 3,
}


@pytest.mark.parametrize(("expression", "value"), (STANDARD | OURS).items())
async def test_it_gives_the_right_answer(evaluate, expression, value):
    assert await evaluate(expression) == value


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("d.toLocaleDateString('ja-JP')", "toLocaleDateString: the locale ja-JP is not supported"),
        ("d.toLocaleTimeString('en-US', {hour: '2-digit'})", "the option hour is not supported"),
        ("d.toLocaleString('en-US', {timeZone: 'Central'})", "Central is not a time zone"),
        ("[d].toLocaleString('fr')", "the locale fr is not supported"),
        ("(5).toLocaleString('en-US', {style: 'percent'})", "the option style is not supported"),
        ("'ä'.localeCompare('z')", "only plain ASCII"),
        ("'10'.localeCompare('9', 'en', {numeric: true})", "with no options"),
        ("'i'.toLocaleUpperCase('tr')", "the locale tr has rules"),
        ("new Intl.DateTimeFormat()", "Intl is not defined"),
        ("plantTime('2027-03-01 06:00')", "a time that ends in Z or an offset"),
        ("plantTime(8e15)", "in the years 1000 to 9999"),
        ("plantTime.toDate('2027-02-30')", "day"),
        ("new URL('/a')", "TypeError: Invalid URL: /a"),
        ("crypto.hmac('sha256', undefined, 'a')", "crypto.hmac: key: Missing"),
        ("crypto.hash('sha256', {a: 1})", "data: must be text or a Uint8Array"),
    ],
)
async def test_or_it_throws_on_the_scripts_line(evaluate, expression, error):
    thrown = await evaluate(expression)
    assert error in thrown
    assert thrown.endswith(" on line 2")


async def test_the_plants_time_is_never_guessed(evaluate):
    assert "the site west has no time zone" in await evaluate("plantTime()", "west")
    assert "no single time zone" in await evaluate("plantTime()", None)


async def test_a_hook_gets_its_sites_latest_time_zone(company, plant):
    await company.hook("return {patch: {description: plantTime(0).iso}}")
    floor = await plant.site.play("escalations-api")

    async def gives(iso):
        return (await company.before()).patch == {"description": iso}

    await floor.emit(SiteDeclared(company_id=company.id, site_id="north", time_zone="Asia/Tokyo"))
    await until(lambda: gives("1970-01-01T09:00:00+09:00"))
    await floor.emit(SiteDeclared(company_id=company.id, site_id="north", time_zone="America/Chicago"))
    await until(lambda: gives("1969-12-31T18:00:00-06:00"))


@pytest.mark.parametrize(
    "made",
    [
        "encodeURI(key)",
        "encodeURIComponent(encodeURIComponent(key))",
        "encodeURIComponent(JSON.stringify(key).slice(1, -1))",
        "JSON.stringify(JSON.stringify(key)).slice(3, -3)",
        "escape(key)",
        "key.toUpperCase()",
        "new URL('http://h/?' + key).search.slice(1)",
        "`${new URLSearchParams({key})}`.slice(4)",
        "key.replaceAll('<', '&lt;').replaceAll('\"', '&quot;')",
        "btoa(key).slice(0, 20)",
        "Uint8Array.from(key, each => each.charCodeAt(0)).toHex()",
    ],
)
async def test_a_secret_is_masked_however_it_is_spelled(evaluate, made):
    expression = f"(key => `(${{{made}}})`)(secrets.get('key'))"
    assert await evaluate(expression, secret='p/a+s "w"%41 ü<\\n[]=~!') == "(***)"


@pytest.mark.parametrize(
    ("secret", "made", "shown"),
    [
        (
            json.dumps({"login": {"password": "hunter 2!"}}),
            "encodeURI(JSON.parse(key).login.password)",
            "***",
        ),
        (json.dumps({"pin": 4711}), "`pin ${JSON.parse(key).pin} of 147110`", "pin *** of 147110"),
        (json.dumps({"password": "hunter-2"}), "'password for press-7'", "password for press-7"),
        ("floorline:hunter-2", "key.split(':')[1]", "***"),
        ("Server=db;Password=hunter-2", "'Password ' + key.split('=')[2]", "Password ***"),
        ("first line\nsecond line", "key.split('\\n')[1]", "***"),
        ("Bearer 9f8e7d6c5b4a39281706", "key.slice(0, 20) + '…'", "Bearer ***…"),
        ("Zmxvb3JsaW5lOmh1bnRlci0y", "atob(key)", "***"),
    ],
)
async def test_so_is_a_part_of_it(evaluate, secret, made, shown):
    assert await evaluate(f"(key => {made})(secrets.get('key'))", secret=secret) == shown


async def test_the_event_loop_goes_on_while_a_long_text_is_masked():
    config = SimpleNamespace(sealed_secrets={"key": "s3cret-key"})
    host = ScriptHost(config, SimpleNamespace(open=str), None, trial=False)
    await host.call({"name": "secrets.get", "fields": {"name": "key"}})
    lines_seen = []
    asyncio.get_running_loop().call_soon(lambda: lines_seen.append(len(host.console)))
    await host.log({"level": "log", "text": "%2541" * 15_000 + "s3cret-key"})
    assert (lines_seen, host.console[0].text[-4:]) == ([0], "1***")
