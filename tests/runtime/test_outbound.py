import asyncio
import gzip
import socket
import ssl
from contextlib import asynccontextmanager, closing, suppress
from types import SimpleNamespace

import pytest
from aiohttp.abc import AbstractResolver
from yarl import URL

from floorline_cli.stack.process import free_port
from floorline_runtime.outbound import transport
from floorline_runtime.outbound.client import NoReply, Outbound
from floorline_runtime.outbound.guard import AddressRefused, check_address, check_url
from tests.support.waiting import until

NEVER = [
    "169.254.169.254",
    "::ffff:169.254.169.254",
    "64:ff9b::a9fe:a9fe",
    "2002:a9fe:a9fe::",
    "fe80::1",
    "fd00:ec2::254",
    "100.100.100.200",
    "0.0.0.0",
    "::",
]


@pytest.mark.parametrize("address", ["10.1.2.3", "192.168.0.9", "172.16.0.1", "fd12::1", "::ffff:10.1.2.3"])
def test_private_addresses_pass(address):
    assert check_address(address, allow_loopback=False) is None


@pytest.mark.parametrize("address", NEVER)
def test_link_local_and_metadata_addresses_never_pass(address):
    with pytest.raises(AddressRefused, match="never"):
        check_address(address, allow_loopback=True)


@pytest.mark.parametrize("address", ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"])
def test_loopback_passes_only_by_its_setting(address):
    check_address(address, allow_loopback=True)
    with pytest.raises(AddressRefused, match="FLOORLINE_ALLOW_LOOPBACK=true"):
        check_address(address, allow_loopback=False)


@pytest.mark.parametrize(
    "url",
    [
        "ftp://host/",
        "host/path",
        "http://",
        "http://a b/",
        "http://u:p@host/",
        "http://h:99999",
        "http://[::1]/",
    ],
)
def test_a_url_that_could_never_be_called_is_refused_on_save(url):
    with pytest.raises(ValueError, match=r"\w"):
        check_url(url, allow_loopback=False)


class StubResolver(AbstractResolver):
    def __init__(self, address):
        self.address = address

    async def resolve(self, host, port=0, family=socket.AF_INET):
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        return [
            {"hostname": host, "host": self.address, "port": port, "family": family, "proto": 0, "flags": 0}
        ]

    async def close(self):
        pass


class NoSockets:
    AF_UNSPEC = socket.AF_UNSPEC

    @staticmethod
    def socket(*_):
        raise OSError(0, "passed the guard")


class SilentResolver(StubResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        await asyncio.Event().wait()


@pytest.fixture
async def no_sockets(monkeypatch):
    """No socket can be made or connected, so a test dials nothing even if the guard is broken."""
    monkeypatch.setattr(transport, "socket", NoSockets)
    monkeypatch.setattr(asyncio.get_running_loop(), "sock_connect", None)


@pytest.fixture(params=["through httpx", "direct"])
def post(request):
    """Makes a POST in each of the two ways, which must behave alike."""

    def post(outbound, url, **options):
        options = {"timeout": 30, "max_body": 5, "headers": {}, "body": b"", "tls": None} | options
        if request.param == "direct":
            return outbound.post_direct(URL(url), **options)
        return outbound.request("POST", url, **options)

    return post


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("10.1.2.3", "passed the guard"),
        ("169.254.169.254", "FLOORLINE_ALLOW_LOOPBACK"),
        ("::ffff:169.254.169.254", "FLOORLINE_ALLOW_LOOPBACK"),
        ("127.0.0.1", "FLOORLINE_ALLOW_LOOPBACK=true"),
    ],
)
async def test_a_name_is_judged_by_what_it_resolves_to_when_connecting(no_sockets, post, address, reason):
    async with Outbound(allow_loopback=False, resolver=StubResolver(address)) as outbound:
        outcome = await post(outbound, "http://erp.test/")
    assert reason in outcome.reason
    assert not outcome.may_have_arrived


async def test_a_call_that_times_out_while_connecting_has_not_arrived(no_sockets, post):
    async with Outbound(allow_loopback=False, resolver=SilentResolver(None)) as outbound:
        outcome = await post(outbound, "http://erp.test/", timeout=3)
    assert outcome == NoReply("could not connect in time", may_have_arrived=False)


@pytest.mark.parametrize("url", ["http://erp.test:99999/", "http://[erp/", "http:///path"])
async def test_a_call_to_an_invalid_address_has_not_arrived(no_sockets, url):
    async with Outbound(allow_loopback=False, resolver=StubResolver("127.0.0.1")) as outbound:
        outcome = await outbound.request("POST", url, timeout=30, max_body=5)
    assert outcome == NoReply("the address is not valid", may_have_arrived=False)


OK = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"


def response(status, *headers, body=b""):
    return b"\r\n".join([b"HTTP/1.1 %d X" % status, *headers, b"Content-Length: %d" % len(body), b"", body])


@asynccontextmanager
async def answering(*answers):
    """A server that sends each request its answer as raw bytes, and a client. None hangs up instead."""
    peer, left = SimpleNamespace(requests=[], connections=0), list(answers)

    async def serve(reader, writer):
        peer.connections += 1
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while left:
                peer.requests.append(await reader.readuntil(b"\r\n\r\n"))
                if (answer := left.pop(0)) is None:
                    return
                writer.write(answer)
            await reader.read()

    async with (
        await asyncio.start_server(serve, "127.0.0.1", backlog=200) as server,
        Outbound(allow_loopback=True, resolver=StubResolver("127.0.0.1")) as outbound,
    ):
        # By name, because cookie jars ignore a bare IP address.
        peer.url = f"http://erp.test:{server.sockets[0].getsockname()[1]}/"
        yield outbound, peer


async def test_a_post_is_not_repeated_when_a_kept_connection_drops(post):
    async with answering(OK, None, OK) as (outbound, peer):
        reply = await post(outbound, peer.url)
        assert (reply.status, reply.body, reply.whole) == (200, b"hello", True)
        assert (await post(outbound, peer.url)).may_have_arrived
        assert len(peer.requests) == 2


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
async def test_an_idempotent_method_is_not_repeated_either(method):
    async with answering(None, OK) as (outbound, peer):
        outcome = await outbound.request(method, peer.url, timeout=30, max_body=5)
    assert outcome == NoReply("the connection was lost", may_have_arrived=True)
    assert len(peer.requests) == 1


@pytest.mark.parametrize(("sent", "kept", "timeout"), [(b"hello, world", b"hello", 30), (b"he", b"he", 1)])
async def test_a_long_or_stalled_body_is_cut_and_its_status_stands(post, sent, kept, timeout):
    async with answering(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n" + sent) as (outbound, peer):
        reply = await post(outbound, peer.url, timeout=timeout)
    assert (reply.status, reply.body, reply.whole) == (200, kept, False)


async def test_silence_may_have_arrived_and_a_refused_connection_has_not(post):
    async with answering(b"") as (outbound, peer):
        silence = await post(outbound, peer.url, timeout=1)
        assert silence == NoReply("no answer within 1 s", may_have_arrived=True)
        refused = await post(outbound, f"http://127.0.0.1:{free_port()}/")
    assert not refused.may_have_arrived


async def test_an_answer_that_is_not_http_may_have_arrived(post):
    async with answering(b"220 mail ready\r\n\r\n") as (outbound, peer):
        assert await post(outbound, peer.url) == NoReply("the answer was not HTTP", may_have_arrived=True)


@pytest.mark.parametrize("location", ["/elsewhere", "http://erp.test:port/", "http://[erp/"])
async def test_a_redirect_is_returned_and_not_followed_even_if_it_is_malformed(post, location):
    async with answering(response(307, b"Location: " + location.encode()), OK) as (outbound, peer):
        reply = await post(outbound, peer.url)
    assert (reply.status, reply.headers["location"], len(peer.requests)) == (307, location, 1)


async def test_cookies_are_not_sent_back(post):
    async with answering(response(200, b"Set-Cookie: session=1"), OK) as (outbound, peer):
        await post(outbound, peer.url)
        await post(outbound, peer.url)
    assert peer.requests[1] == peer.requests[0]


async def test_compression_is_neither_asked_for_nor_undone(post):
    packed = gzip.compress(b"hello")
    async with answering(response(200, b"Content-Encoding: gzip", body=packed)) as (outbound, peer):
        assert (await post(outbound, peer.url, max_body=100)).body == packed
    assert b"\r\nAccept-Encoding: identity\r\n" in peer.requests[0]


async def test_proxy_variables_are_ignored(post, monkeypatch):
    async with answering(OK) as (_, proxy):
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, str(URL(proxy.url).with_host("127.0.0.1")))
        monkeypatch.setenv("no_proxy", "")
        async with answering(OK) as (outbound, peer):
            await post(outbound, peer.url)
    assert (len(peer.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize("target", ["/a%2Fb/%7e/../c?x=%2f+%zz&y={|}", '//a/./"b"'])
async def test_an_encoded_url_is_sent_as_it_is(post, target):
    async with answering(OK) as (outbound, peer):
        await post(outbound, URL(peer.url.removesuffix("/") + target, encoded=True))
    assert peer.requests[0].startswith(f"POST {target} HTTP/1.1\r\n".encode())


async def test_headers_that_are_not_ascii_pass_both_ways(post):
    answer = response(200, b"X-Latin: \xe5", "X-Utf8: Å".encode(), b"X-Twice: 1", b"X-Twice: 2")
    async with answering(answer) as (outbound, peer):
        headers = (await post(outbound, peer.url, headers={"X-Line": "Łódź"})).headers
    assert "\r\nX-Line: Łódź\r\n".encode() in peer.requests[0]
    assert (headers["x-latin"], headers["x-utf8"], headers["x-twice"]) == ("\udce5", "Å", "1")


async def test_a_connection_is_shared_only_by_calls_with_the_same_tls_context(post):
    first, second = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    async with answering(OK, OK, OK) as (outbound, peer):
        for tls, connections in [(first, 1), (first, 1), (second, 2)]:
            assert (await post(outbound, peer.url, tls=tls)).whole
            assert peer.connections == connections


async def test_hung_calls_do_not_hold_up_another(post):
    hung = 110  # httpx and aiohttp both allow 100 connections by default
    async with answering(*[b""] * hung, OK) as (outbound, peer):
        calls = [asyncio.create_task(post(outbound, peer.url, timeout=200)) for _ in range(hung)]
        await until(lambda: len(peer.requests) == hung)
        assert (await post(outbound, peer.url)).status == 200
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)
