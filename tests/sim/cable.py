"""A network cable that a test can pull: a TCP proxy between a machine and its broker."""

import asyncio
import contextlib

from tests.sim.bench import HOST


class Cable:
    """An async context manager. Connect to `port` in place of the broker's."""

    def __init__(self, broker):
        self._broker = broker
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, HOST, 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self.pull()
        await self._server.wait_closed()

    def pull(self):
        """Refuses new connections, and cuts the open ones with no MQTT disconnect, which fires a will."""
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _connect(self, machine_reader, machine_writer):
        broker_reader, broker_writer = await asyncio.open_connection(HOST, self._broker.port)
        self._writers += [machine_writer, broker_writer]
        await asyncio.gather(_copy(machine_reader, broker_writer), _copy(broker_reader, machine_writer))


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
