import asyncio
import ssl
from datetime import UTC, datetime
from decimal import Decimal
from ipaddress import ip_address

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from floorline_runtime.settings import BadSetting, load
from hook_runner.domain.config import Template
from hook_runner.domain.delivery import EmailStatus, SmtpReplied, SmtpUnavailable, status_after_attempt
from hook_runner.domain.email import Email
from hook_runner.domain.templates import render
from hook_runner.mail.models import NewTemplate
from hook_runner.mail.smtp import MailServer, compose
from hook_runner.settings import HookSettings
from tests.hook_runner.plant import write
from tests.support.network import private_ca
from tests.support.site import as_environment
from tests.support.waiting import until

SEND = "email.sendWithTemplate('notice', context.request, {to: context.companyId + '@plant.example'})"


def mail_of(company, catcher):
    return [mail for mail in catcher.mail if f"{company.id}@plant.example" in mail.recipients]


async def only_email(company, **fields):
    [email] = await until(lambda: company.api.items("/api/emails"))
    return await company.api.when(f"/api/emails/{email['id']}", **fields)


async def escalation_requests(company):
    """What hook-runner has asked of escalations-api, which is not running to take it."""
    db = await company.plant.site.database("hook-runner")
    batches = await db.values("SELECT lines FROM stream_batches ORDER BY last")
    return [line for batch in batches for line in batch.split("\n") if company.id in line]


async def test_an_after_hook_mails_a_template_with_its_values_escaped(company, catcher):
    await company.template(subject="{{quantity}} made: {{description}}", html="<p>{{description}}</p>")
    await company.hook(f"if (!context.test) {SEND}", "production", "after")
    await company.sent(write("production", description="<b>Größe</b> & co"), correlation_id="route-3")

    email = await only_email(company, state="sent")
    [mail] = mail_of(company, catcher)
    assert (mail.sender, mail.subject) == ("floorline@plant.example", "40 made: <b>Größe</b> & co")
    assert mail.body().strip() == "We booked 40."
    assert mail.body("html").strip() == "<p>&lt;b&gt;Größe&lt;/b&gt; &amp; co</p>"
    assert await company.api.items("/api/emails", correlationId="route-3") == [email]
    assert email["executionId"] == (await company.executions())[0]["id"]
    await company.api.post(f"/api/emails/{email['id']}/retry", expect=409)


async def test_mail_outlasts_an_outage_which_raises_one_row_that_closes_itself(company, catcher):
    await company.template()
    await company.hook(SEND)
    await catcher.down()
    try:
        await company.before()
        [creation] = await until(lambda: escalation_requests(company))
        assert '"mail-stuck"' in creation
        assert "cannot be used" in (await only_email(company, state="queued"))["result"]
    finally:
        await catcher.up()
    await only_email(company, state="sent")
    assert len(mail_of(company, catcher)) == 1

    async def closed():
        return len(requests := await escalation_requests(company)) == 2 and '"row.resolve"' in requests[1]

    await until(closed)


async def test_mail_that_is_refused_for_good_gets_a_row_and_can_be_retried(company, catcher):
    await company.template()
    await company.hook(SEND)

    async def none_is_queued():
        db = await company.plant.site.database("hook-runner")
        return not await db.value("SELECT count(*) FROM emails WHERE state = 'queued'")

    await until(none_is_queued)  # or another test's mail could take the refusals
    catcher.refuse_next("451 Later", "550 No such mailbox")
    await company.before()
    email = await only_email(company, state="failed", attempts=2)
    assert email["result"].endswith("550 No such mailbox.")
    assert '"mail-refused"' in (await until(lambda: escalation_requests(company)))[0]

    await company.api.post(f"/api/emails/{email['id']}/retry")
    await only_email(company, state="sent")
    assert len(mail_of(company, catcher)) == 1


@pytest.mark.parametrize("attempts", [0, 1])
async def test_mail_that_was_queued_before_the_clock_went_back_is_not_held_up(company, catcher, attempts):
    await company.template()
    await company.hook(f"if (!context.test) {SEND}")
    await company.before()
    email = await only_email(company, state="sent")
    db = await company.plant.site.database("hook-runner")
    await db.execute(
        "UPDATE emails SET state = 'queued', attempts = $2, undelivered = $3,"
        " next_attempt_at = now() + interval '1 h' WHERE id = $1",
        *(email["id"], attempts, [f"{company.id}@plant.example"]),
    )
    await until(lambda: len(mail_of(company, catcher)) == 2)


async def test_mistakes_in_a_call_are_named_and_a_missing_value_is_a_warning(company):
    await company.template()
    calls = {
        "'nope', {}, {to: 'a@plant.example'}": "there is no email template nope",
        "'notice', {}": "to: Field required",
        "'notice', {}, {to: 'a@plant.example\\nBcc: b@plant.example'}": "to[1]: must be an address alone",
        "'notice', {}, {to: []}": "at least 1 item",
        "'notice', {}, {to: 'a@plant.example; b@plant.example'}": "was given no quantity",
    }
    await company.hook(
        "".join(f"try {{ email.sendWithTemplate({call}) }} catch (e) {{ console.log(e) }}" for call in calls)
        + "throw 1"
    )
    await company.before()
    for line, expected in zip((await company.executions())[0]["console"], calls.values(), strict=True):
        assert expected in line["text"]
    assert (await only_email(company, state="sent"))["to"] == ["a@plant.example", "b@plant.example"]


def email_of(data, to=("a@plant.example",), **template):
    template = Template.model_construct(
        **{"name": "t", "subject": "s", "text": "t", "html": None, **template}
    )
    rendered, _ = render(template, data, list(to))
    return Email.model_construct(
        id="mail_1", undelivered=rendered.to, created_at=datetime.now(UTC), **dict(rendered)
    )


def test_values_of_every_kind_are_filled_in_once():
    data = {"a": {"b": [Decimal("1.50"), True]}, "none": None, "again": "{{a}}"}
    assert email_of(data, text="{{ a.b.0 }} {{a.b.1}} [{{none}}{{a.b.2}}] {{again}} {{a}}").text == (
        '1.50 true [] {{a}} {"b":[1.50,true]}'
    )
    with pytest.raises(ValueError, match="more than 250,000 characters"):
        email_of({"a": "x" * 100_000}, text="{{a}}" * 10_000)


@pytest.mark.parametrize("value", ["x\r\nBcc: b@x.example", "x\u2028Bcc: b", "=?utf-8?q?x=0D=0ABcc:_b?="])
def test_a_value_cannot_add_a_header(value):
    lines = compose(email_of({"a": value}, subject="{{a}}"), "f@plant.example").as_string().splitlines()
    assert not any(line.startswith("Bcc") for line in lines)


@pytest.mark.parametrize(
    ("fields", "mistake"), [({}, "a text, an html, or both"), ({"text": "{{#if a}}"}, "is not a variable")]
)
def test_a_template_that_cannot_be_filled_is_refused(fields, mistake):
    with pytest.raises(ValueError, match=mistake):
        NewTemplate(subject="Hello", **fields)


async def test_without_a_mail_server_mail_stays_queued_and_says_why():
    email = email_of({})
    status = status_after_attempt(email, await MailServer(None, None).send(email))
    assert (status.state, "FLOORLINE_SMTP_URL" in status.result) == ("queued", True)


def test_a_mail_server_needs_a_sender(monkeypatch):
    settings = {"database_url": "postgresql://db", "amqp_url": "amqp://bus", "secret_key": "k" * 32}
    monkeypatch.setattr("os.environ", as_environment(settings | {"smtp_url": "smtp://me:hunter2@mail"}))
    with pytest.raises(BadSetting, match=r"^FLOORLINE_MAIL_FROM: is not set"):
        load(HookSettings)


class SelectiveMailServer:
    """A mail server that knows some mailboxes, and notes every sign-in."""

    def __init__(self):
        self.sign_ins, self.delivered, self.greetings = [], [], []

    def authenticate(self, server, _session, _envelope, _mechanism, credentials):
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.sign_ins.append((credentials.login, credentials.password, is_encrypted))
        return AuthResult(success=True)

    async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
        reply = {"gone": "550 Unknown", "full": "452 Full"}.get(address.partition("@")[0], "250 OK")
        envelope.rcpt_tos += [address] if reply == "250 OK" else []
        return reply

    async def handle_DATA(self, _server, session, envelope):  # noqa: N802
        self.greetings.append(session.host_name)
        self.delivered += envelope.rcpt_tos
        return "250 OK"

    async def gets(self, email, url, *, upgrade=None, tls=None, **settings):
        def session():
            options = {"authenticator": self.authenticate, "auth_require_tls": False, "tls_context": upgrade}
            return SMTP(self, hostname="localhost", **options)

        async with await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0, ssl=tls) as server:
            address = url.format(f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
            return await MailServer(address, "f@plant.example", **settings).send(email)


async def test_only_those_who_did_not_get_a_mail_get_it_again():
    server, email = (
        SelectiveMailServer(),
        email_of({}, to=["a@x.example", "gone@x.example", "full@x.example"]),
    )
    status = status_after_attempt(email, await server.gets(email, "smtp://{}"))
    assert (status.state, status.undelivered) == ("queued", ["gone@x.example", "full@x.example"])

    email.undelivered = ["gone@x.example"]
    assert status_after_attempt(email, await server.gets(email, "smtp://{}")) == EmailStatus(
        "failed", ["gone@x.example"], "The mail server refused it for gone@x.example: 550 Unknown."
    )
    assert server.delivered == ["a@x.example"]


@pytest.fixture
def certificate(tmp_path):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=mail")
    validity = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *validity)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, None)
    )
    (tmp_path / "certificate").write_bytes(signed.public_bytes(Encoding.PEM))
    (tmp_path / "key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    return context, tmp_path / "certificate"


@pytest.mark.filterwarnings("ignore:Session.login_data")
async def test_a_password_goes_only_to_a_trusted_server_over_tls(certificate, monkeypatch):
    (tls, file), server, email = certificate, SelectiveMailServer(), email_of({})
    in_clear = await server.gets(email, "smtp://me:p%40ss@{}")
    assert "STARTTLS" in in_clear.reason
    for untrusted in (
        await server.gets(email, "smtp://me:p%40ss@{}", upgrade=tls),
        await server.gets(email, "smtps://me:p%40ss@{}", tls=tls),
    ):
        assert isinstance(untrusted, SmtpUnavailable)
        assert untrusted.reason.endswith("used: certificate verify failed: self-signed certificate")
    assert (await server.gets(email, "smtps://{}")).reason.endswith("does not answer in TLS on that port")
    assert (server.sign_ins, server.delivered) == ([], [])

    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    assert await server.gets(email, "smtp://me:p%40ss@{}", upgrade=tls) == SmtpReplied()
    assert await server.gets(email, "smtps://me:p%40ss@{}", tls=tls) == SmtpReplied()
    assert server.sign_ins == [(b"me", b"p@ss", True)] * 2


async def test_the_greeting_names_the_senders_domain_unless_another_name_is_set():
    server, email = SelectiveMailServer(), email_of({})
    await server.gets(email, "smtp://{}")
    await server.gets(email, "smtp://{}", ehlo_name="mes.plant.example")
    assert server.greetings == ["plant.example", "mes.plant.example"]


@pytest.mark.integration
async def test_a_relay_is_trusted_by_its_authority_or_by_its_own_certificate(certificate, tmp_path):
    (self_signed, own_file), files = certificate, private_ca(tmp_path)
    signed, server, email = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), SelectiveMailServer(), email_of({})
    signed.load_cert_chain(files.certificate, files.key)

    async def outcome(host, tls, **trusted):
        async with await asyncio.get_running_loop().create_server(
            lambda: SMTP(server, hostname="localhost", tls_context=tls), "127.0.0.1", 0
        ) as relay:
            url = f"smtp://{host}:{relay.sockets[0].getsockname()[1]}"
            return getattr(await MailServer(url, "f@plant.example", **trusted).send(email), "reason", "sent")

    assert await outcome("127.0.0.1", signed, ca_file=files.ca) == "sent"
    assert "not valid for 'localhost'" in await outcome("localhost", signed, ca_file=files.ca)
    assert await outcome("localhost", signed, cert_file=files.certificate) == "sent"
    assert await outcome("localhost", self_signed, cert_file=own_file) == "sent"
    assert "verify failed" in await outcome("127.0.0.1", signed, cert_file=own_file)
    assert "STARTTLS" in await outcome("127.0.0.1", None, cert_file=own_file)
    assert len(server.delivered) == 3


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("SMTP_CA_FILE", "/no/ca.pem", "cannot be read"),
        ("SMTP_CERT_FILE", __file__, "holds no certificate"),
        ("SMTP_EHLO_NAME", "two words", "should match"),
    ],
    ids=["missing", "not PEM", "name"],
)
def test_a_bad_setting_for_the_relay_is_named(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"FLOORLINE_{name}", value)
    with pytest.raises(BadSetting, match=f"FLOORLINE_{name}: .*{cause}"):
        load(HookSettings)
