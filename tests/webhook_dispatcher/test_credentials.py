"""Extra headers, OAuth2 and certificates: that they work, and that their secrets stay secret."""

import base64
import ssl
from datetime import timedelta
from ipaddress import ip_address
from urllib.parse import parse_qs

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from floorline_contracts.base import now
from tests.webhook_dispatcher.plant import AN_HOUR, DISPATCHER


async def test_headers_are_sent_and_merged_and_never_shown(plant, shared_site):
    headers = {"X-Ratio": "1:2", "Authorization": "Bearer hunter2hunter2", "content-type": "text/plain"}
    webhook = await plant.webhook(headers=headers | {"X-Old": "x"})
    changed = await plant.api.patch(webhook["at"], {"headers": {"x-old": None, "X-New": "y"}})

    async def echo(request):
        return web.Response(text=f"You sent {request.headers['Authorization'].split()[1]}")

    plant.receiver.answer_always("/a", echo)
    await plant.post_ids(1)

    [entry] = await plant.drained(webhook)
    [delivery] = plant.receiver.at("/a")
    assert {name: delivery.headers.getall(name) for name in headers} == {k: [v] for k, v in headers.items()}
    assert changed["headerNames"] == [*headers, "X-New"]
    assert "X-Old" not in delivery.headers
    assert entry["attempts"][0]["excerpt"] == "You sent [hidden]"
    audit = await plant.api.items("/api/audit")
    assert [record["action"] for record in audit] == ["webhook.changed", "webhook.added"]
    stored = await (await shared_site.database(DISPATCHER)).rows("SELECT * FROM webhooks")
    seen = [changed, audit, await plant.api.items("/api/webhooks"), list(map(dict, stored))]
    for secret in ("hunter2", webhook["secret"]):
        assert secret not in repr(seen) + shared_site.replica(DISPATCHER).log


def granting(token):
    async def answer(_request):
        return web.json_response({"access_token": token, "token_type": "Bearer", "expires_in": "3600"})

    return answer


async def test_an_oauth_token_is_reused_until_it_is_refused(plant):
    client = {"tokenUrl": f"{plant.receiver.url}/token", "clientId": "floor", "clientSecret": "a:b c"}
    webhook = await plant.webhook(oauth=client | {"scope": "events"})
    plant.receiver.answer_next("/token", granting("first"), granting("second"))
    plant.receiver.answer_next("/a", 200, 401)

    await plant.post_ids(1, 2, 3)

    await plant.drained(webhook)
    tokens = [delivery.headers["Authorization"] for delivery in plant.receiver.at("/a")]
    assert tokens == ["Bearer first"] * 2 + ["Bearer second"] * 2
    asked, _ = plant.receiver.at("/token")
    assert parse_qs(asked.body.decode()) == {"grant_type": ["client_credentials"], "scope": ["events"]}
    assert asked.headers["Authorization"] == f"Basic {base64.b64encode(b'floor:a%3Ab+c').decode()}"
    assert "clientSecret" not in webhook["oauth"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_a_token_is_read_in_the_encodings_that_servers_use(plant, encoding):
    async def grant(_request):
        return web.Response(body='{"access_token": "t0ken", "scope": "Aufträge"}'.encode(encoding))

    await plant.webhook(
        oauth={"tokenUrl": f"{plant.receiver.url}/token", "clientId": "c", "clientSecret": "s"}
    )
    plant.receiver.answer_always("/token", grant)

    await plant.post_ids(1)

    [delivery] = await plant.got(1)
    assert delivery.headers["Authorization"] == "Bearer t0ken"


async def test_a_refusing_token_endpoint_costs_no_message(plant):
    async def refuse(_request):
        return web.json_response({"error": "invalid_client"}, status=401)

    client = {"tokenUrl": f"{plant.receiver.url}/token", "clientId": "floor", "clientSecret": "kept"}
    webhook = await plant.webhook(oauth=client, maxAttempts=1, retryDelaySec=AN_HOUR)
    plant.receiver.answer_next("/token", refuse, granting("good"))
    await plant.post_ids(1)
    await plant.api.when(
        webhook["at"], lastError="no OAuth token: the token endpoint answered 401 (invalid_client)"
    )

    await plant.api.patch(webhook["at"], {"oauth": {"sendIn": "body"}})

    assert [entry["outcome"] for entry in await plant.drained(webhook)] == ["delivered"]
    assert parse_qs(plant.receiver.at("/token")[1].body.decode())["client_secret"] == ["kept"]


class Identity:
    def __init__(self, name, issuer=None):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer = issuer or self
        public, hour = self.private.public_key(), timedelta(hours=1)
        builder = x509.CertificateBuilder(
            issuer.name, self.name, public, x509.random_serial_number(), now() - hour, now() + hour
        )
        for extension, critical in (
            (x509.BasicConstraints(ca=issuer is self, path_length=None), True),
            (x509.KeyUsage(True, False, False, False, False, issuer is self, False, False, False), True),
            (x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False),
            (x509.SubjectKeyIdentifier.from_public_key(public), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.private.public_key()), False),
        ):
            builder = builder.add_extension(extension, critical)
        self.certificate = builder.sign(issuer.private, hashes.SHA256()).public_bytes(Encoding.PEM).decode()
        self.key = self.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


@pytest.fixture
def authority():
    return Identity("Plant CA")


@pytest.fixture
async def strict_url(receiver, authority, tmp_path):
    """The receiver again, behind TLS that demands a client certificate."""
    server = Identity("receiver", authority)
    (tmp_path / "server.pem").write_text(server.certificate + server.key)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=authority.certificate)
    context.load_cert_chain(tmp_path / "server.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    runner = web.ServerRunner(web.Server(receiver.handle), shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    yield f"https://127.0.0.1:{runner.addresses[0][1]}/a"
    await runner.cleanup()


async def test_a_private_authority_and_a_client_certificate(plant, authority, strict_url):
    client = Identity("floorline", authority)
    webhook = await plant.webhook(url=strict_url)

    async def error_with(tls):
        changed = await plant.api.patch(webhook["at"], {"tls": tls})
        assert "PRIVATE" not in repr(changed)
        return (await plant.api.post(f"{webhook['at']}/test"))["attempts"][0]["error"]

    assert "(certificate verify failed: " in await error_with(None)
    assert await error_with({"ca": "\ufeff" + authority.certificate.replace("\n", "\r\n")}) is not None
    assert await error_with({"certificate": client.certificate, "key": client.key}) is None
    assert len(plant.receiver.deliveries) == 1
    mismatch = await plant.api.patch(webhook["at"], {"tls": {"key": authority.key}}, expect=422)
    assert "tls.key: does not go with the certificate" in mismatch["detail"]


async def test_stored_secrets_do_not_follow_a_webhook_to_another_host(plant):
    """No event is posted, so nothing is called."""
    here, there = plant.receiver.url, plant.receiver.url.replace("127.0.0.1", "localhost")
    oauth = {"tokenUrl": f"{here}/token", "clientId": "floorline", "clientSecret": "first secret"}
    webhook = await plant.webhook(headers={"X-Api-Key": "key", "Content-Type": "text/plain"}, oauth=oauth)
    await plant.api.patch(webhook["at"], {"url": f"{here}/b", "oauth": {"tokenUrl": f"{here}/other"}})

    for change, field in [
        ({"url": there}, "headers"),
        ({"url": there, "headers": {"X-Api-Key": None}}, "oauth.clientSecret"),
        ({"oauth": {"tokenUrl": there}}, "oauth.clientSecret"),
    ]:
        refusal = await plant.api.patch(webhook["at"], change, expect=422)
        assert (refusal["code"], refusal["errors"][0]["field"]) == ("secret-needed", field)

    again = {"headers": {"x-api-key": "key"}, "oauth": {"tokenUrl": there, "clientSecret": "second secret"}}
    assert (await plant.api.patch(webhook["at"], {"url": there, **again}))["url"] == there
