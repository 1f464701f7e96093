"""Follows a Sparkplug edge node's messages, and knows when one device's values can be believed. No I/O."""

from dataclasses import replace
from typing import Literal

from floorline_connector.drivers.sparkplug.payload import (
    DATA_TYPES,
    BadPayload,
    Metric,
    Payload,
    decode_payload,
    signed_value,
)
from floorline_connector.drivers.values import decode_text, to_reading
from floorline_connector.readings import Reading, TagFailure
from floorline_contracts.source_tags import Tag, kind_of

SessionStatus = Literal[
    "needs-birth",  # no birth was seen, or a message was missed since
    "awaiting-device",  # the node is born, and the device not yet
    "live",
    "node-dead",
    "device-dead",
]

_NUMBERED = ("NBIRTH", "NDATA", "DBIRTH", "DDATA", "DDEATH")
_GOOD_QUALITY = 192


class EdgeSession:
    def __init__(self, device: str | None) -> None:
        self._device = device
        self.status: SessionStatus = "needs-birth"
        self.metrics: dict[str, Metric] = {}  # by full name
        self.devices_seen: set[str] = set()
        self.heard_at = 0.0
        self.has_data_since_birth = False
        self._names: dict[int, str] = {}  # by alias
        self._seq: int | None = None
        self._bd_seq: object = None

    def apply(self, kind: str, device: str | None, data: bytes, now: float) -> None:
        """`kind` and `device` are levels of the message's topic."""
        if kind not in (*_NUMBERED, "NDEATH"):
            return
        try:
            payload = decode_payload(data)
        except BadPayload:
            self.status = "node-dead" if kind == "NDEATH" else "needs-birth"
            return
        if kind == "NDEATH":
            # The will of an earlier connection can arrive after the next one's birth.
            if self._bd_seq is None or _bd_seq(payload) in (self._bd_seq, None):
                self.status = "node-dead"
            return

        self.heard_at = now
        expected = None if self._seq is None else (self._seq + 1) % 256
        self._seq = payload.seq
        if kind == "NBIRTH":
            self.status, self._bd_seq, self.devices_seen = "awaiting-device", _bd_seq(payload), set()
        elif self.status in ("needs-birth", "node-dead") or payload.seq != expected:
            self.status = "needs-birth"
            return
        if kind == "DBIRTH" and device:
            self.devices_seen.add(device)
        if device != self._device:
            return
        if kind.endswith("BIRTH"):
            self.status, self.has_data_since_birth = "live", False
            self.metrics = {each.name + each.member: each for each in payload.metrics}
            self._names = {each.alias: each.name for each in payload.metrics if each.alias is not None}
        elif kind == "DDEATH":
            self.status = "device-dead"
        elif self.status != "live" or not all(self._update(each) for each in payload.metrics):
            self.status = "needs-birth"
        else:
            self.has_data_since_birth = True

    def _update(self, change: Metric) -> bool:
        """False for a metric that the birth did not declare."""
        name = change.name or (self._names.get(change.alias, "") if change.alias is not None else "")
        if known := self.metrics.get(name + change.member):
            self.metrics[name + change.member] = replace(known, value=change.value, quality=change.quality)
        return known is not None

    def read(self, tag: Tag, now: float) -> Reading | TagFailure:
        name = tag.address
        if not (metric := self.metrics.get(name)):
            return TagFailure(
                "not-found", f"The birth certificate has no metric {name}. Check its folders, and the case."
            )
        if metric.datatype not in DATA_TYPES:
            return TagFailure("wrong-type", f"{name} is not one number, bit or string.")
        if metric.quality not in (None, _GOOD_QUALITY):
            return TagFailure("bad-quality", f"The edge node gives {name} the quality {metric.quality}.")
        if metric.value is None:
            return TagFailure("bad-quality", f"The edge node has no value for {name}.")
        type_name, tag_type = DATA_TYPES[metric.datatype]
        value: bool | int | float | str
        match kind_of(tag_type), metric.value:
            case "string", bytes(text):
                value = decode_text(text)
            case "bit", int(number):
                value = bool(number)
            case "integer", int(number):
                value = signed_value(number, tag_type)
            case "float", float(fraction):
                value = fraction
            case _:
                return TagFailure("wrong-type", f"{name} is declared as {type_name}, but holds another type.")
        return to_reading(tag, value, tag_type, f"{type_name} {value!r}", now - self.heard_at)


def _bd_seq(payload: Payload) -> object:
    return next((each.value for each in payload.metrics if each.name == "bdSeq"), None)
