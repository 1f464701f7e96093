"""aiohttp's connection pool, extended so that each response passes through a `RawResponse`.

aiohttp discards a response's status if anything else in the same packet is malformed. It has no public hook
for the bytes that it reads, so this module subclasses its protocol.
"""

import asyncio
from contextvars import ContextVar
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError

from floorline_runtime.outbound.raw_response import NotHttp, RawResponse

#: Set by the task that makes a request. It gets the bytes of that request's response.
expected_response: ContextVar[RawResponse] = ContextVar("expected_response")


class RecordingConnector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._factory = partial(_RecordingProtocol, loop=asyncio.get_running_loop())  # type: ignore[assignment]

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        """Recording starts after any tunnel is open, so a proxy's 200 is never taken for the receiver's."""
        connection = await super().connect(*arguments, **options)
        assert isinstance(connection.protocol, _RecordingProtocol)
        connection.protocol.record_into(expected_response.get())
        return connection


class _RecordingProtocol(ResponseHandler):
    _raw: RawResponse | None = None

    def record_into(self, raw: RawResponse) -> None:
        raw.connection_reused = self._raw is not None
        self._raw, self._payload = raw, None

    def data_received(self, data: bytes) -> None:
        raw = self._raw
        if raw is None or not data:
            super().data_received(data)
        elif self._is_complete():
            self.close()  # bytes after a complete response would be read as the answer to the next request
        else:
            self._parse(raw, data)

    def _parse(self, raw: RawResponse, data: bytes) -> None:
        try:
            data = raw.feed(data)
        except NotHttp:
            self.close()
            self.set_exception(HttpProcessingError())
            return
        if not data:
            return
        super().data_received(data)
        # Most responses are complete in one packet, and so cost no timer.
        if raw.max_silence and self.is_connected() and not self._is_complete():
            self.read_timeout = raw.max_silence
            self.start_timeout()

    def _is_complete(self) -> bool:
        return self._payload is not None and self._payload.is_eof()

    def set_exception(self, exc: BaseException, *cause: Any) -> None:
        """Also ends an unfinished body, whose reader aiohttp leaves waiting after a malformed chunk."""
        super().set_exception(exc, *cause)
        body = self._payload
        if body is not None and not body.is_eof() and isinstance(exc, HttpProcessingError):
            body.set_exception(aiohttp.ClientPayloadError())
