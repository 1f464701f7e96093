"""A lenient reader of an HTTP response's first bytes, for the answers that a strict parser refuses.

Small devices miscount `Content-Length`, send a body with a 204, or never end their headers. Their status line
still says what became of the request.
"""

import re
from dataclasses import dataclass

_MAX_KEPT_BYTES = 64 * 1024
_PADDING = b" \t\r\n\0\xef\xbb\xbf"  # white space, NUL and the bytes of a byte order mark
# Interim responses (1xx) are passed over, except for 101, after which no other follows.
_FINAL_STATUS = re.compile(rb"HTTP/\d(?:\.\d)?[ \t]+(101|[02-9]\d\d)(?!\d)", re.IGNORECASE)
_END_OF_HEADERS = re.compile(rb"\r?\n\r?\n")
_HEADER = re.compile(rb"\n([\w-]+)[ \t]*:([^\r\n\0]*)(?=\r?\n)")


class NotHttp(Exception):
    """The bytes that came cannot be the start of an HTTP response."""


@dataclass(slots=True)
class RawResponse:
    """What has arrived in answer to one request."""

    max_silence: float | None  # seconds to wait for more, once the status line has come
    connection_reused: bool = False
    status: int | None = None
    received: bytes = b""  # from the status line on, once that has been found

    def feed(self, data: bytes) -> bytes:
        """Keeps the first bytes. Returns those for the strict parser, which begin with the status line."""
        if len(self.received) <= _MAX_KEPT_BYTES:
            self.received += data
        if self.status is not None:
            return data
        # On a reused connection, the surplus of the previous answer's body may come first.
        if not self.connection_reused and not b"HTTP/".startswith(self.received.lstrip(_PADDING)[:5].upper()):
            raise NotHttp
        if found := _FINAL_STATUS.search(self.received):
            self.status, self.received = int(found[1]), self.received[found.start() :]
            return self.received
        if len(self.received) > _MAX_KEPT_BYTES:
            raise NotHttp
        return b""

    def headers_and_body(self) -> tuple[list[tuple[bytes, bytes]], bytes]:
        """The header lines that can be read, and whatever follows them."""
        end = _END_OF_HEADERS.search(self.received)
        body_start = end.end() if end else len(self.received)
        headers = _HEADER.findall(self.received, 0, body_start)
        return [(name, value.strip()) for name, value in headers], self.received[body_start:]
