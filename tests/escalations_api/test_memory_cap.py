"""Large rows, bodies and headers, against a service whose memory the kernel caps."""

import asyncio
import re
import resource
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import pytest
from yarl import URL

from floorline_contracts.exact_json import dumps, loads

MIB = 1024 * 1024
HEADROOM = 250 * MIB
LARGE = {"role": "operator", "type": "large", "metadata": {"log": "x" * 500_000}}


def memory(replica, kind):
    return (
        int(re.search(rf"{kind}:\s+(\d+)", Path(f"/proc/{replica.child.pid}/status").read_text())[1]) * 1024
    )


@pytest.fixture(scope="module")
async def capped(module_site):
    [replica] = await module_site.start("escalations-api")
    cap = memory(replica, "VmData") + HEADROOM
    resource.prlimit(replica.child.pid, resource.RLIMIT_DATA, (cap, cap))
    return replica


@pytest.fixture
async def admin(module_site, capped):
    admin = await module_site.company()
    yield admin
    assert (await admin.rows.get("/api/me"))["name"] == "admin"
    assert capped.errors == []


@asynccontextmanager
async def connection(replica):
    """One with small buffers, so that the server soon notices when it is not read."""
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
    sock.connect(("127.0.0.1", URL(replica.url).port))
    reader, writer = await asyncio.open_connection(sock=sock)
    try:
        yield reader, writer
    finally:
        writer.close()


async def read_past(reader, marker):
    seen = b""
    async with asyncio.timeout(120):
        while marker not in seen:
            chunk = await reader.read(MIB)
            assert chunk, "the stream ended"
            seen = seen[-len(marker) :] + chunk


async def test_fifty_stalled_tablets_wake_to_twenty_megabytes_of_rows(admin, capped):
    async def wake(reader):
        await read_past(reader, b"event: sync")
        answer = await admin.rows.send("GET", "/api/escalations", params={"limit": 200})
        return answer.status_code, len(answer.content) < 3 * MIB

    async with AsyncExitStack() as tablets:
        streams = [await tablets.enter_async_context(connection(capped)) for _ in range(50)]
        for reader, writer in streams:
            writer.write(f"GET /api/stream HTTP/1.1\r\nAuthorization: Bearer {admin.token}\r\n\r\n".encode())
            await read_past(reader, b"event: sync")
        ids = [(await admin.rows.post("/api/escalations", LARGE | {"key": f"k{n}"}))["id"] for n in range(40)]
        assert set(await asyncio.gather(*(wake(reader) for reader, _ in streams))) == {(200, True)}

    assert [row["id"] for row in await admin.rows.items("/api/escalations")] == ids[::-1]
    again = [{"role": "operator", "type": "large", "key": f"k{n}"} for n in range(40)]
    for path, body in (("/claim", {"ids": ids}), ("", {"rows": again})):
        refusal = await admin.rows.post(f"/api/bulk/escalations{path}", body, expect=413)
        assert "Send fewer" in refusal["detail"]
    claimed = await admin.rows.post("/api/bulk/escalations/claim", {"ids": ids[:2]})
    assert [result["status"] for result in claimed["results"]] == [200, 200]


async def test_thirty_slow_readers_of_a_row_with_fifteen_megabytes_of_items(admin, capped):
    row = await admin.rows.post("/api/escalations", {"role": "operator", "type": "large"})
    path, keys = f"/api/escalations/{row['id']}", ["small", *map(str, range(30))]
    await admin.rows.post(f"{path}/items", {"key": "small"})
    for key in keys[1:]:
        item = {"key": key, "payload": LARGE["metadata"]}
        last = await admin.rows.send("POST", f"{path}/items", content=dumps(item))
    assert [item["key"] for item in loads(last.content)["items"]] == keys

    async with AsyncExitStack() as tablets:
        streams = [await tablets.enter_async_context(connection(capped)) for _ in range(30)]
        for reader, writer in streams:
            writer.write(f"GET {path} HTTP/1.1\r\nAuthorization: Bearer {admin.token}\r\n\r\n".encode())
            await read_past(reader, b"HTTP/1.1 200")
        await read_past(streams[0][0], b'"key":"29"')


async def test_one_large_resolution_for_many_rows_is_refused(admin):
    body = {"ids": [f"row_{n}" for n in range(1000)], "resolution": LARGE["metadata"]}
    assert (await admin.rows.post("/api/bulk/escalations/resolve", body, expect=413))["code"] == "too-large"


def unknown_fields(count):
    return {"role": "operator", "type": "question"} | {f"{n:x}": 0 for n in range(count)}


@pytest.mark.parametrize(
    ("path", "make_body", "field"),
    [
        ("/api/escalations", lambda: unknown_fields(700_000), "0"),
        ("/api/bulk/escalations", lambda: {"rows": [unknown_fields(700)] * 1000}, "rows[0].0"),
        ("/api/users", lambda: {"name": "ana", "roles": [0] * 1_000_000}, "roles[0]"),
        ("/api/escalations", lambda: unknown_fields(0) | {"x" * 5_000_000: 0}, "x" * 2000),
    ],
    ids=["unknown fields", "in every member", "bad members", "a long name"],
)
async def test_a_body_full_of_mistakes_gets_a_short_answer(admin, path, make_body, field):
    answer = await admin.rows.send("POST", path, content=dumps(make_body()))
    assert (answer.status_code, loads(answer.content)["errors"][0]["field"]) == (422, field)
    assert len(answer.content) < 10_000


async def test_headers_have_a_limit_for_each_request(admin, capped):
    def head(size):
        return b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * size

    async with connection(capped) as (reader, writer):
        for _ in range(3):
            writer.write(head(60_000) + b"\r\n\r\n")
            await read_past(reader, b"HTTP/1.1 200")
    for endless in (head(MIB), b"GET /" + b"x" * MIB, b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 100_000):
        async with connection(capped) as (reader, writer):
            writer.write(endless)
            await read_past(reader, b'"status":431,"code":"headers-too-large"')
