"""Encodes and decodes Sparkplug B payloads. Only the Protocol Buffers fields that we use are declared."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from floorline_contracts.base import now
from floorline_contracts.source_tags import BITS, TagType, kind_of

MAX_PAYLOAD_BYTES = 16 * 1024 * 1024  # once decompressed

#: Sparkplug's number for each data type, with its name and ours.
DATA_TYPES: dict[int, tuple[str, TagType]] = {
    1: ("Int8", "int8"),
    2: ("Int16", "int16"),
    3: ("Int32", "int32"),
    4: ("Int64", "int64"),
    5: ("UInt8", "uint8"),
    6: ("UInt16", "uint16"),
    7: ("UInt32", "uint32"),
    8: ("UInt64", "uint64"),
    9: ("Float", "float32"),
    10: ("Double", "float64"),
    11: ("Boolean", "bool"),
    12: ("String", "string"),
    14: ("Text", "string"),
    15: ("UUID", "string"),
}
BOOLEAN = 11
_UINT32 = 7
_COMPRESSED = "SPBV1.0_COMPRESSED"
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS

#: Each message's fields, as name: (number, type). A type in a list is repeated.
_SCHEMA: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Payload": {
        "timestamp": (1, "uint64"),
        "metrics": (2, ["Metric"]),
        "seq": (3, "uint64"),
        "uuid": (4, "string"),
        "body": (5, "bytes"),
    },
    "Metric": {
        "name": (1, "string"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "int_value": (10, "uint32"),
        "long_value": (11, "uint64"),
        "float_value": (12, "float"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "bytes"),  # as bytes, so that text which is not UTF-8 can be read too
        "template_value": (18, "Template"),
    },
    "Template": {"metrics": (2, ["Metric"]), "is_definition": (5, "bool")},
    "PropertySet": {"keys": (1, ["string"]), "values": (2, ["PropertyValue"])},
    "PropertyValue": {"int_value": (3, "uint32")},
}
_VALUE_FIELDS = ("int_value", "long_value", "float_value", "double_value", "boolean_value", "string_value")


def _build_payload_class() -> Any:
    field_proto = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            repeated = isinstance(declared, list)
            type_name = declared[0] if isinstance(declared, list) else declared
            label = field_proto.LABEL_REPEATED if repeated else field_proto.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if type_name in _SCHEMA:
                field.type, field.type_name = field_proto.TYPE_MESSAGE, f".{type_name}"
            else:
                field.type = getattr(field_proto, f"TYPE_{type_name.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


ProtobufPayload = _build_payload_class()


@dataclass(frozen=True, slots=True)
class Metric:
    name: str  # empty where only the alias is sent
    alias: int | None = None
    datatype: int = 0  # only a birth has to give it
    value: bool | int | float | bytes | None = None  # an integer is as on the wire, without its sign
    quality: int | None = None
    #: The name of a member of a template instance, which `name` and `alias` identify, as `/Count`.
    member: str = ""


@dataclass(frozen=True)
class Payload:
    seq: int | None
    metrics: list[Metric]


class BadPayload(ValueError):
    pass


def decode_payload(data: bytes) -> Payload:
    try:
        payload = outer = ProtobufPayload.FromString(data)
        if outer.uuid == _COMPRESSED:
            inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
            payload = ProtobufPayload.FromString(inflater.decompress(outer.body, MAX_PAYLOAD_BYTES))
            if not inflater.eof:
                raise BadPayload("cut short, or too large")
    except (DecodeError, zlib.error) as error:
        raise BadPayload(str(error)) from None
    seq = next((each.seq for each in (payload, outer) if each.HasField("seq")), None)
    return Payload(seq, list(_flatten(payload.metrics)))


def _flatten(metrics: Iterable[Any], instance: Any = None, path: str = "") -> Iterator[Metric]:
    for metric in metrics:
        if metric.is_historical:  # stored during an outage, and older than the present value
            continue
        top, member = (metric, "") if instance is None else (instance, f"{path}/{metric.name}")
        if metric.HasField("template_value"):
            if not metric.template_value.is_definition:
                yield from _flatten(metric.template_value.metrics, top, member)
            continue
        values = (getattr(metric, field) for field in _VALUE_FIELDS if metric.HasField(field))
        properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
        yield Metric(
            top.name,
            top.alias if top.HasField("alias") else None,
            metric.datatype,
            None if metric.is_null else next(values, None),
            properties["Quality"].int_value if "Quality" in properties else None,
            member,
        )


def signed_value(wire: int, tag_type: TagType) -> int:
    """Senders extend a negative number's sign to 16, 32 or 64 bits, so it is cut to the declared width."""
    size = 1 << BITS[tag_type]
    value = wire % size
    return value - size if tag_type.startswith("int") and value >= size // 2 else value


def encode_command(name: str, datatype: int, value: int, alias: int | None = None) -> bytes:
    """Sets one integer or Boolean. It has both name and alias, because edge nodes look for either."""
    milliseconds = int(now().timestamp() * 1000)
    payload = ProtobufPayload(timestamp=milliseconds)
    metric = payload.metrics.add(name=name, alias=alias, timestamp=milliseconds, datatype=datatype)
    tag_type = DATA_TYPES[datatype][1]
    if kind_of(tag_type) == "bit":
        metric.boolean_value = bool(value)
    elif BITS[tag_type] == 64 or datatype == _UINT32:  # Eclipse Tahu, the reference, reads a UInt32 there
        metric.long_value = value % 2**64
    else:
        metric.int_value = value % 2**32
    return bytes(payload.SerializeToString())
