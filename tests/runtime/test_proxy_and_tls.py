"""Outbound calls through a real proxy, and to a server with a private certificate authority."""

import asyncio
import socket
import ssl

import pytest

from floorline_cli.stack.process import free_port
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.outbound.proxy import ForwardProxy
from tests.runtime.test_outbound import OK, SilentResolver, StubResolver
from tests.support.network import private_ca, tinyproxy
from tests.support.waiting import until


class NoSuchName(StubResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        raise socket.gaierror


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return private_ca(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
async def proxy(tmp_path_factory):
    async with tinyproxy(tmp_path_factory.mktemp("proxy")) as proxy:
        yield proxy


@pytest.fixture
async def peer(files):
    """The addresses of a server by scheme, and the requests that it has had."""

    async def serve(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(OK)
        writer.close()

    tls, requests = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(files.certificate, files.key)
    async with (
        await asyncio.start_server(serve, "127.0.0.1") as http,
        await asyncio.start_server(serve, "127.0.0.1", ssl=tls) as https,
    ):
        servers = {"http": http, "https": https}
        yield (
            {name: f"{name}://127.0.0.1:{s.sockets[0].getsockname()[1]}/" for name, s in servers.items()},
            requests,
        )


async def get(url, *, allow_loopback=True, timeout=30, **options):
    async with Outbound(allow_loopback=allow_loopback, **options) as outbound:
        return await outbound.request("GET", url, timeout=timeout, max_body=100)


@pytest.mark.integration
async def test_a_plain_private_authority_is_accepted_where_python_is_strict(peer, files, monkeypatch):
    def as_in_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    url = peer[0]["https"]
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    assert "certificate verify failed" in (await get(url)).reason

    monkeypatch.setenv("SSL_CERT_FILE", str(files.ca))
    async with Outbound(allow_loopback=True, resolver=StubResolver("127.0.0.1")) as outbound:
        strict = await outbound.request("GET", url, timeout=30, max_body=9, tls=as_in_python_3_13())
        misnamed = await outbound.request(
            "GET", url.replace("127.0.0.1", "other.test"), timeout=30, max_body=9
        )
    assert "key usage" in strict.reason
    assert "Hostname mismatch" in misnamed.reason
    assert (await get(url)).body == b"hello"


@pytest.mark.integration
@pytest.mark.parametrize(("scheme", "line"), [("http", "GET {url}"), ("https", "CONNECT {origin}")])
async def test_a_call_goes_through_the_proxy_which_keeps_its_password(
    proxy, peer, files, monkeypatch, scheme, line
):
    urls, requests = peer
    monkeypatch.setenv("SSL_CERT_FILE", str(files.ca))
    assert (await get(urls[scheme], proxy=ForwardProxy(proxy.url))).body == b"hello"
    line = line.format(url=urls[scheme], origin=urls[scheme].split("/")[2])
    await until(lambda: line in proxy.log.read_text())
    assert b"authorization" not in requests[0].lower()


@pytest.mark.integration
async def test_without_a_tunnel_nothing_has_left(proxy, peer):
    urls, requests = peer
    refused = await get(urls["https"], proxy=ForwardProxy(proxy.url.replace("gate-word", "wrong-word")))
    away = ForwardProxy(f"http://plant:gate-word@127.0.0.1:{free_port()}")
    unreachable = await get(urls["https"], proxy=away)
    assert refused.reason.startswith("the proxy opened no tunnel")
    assert unreachable.reason.startswith("could not connect to the proxy")
    assert "-word" not in refused.reason + unreachable.reason
    assert (refused.may_have_arrived, unreachable.may_have_arrived, requests) == (False, False, [])


@pytest.mark.integration
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
async def test_the_guard_judges_the_target_and_not_the_proxy(proxy, peer, scheme, host):
    urls, requests = peer
    url = urls[scheme].replace("127.0.0.1", host)
    outcome = await get(url, allow_loopback=False, proxy=ForwardProxy(proxy.url))
    assert "is a loopback address" in outcome.reason
    assert (outcome.may_have_arrived, requests) == (False, [])


@pytest.mark.integration
@pytest.mark.parametrize("resolver", [NoSuchName, SilentResolver])
async def test_a_name_that_only_the_proxy_can_resolve_needs_https(proxy, resolver):
    options = {"allow_loopback": False, "proxy": ForwardProxy(proxy.url), "resolver": resolver(None)}
    assert "Use https" in (await get("http://erp.test/", timeout=0.2, **options)).reason
    assert (await get("https://erp.test/", **options)).reason == "the proxy opened no tunnel (HTTP 403)"


@pytest.mark.integration
async def test_a_bypassed_host_is_called_directly(peer):
    away = ForwardProxy(f"http://127.0.0.1:{free_port()}", "127.0.0.0/8")
    assert (await get(peer[0]["http"], proxy=away)).body == b"hello"


def test_the_bypass_list_takes_domains_addresses_and_networks():
    proxy = ForwardProxy("http://proxy.test", "Plant.test, *.mes.test,10.0.0.0/8 ,fd12::1")
    direct = ["plant.test", "erp.plant.test.", "a.mes.test", "10.1.2.3", "fd12::1"]
    proxied = ["myplant.test", "plant.test.example", "192.168.0.1"]
    assert [host for host in direct + proxied if proxy.is_used_for(host)] == proxied
