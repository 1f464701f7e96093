"""Bundles: Floorline's own events that no webhook wanted, compressed together as one commit accepted them.

They are most of a plant's events and are seldom read, so they are stored as they came from the bus.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps, loads
from webhook_dispatcher.domain.entities import LinkedEntities


class _Envelope(msgspec.Struct, rename="camel"):
    type: str
    id: str
    company_id: str
    correlation_id: str | None = None


_envelope_decoder = msgspec.json.Decoder(_Envelope)


@dataclass(slots=True)
class BusEvent:
    """An event's JSON, of which only the envelope has been parsed."""

    line: str
    type: str
    id: str
    company_id: str
    correlation_id: str
    linked: LinkedEntities

    @classmethod
    def of(cls, line: str) -> "BusEvent":
        head = _envelope_decoder.decode(line)
        return cls(line, head.type, head.id, head.company_id, head.correlation_id or head.id, {})


def label_for(name: str) -> int:
    """A short hash of a type or a correlation id. It is stored, so it must not change."""
    return zlib.crc32(name.encode()) - 2**31


def labels_of(events: Sequence[BusEvent]) -> list[int]:
    """Of all that a list of these events can be filtered by."""
    return list(set(map(label_for, {e.type for e in events} | {e.correlation_id for e in events})))


def pack(events: Sequence[BusEvent]) -> bytes:
    return zlib.compress(dumps([(msgspec.Raw(e.line), e.linked) for e in events]))


def unpack(packed: bytes, created_at: datetime) -> list[JsonObject]:
    """The fields of each event's record. Each is dated a microsecond after the last, to keep their order."""
    return [
        {
            "id": event["id"],
            "type": event["type"],
            "timestamp": event["at"],
            "source": "floorline",
            "correlation_id": event.get("correlationId") or event["id"],
            "data": event["data"],
            "linked": linked,
            "created_at": created_at + timedelta(microseconds=position),
        }
        for position, (event, linked) in enumerate(loads(zlib.decompress(packed)))
    ]
