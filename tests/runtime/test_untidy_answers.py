"""Answers as small devices write them, sent as raw bytes."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from floorline_runtime.outbound.client import NoReply, Outbound
from floorline_runtime.outbound.raw_response import NotHttp, RawResponse
from tests.support.waiting import until

FOR_EVER = 3600
TIDY = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK"
UNTIDY = {
    "a 204 with a body": b"HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\nOK",
    "a length in characters": "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nGrüße".encode(),
    "a length of zero": b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\nOK",
    "too great a length": b"HTTP/1.1 200 OK\r\nContent-Length: 20\r\n\r\nOK",
    "two lengths": b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nOK",
    "a length in words": b"HTTP/1.1 200 OK\r\nContent-Length: two\r\n\r\nOK",
    "no length": b"HTTP/1.1 200 OK\r\n\r\nOK",
    "a length and chunks": b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\nOK",
    "no last chunk": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nOK\r\n",
    "no blank line": b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nall done\r\n",
    "only a status": b"HTTP/1.0 200",
    "line feeds": b"HTTP/1.1 201 Created\nServer: plc\n\nOK",
    "carriage returns": b"HTTP/1.1 200 OK\rServer: plc\r\r",
    "spaces in a name": b"HTTP/1.1 200 OK\r\nContent Type : text/plain\r\n\r\n",
    "NUL in a value": b"HTTP/1.1 200 OK\r\nServer: plc\0\r\nContent-Length: 0\r\n\r\n\0\0",
    "a huge header": b"HTTP/1.1 200 OK\r\nSet-Cookie: " + b"x" * 100_000 + b"\r\n\r\n",
    "padding first": b"\xef\xbb\xbf\r\n" + TIDY,
    "lower case": b"http/1.1  202 accepted\r\n\r\n",
    "an interim answer": b"HTTP/1.1 100 Continue\r\n" + TIDY,
    "two answers": TIDY + TIDY,
}


@asynccontextmanager
async def device(*answers, hangs_up=False):
    """Sends each request the next answer. `writer` is the latest connection, for bytes that come late."""
    peer, left = SimpleNamespace(requests=0, closed=0), list(answers)

    async def serve(reader, writer):
        peer.writer = writer
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                peer.requests += 1
                writer.write(left.pop(0))
                if hangs_up:
                    break
        peer.closed += 1

    async with (
        await asyncio.start_server(serve, "127.0.0.1") as server,
        Outbound(allow_loopback=True) as client,
    ):
        url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        options = {"timeout": FOR_EVER, "max_body": 100}
        peer.request = lambda: client.request("POST", url, **options)
        peer.post = lambda max_silence=0.02: client.post_direct(
            url, headers={}, body=b"", tls=None, max_silence=max_silence, **options
        )
        yield peer


@pytest.mark.parametrize("answer", UNTIDY.values(), ids=UNTIDY)
async def test_the_status_stands_and_does_not_spoil_the_next_call(answer):
    async with device(answer, b"HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n") as peer:
        assert (await peer.post()).status in (200, 201, 202, 204)
        assert (await peer.post()).status == 500
    async with device(answer, hangs_up=True) as peer:
        assert (await peer.request()).status in (200, 201, 202, 204)


async def test_an_untidy_refusal_keeps_its_headers_and_body_and_is_not_whole():
    async with device("HTTP/1.1 429 No\r\nRetry-After: 7\r\nContent-Length: 4\r\n\r\nSpät".encode()) as peer:
        reply = await peer.request()
    assert (reply.status, reply.headers["retry-after"], reply.body.decode()) == (429, "7", "Spät")
    assert not reply.whole


@pytest.mark.parametrize("late", [b"OK", b"\r\n", TIDY])
async def test_bytes_after_an_answer_close_its_connection(late):
    async with device(TIDY, b"HTTP/1.1 500 No\r\n\r\n") as peer:
        await peer.post()
        peer.writer.write(late)
        await until(lambda: peer.closed)
        assert (await peer.post()).status == 500


async def test_a_body_that_comes_after_the_next_request_is_passed_over():
    async with device(b"HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n", b"OK") as peer:
        await peer.post()
        second = asyncio.create_task(peer.post())
        await until(lambda: peer.requests == 2)
        peer.writer.write(TIDY)
        assert (await second).status == 200


async def test_a_malformed_chunk_ends_the_body_at_once():
    async with device(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n") as peer:
        call = asyncio.create_task(peer.request())
        await until(lambda: peer.requests)
        peer.writer.write(b"not a size\r\n")
        reply = await call
    assert (reply.status, reply.whole) == (200, False)


@pytest.mark.parametrize(
    "answer",
    [b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 20", b"HTTP/1.1 2000\r\n", b"<p>HTTP/1.1 200 OK</p>"],
)
async def test_without_a_final_status_line_there_is_no_reply(answer):
    async with device(answer, hangs_up=True) as peer:
        assert isinstance(await peer.post(), NoReply)


@given(st.sets(st.integers(0, 70)))
def test_the_status_is_found_wherever_the_packets_end(cuts):
    answer, raw = b"\r\nHTTP/1.1 100 Continue\r\n\r\n" + TIDY, RawResponse(None)
    ends = sorted(cuts)
    passed = [raw.feed(answer[start:end]) for start, end in zip([0, *ends], [*ends, None], strict=True)]
    assert (raw.status, b"".join(passed)) == (200, TIDY)


def test_the_search_for_a_status_line_is_bounded():
    with pytest.raises(NotHttp):
        RawResponse(None, connection_reused=True).feed(bytes(100_000))
