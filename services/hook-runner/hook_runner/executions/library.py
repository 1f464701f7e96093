"""The calls that the JavaScript in sandbox/library makes for computations. None of them has an effect."""

import hashlib
import hmac
import uuid
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, validate_call

from floorline_contracts.base import JsonObject
from hook_runner.domain import local_time, locales, urls

_Algorithm = Annotated[
    Literal["md5", "sha1", "sha256", "sha384", "sha512"],
    BeforeValidator(lambda name: str(name).lower().replace("-", "")),
]
_Encoding = Literal["hex", "base64", "base64url"]
_Url = Annotated[str, Field(max_length=urls.MAX_URL_CHARACTERS)]

_checked = validate_call(config=ConfigDict(extra="forbid"))


def _to_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, dict) and isinstance(value.get("base64"), str):
        return b64decode(value["base64"])
    raise ValueError("must be text or a Uint8Array")


_Bytes = Annotated[bytes, BeforeValidator(_to_bytes)]


def _encode(digest: bytes, encoding: _Encoding) -> str:
    if encoding == "hex":
        return digest.hex()
    return (b64encode(digest) if encoding == "base64" else urlsafe_b64encode(digest).rstrip(b"=")).decode()


@_checked
def _hmac(algorithm: _Algorithm, key: _Bytes, data: _Bytes, encoding: _Encoding = "hex") -> str:
    return _encode(hmac.digest(key, data, algorithm), encoding)


@_checked
def _hash(algorithm: _Algorithm, data: _Bytes, encoding: _Encoding = "hex") -> str:
    return _encode(hashlib.new(algorithm, data).digest(), encoding)


@_checked
def _random_uuid() -> str:
    return str(uuid.uuid4())


@_checked
def _url(url: _Url, changes: dict[urls.UrlPart, _Url], base: _Url | None = None) -> JsonObject | None:
    return urls.url_parts(url, base, changes)


@_checked
def _format_number(text: Annotated[str, Field(pattern=locales.NUMBER)], tag: str, options: JsonObject) -> str:
    return locales.format_number(text, tag, options)


#: By the name of the call. Each takes the call's fields as keyword arguments.
COMPUTATIONS: dict[str, Callable[..., Any]] = {
    "crypto.hmac": _hmac,
    "crypto.hash": _hash,
    "crypto.randomUUID": _random_uuid,
    "URL": _url,
    "URLSearchParams": _checked(urls.query_pairs),
    "Date.toLocaleString": _checked(locales.format_date),
    "Number.toLocaleString": _format_number,
    "plantTime": _checked(local_time.local_fields),
    "plantTime.toDate": _checked(local_time.instant_of),
}
