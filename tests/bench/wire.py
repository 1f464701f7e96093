"""The load and its receiver. They share the cores with what they measure, so they are bare protocols."""

import asyncio
import itertools
import re
import statistics
import time
from contextlib import asynccontextmanager

import httptools
from yarl import URL

from tests.support.waiting import until

CLIENTS = 32
LIGHT_LOAD_PER_SEC = 50

_SERIAL = re.compile(rb"SN(\d+)")
_serials = itertools.count()


def serials(count):
    """Numbers for pieces of work, never used before. A body carries its own as in `SN17`."""
    return list(itertools.islice(_serials, count))


class _Http(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.parser, self.body = transport, self.parser_class(self), b""

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        self.body += body


class Connection(_Http):
    parser_class = httptools.HttpResponseParser

    def __init__(self, headers):
        self._headers, self._answer = headers, None

    async def call(self, method, path, body=b""):
        """The answer's body. Any status but a 2xx ends the benchmark."""
        self.body, self._answer = b"", asyncio.get_running_loop().create_future()
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        self.transport.write(head.encode() + body)
        status = await self._answer
        assert 200 <= status < 300, f"{method} {path} gave {status}: {self.body}"
        return self.body

    def on_message_complete(self):
        self._answer.set_result(self.parser.get_status_code())

    def connection_lost(self, error):
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectionError(f"The server hung up: {error}"))


class Target:
    """A server to put load on. `work(connection, job)` does one job on it."""

    def __init__(self, url, token="none"):
        self._url = URL(url)
        self._headers = (
            f"Host: {self._url.authority}\r\nAuthorization: Bearer {token}\r\n"
            "Content-Type: application/json\r\n"
        )

    @asynccontextmanager
    async def connection(self):
        transport, connection = await asyncio.get_running_loop().create_connection(
            lambda: Connection(self._headers), self._url.host, self._url.port
        )
        try:
            yield connection
        finally:
            transport.close()

    async def flat_out(self, work, jobs, clients=CLIENTS):
        """Each client takes the next job as soon as it has done its last."""
        jobs = iter(jobs)

        async def client():
            async with self.connection() as connection:
                for job in jobs:
                    await work(connection, job)

        await asyncio.gather(*(client() for _ in range(clients)))

    async def lightly(self, work, jobs):
        """Starts the jobs by the clock, however long each takes. Gives the time at which each began."""
        began = {}

        async def timed(job):
            async with self.connection() as connection:
                began[job] = time.monotonic()
                await work(connection, job)

        await paced(timed, jobs, LIGHT_LOAD_PER_SEC)
        return began


async def paced(work, jobs, per_sec):
    start = time.monotonic()
    async with asyncio.TaskGroup() as tasks:
        for number, job in enumerate(jobs):
            await asyncio.sleep(start + number / per_sec - time.monotonic())
            tasks.create_task(work(job))


class _Receiving(_Http):
    parser_class = httptools.HttpRequestParser

    def __init__(self, receiver):
        self._receiver, self._path = receiver, b""

    def on_url(self, url):
        self._path += url

    def on_message_complete(self):
        self._receiver.take(self._path.decode(), self.body, self.transport)
        self._path = self.body = b""


class Receiver:
    """Notes when each serial arrives. `fits(serial, path, body)` says whether it came as it should."""

    def __init__(self, fits, answer=b"{}"):
        self.fits = fits
        self._answer = (
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
        ) % (len(answer), answer)
        self._arrived, self._wrong = {}, []

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Receiving(self), "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def take(self, path, body, transport):
        if path == "/hang":
            return
        transport.write(self._answer)
        if not body:  # outbox-sender signs in to Plex by reading a data source's description
            return
        serial = int(_SERIAL.search(body)[1])
        if serial in self._arrived or not self.fits(serial, path, body):
            self._wrong.append((path, body))
        self._arrived[serial] = time.monotonic()

    async def arrivals(self, wanted):
        """The time at which each arrived, once all have: each once, where it should, and no others."""
        await until(lambda: len(self._arrived) >= len(wanted), timeout=600)
        arrived, self._arrived = self._arrived, {}
        assert not self._wrong, f"{len(self._wrong)} came twice or wrongly, such as {self._wrong[0]}"
        assert arrived.keys() == set(wanted), f"{len(set(wanted) - arrived.keys())} never arrived"
        return arrived

    async def rate(self, wanted, sending):
        """Arrivals a second, from the start of `sending` to the last arrival."""
        began = time.monotonic()
        await sending
        return len(wanted) / (max((await self.arrivals(wanted)).values()) - began)

    async def median_ms(self, target, work, count):
        began = await target.lightly(work, serials(count))
        arrived = await self.arrivals(began)
        return statistics.median(arrived[serial] - began[serial] for serial in began) * 1000
