"""The HTTP server. This file holds every use of uvicorn's undocumented interface."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from floorline_runtime.http.errors import problem_response
from floorline_runtime.problems import HeadersTooLarge

MAX_HEAD_BYTES = 64 * 1024
_LINGER_SEC = 2


class HttpServer(uvicorn.Server):
    """A uvicorn server that its owner stops. Uvicorn has no setting for that."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Installs no signal handlers, because a signal must stop the service's workers too."""
        yield

    def stop(self) -> None:
        """Begins a graceful shutdown. `serve()` returns when it is complete."""
        self.should_exit = True


class _HeadJoiningTransport:
    """Sends a response's head in one system call with its body. Uvicorn makes one for each.

    A head that no body follows at once is sent in the event loop's next iteration.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head:
            head, self._head = self._head, b""
            self._transport.writelines((head, data))
        elif data.startswith(b"HTTP/1.1 "):
            self._head = data
            asyncio.get_running_loop().call_soon(self._flush)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")


class BoundedHttpProtocol(HttpToolsProtocol):
    """Limits a request's line and headers, and likewise its trailers. httptools would buffer any amount."""

    _head_bytes = 0  # received since the parser last completed a head, a piece of a body or a request
    _is_refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _HeadJoiningTransport(transport))

    def data_received(self, data: bytes) -> None:
        while data and not self._is_refused and not self.transport.is_closing():
            room = MAX_HEAD_BYTES - self._head_bytes
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self._head_bytes >= MAX_HEAD_BYTES and not self.transport.is_closing():
                self._refuse()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def _refuse(self) -> None:
        self._is_refused = True
        if self.cycle and not self.cycle.response_complete:
            self.transport.close()  # an answer would be mixed with the one that is under way
            return
        response = problem_response(
            HeadersTooLarge(f"The address and headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")
        )
        headers = [b"%b: %b\r\n" % pair for pair in (*response.raw_headers, (b"connection", b"close"))]
        self.transport.write(b"".join([STATUS_LINE[response.status_code], *headers, b"\r\n", response.body]))
        # Closing while the client is still sending would reset the connection, and lose the answer.
        self.loop.call_later(_LINGER_SEC, self.transport.close)
