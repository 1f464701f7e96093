import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp.abc import AbstractResolver

from floorline_cli.stack.process import free_port
from floorline_runtime.outbound import client
from floorline_runtime.outbound.client import NoReply, Outbound
from floorline_runtime.outbound.guard import AddressRefused, check_address, check_url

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
    address = ""

    async def resolve(self, host, port=0, family=socket.AF_INET):
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        return [
            {"hostname": host, "host": self.address, "port": port, "family": family, "proto": 0, "flags": 0}
        ]

    async def close(self):
        pass


class NoSockets:
    @staticmethod
    def socket(*_):
        raise OSError(0, "passed the guard")


async def test_a_name_is_judged_by_what_it_resolves_to_when_connecting(monkeypatch):
    monkeypatch.setattr(client, "socket", NoSockets)
    monkeypatch.setattr(
        asyncio.get_running_loop(), "sock_connect", None
    )  # even without the guard, none dials
    resolver = StubResolver()
    async with Outbound(allow_loopback=False, resolver=resolver) as outbound:
        for resolver.address, reason in [
            ("10.1.2.3", "passed the guard"),
            ("169.254.169.254", "FLOORLINE_ALLOW_LOOPBACK"),
            ("::ffff:169.254.169.254", "FLOORLINE_ALLOW_LOOPBACK"),
            ("127.0.0.1", "FLOORLINE_ALLOW_LOOPBACK=true"),
        ]:
            outbound._session.connector.clear_dns_cache()
            outcome = await outbound.request("POST", "http://erp.test/", timeout=30, max_body=10)
            assert reason in outcome.reason
            assert not outcome.may_have_arrived


@asynccontextmanager
async def answering(*answers):
    """Sends each request its answer, as raw bytes. None hangs up instead."""
    requests, left = [], list(answers)

    async def serve(reader, writer):
        while left:
            requests.append(await reader.readuntil(b"\r\n\r\n"))
            if (answer := left.pop(0)) is None:
                break
            writer.write(answer)
        else:
            await reader.read()
        writer.close()

    async with (
        await asyncio.start_server(serve, "127.0.0.1") as server,
        Outbound(allow_loopback=True) as outbound,
    ):
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        yield (lambda timeout=30: outbound.request("POST", url, timeout=timeout, max_body=5)), requests


async def test_a_post_is_not_repeated_when_a_kept_connection_drops():
    ok = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
    async with answering(ok, None, ok) as (post, requests):
        reply = await post()
        assert (reply.status, reply.body, reply.whole) == (200, b"hello", True)
        assert (await post()).may_have_arrived
        assert len(requests) == 2


@pytest.mark.parametrize(("sent", "kept", "timeout"), [(b"hello, world", b"hello", 30), (b"he", b"he", 1)])
async def test_a_long_or_stalled_body_is_cut_and_its_status_stands(sent, kept, timeout):
    async with answering(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n" + sent) as (post, _):
        reply = await post(timeout)
    assert (reply.status, reply.body, reply.whole) == (200, kept, False)


async def test_silence_may_have_arrived_and_a_refused_connection_has_not():
    async with answering(b"") as (post, _):
        assert await post(timeout=1) == NoReply("no answer within 1 s", may_have_arrived=True)
    async with Outbound(allow_loopback=True) as outbound:
        refused = await outbound.request("POST", f"http://127.0.0.1:{free_port()}/", timeout=30, max_body=5)
    assert not refused.may_have_arrived
