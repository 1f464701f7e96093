"""The responses that the guarded transport returns, as streams that httpx can read."""

from collections.abc import AsyncIterator, Iterable, Mapping

import aiohttp
import httpx
from multidict import CIMultiDict

from floorline_runtime.outbound.raw_response import RawResponse


class ResponseStream(httpx.AsyncByteStream):
    """A response whose status and headers have arrived. Iterating yields its body; the caller closes it."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self.raw_headers = response.raw_headers

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._response.content.readany():
                yield chunk
        except (TimeoutError, aiohttp.ClientError) as error:
            raise httpx.ReadError("the body broke off") from error

    async def aclose(self) -> None:
        self._response.release()
        await self._response.wait_for_close()


class MalformedResponse(httpx.AsyncByteStream):
    """A response of which only the status is certain. Iterating yields what came of its body, then fails."""

    def __init__(self, status: int, raw: RawResponse) -> None:
        self.status = status
        self.raw_headers, self._body = raw.headers_and_body()
        self.headers = decode_headers(self.raw_headers)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._body
        raise httpx.ReadError("the answer was malformed")


def decode_headers(headers: Iterable[tuple[bytes, bytes]]) -> Mapping[str, str]:
    return CIMultiDict(
        (name.decode(errors="surrogateescape"), value.decode(errors="surrogateescape"))
        for name, value in headers
    )
