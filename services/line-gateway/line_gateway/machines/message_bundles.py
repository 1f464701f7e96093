"""The stored form of a bundle: messages of one machine and one turn, compressed together."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

from line_gateway.domain.state.line import LoggedMessage

#: Deflate's preset dictionary, without which a few short messages would hardly shrink. Stored bundles need
#: these exact bytes, so they can never change.
_DICTIONARY = (
    b'"event":"transfer-failed","errorCode":"event":"alarm-raised","alarmId":"level":"text":"reason":'
    b'"event":"counted","good":"reject":"event":"made","event":"mode","event":"presented","requestId":'
    b'"op":"report-state","args":{},"op":"cancel","carrierId":"orderRef":null,"recipe":null}'
    b'cmd\0route_\0route_\0\0{"cmdId":"cmd_","op":"dispatch","args":{"jobId":"route_","process":"",'
    b'"recipe":{"id":"","version":"1"},"units":[{"unitId":"","quantity":1}],"fromMachine":"},'
    b'"expiresAt":"20Z","bootId":"","term":'
    b'\0reply\0\0\0\0{"cmdId":"cmd_","status":"accepted"}'
    b'\0state\0\0\0\0{"online":true,"bootId":"","at":"20Z","software":"1.0","mode":"idle","jobs":[]}'
    b'","mode":"running","jobs":["route_"]}'
    b'Z","event":"finished","jobId":"route_","unitId":"","result":"ok","materials":[{"material":"",'
    b'"lot":""}],"measurements":{"Z","event":"released","jobId":"Z","event":"started","jobId":"'
    b'"}\0events\0route_\0\0{"bootId":"","seq":1,"at":"20Z","event":"arrived","jobId":"route_","unitId":"'
)
#: Raw deflate, with a window and a hash table that are quick to set up.
_WINDOW_BITS, _MEMORY_LEVEL = -13, 5
#: No stored text can hold it.
_SEPARATOR = "\0"


class BundledMessage(NamedTuple):
    """Its fields are stored in this order."""

    place: int  # its id, less that of the bundle's first message
    channel: str
    job_id: str | None
    correlation_id: str | None
    repairs: str | None
    payload: str


def pack(messages: Mapping[int, LoggedMessage]) -> bytes:
    """The messages are given by their places."""
    fields = [
        field or ""
        for place, each in messages.items()
        for field in (str(place), each.channel, each.job_id, each.correlation_id, each.repairs, each.payload)
    ]
    text = _SEPARATOR.join(fields)
    if text.count(_SEPARATOR) >= len(fields):
        raise ValueError("A message to be logged holds a NUL.")
    deflater = zlib.compressobj(3, wbits=_WINDOW_BITS, memLevel=_MEMORY_LEVEL, zdict=_DICTIONARY)
    return deflater.compress(text.encode()) + deflater.flush()


def unpack(bundle: bytes) -> list[BundledMessage]:
    fields = zlib.decompressobj(_WINDOW_BITS, _DICTIONARY).decompress(bundle).decode().split(_SEPARATOR)
    groups = zip(*[iter(fields)] * len(BundledMessage._fields), strict=True)
    return [
        BundledMessage(int(place), channel, job_id or None, correlation_id or None, repairs or None, payload)
        for place, channel, job_id, correlation_id, repairs, payload in groups
    ]
