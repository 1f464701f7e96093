"""A machine's `source` in the line file: the PLC that the connector reads, and its tags."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic.alias_generators import to_camel

from floorline_contracts import plc_addresses
from floorline_contracts.base import Input, Key, Name, Place, raise_mistakes
from floorline_contracts.plc_addresses import Endpoint, PlcProtocol
from floorline_contracts.source_tags import BITS, OutputTag, Tag, Tags, modbus_size

#: The `software` that the connector reports for each machine that it reads.
CONNECTOR_SOFTWARE = "connector"


def _placed_tags(group: Input, at: Place = ()) -> Iterator[tuple[Place, Tag]]:
    for field, value in group:
        place = (*at, to_camel(field))
        if isinstance(value, Tag):
            yield place, value
        elif isinstance(value, Input):
            yield from _placed_tags(value, place)
        elif isinstance(value, dict):
            yield from (((*place, name), tag) for name, tag in value.items())


_URL_PARSERS: dict[PlcProtocol, Callable[[str], object]] = {
    "modbus": plc_addresses.modbus_unit,
    "opcua": plc_addresses.parse_endpoint,
    "logix": plc_addresses.logix_slot,
    "sparkplug": plc_addresses.parse_sparkplug_id,
}
_ADDRESS_PARSERS: dict[PlcProtocol, Callable[[str], object]] = {
    "modbus": plc_addresses.parse_modbus_address,
    "opcua": plc_addresses.parse_node_address,
    "logix": plc_addresses.check_logix_address,
    "sparkplug": str,  # a metric can have any name
}


def _is_source_url(url: str) -> str:
    _URL_PARSERS[plc_addresses.protocol_of(url)](url)
    return url


def _is_broker_url(url: str) -> str:
    plc_addresses.parse_broker(url)
    return url


class Source(Input):
    """`tags` may be empty, so that a PLC can be tested and browsed before any tag is chosen."""

    url: Annotated[Key, AfterValidator(_is_source_url)]
    broker: Annotated[Key, AfterValidator(_is_broker_url)] | None = Field(None, description="For Sparkplug")
    security: Literal["encrypt", "none"] | None = Field(None, description="For OPC UA; encrypt by default")
    user: Name | None = Field(None, description="For OPC UA, or a Sparkplug broker")
    poll_sec: float = Field(0.5, ge=0.05, le=60)
    timeout_sec: float = Field(3, ge=0.1, le=60, description="How long the PLC may take to answer")
    tags: Tags = Tags()

    @property
    def protocol(self) -> PlcProtocol:
        return plc_addresses.protocol_of(self.url)

    @property
    def endpoint(self) -> Endpoint:
        """What the connector dials: the PLC, or for Sparkplug the broker."""
        return plc_addresses.parse_endpoint(self.broker or self.url)

    def named_tags(self) -> dict[str, Tag]:
        """Every tag by its path under `tags`, such as `good` or `measurements.force`."""
        return {".".join(map(str, place)): tag for place, tag in _placed_tags(self.tags)}

    @model_validator(mode="before")
    @classmethod
    def _has_no_password(cls, fields: object) -> object:
        if isinstance(fields, dict) and "password" in fields:
            raise ValueError("a password never goes in the line file. Store it as the source's secret")
        return fields

    @model_validator(mode="after")
    def _suits_its_protocol(self) -> Self:
        raise_mistakes(self, _mistakes(self))
        return self


def _mistakes(source: Source) -> Iterator[tuple[Place, str]]:
    protocol = source.protocol
    if protocol == "sparkplug" and not source.broker:
        yield ("broker",), "Sparkplug needs the MQTT broker's address, such as mqtt://10.0.4.5:1883"
    if protocol != "sparkplug" and source.broker:
        yield ("broker",), "only a sparkplug:// source has a broker"
    if protocol != "opcua" and source.security:
        yield ("security",), "only an opc.tcp:// source has this setting"
    if protocol in ("modbus", "logix") and source.user:
        yield ("user",), f"a {protocol}:// source has no sign-in"

    occupied: dict[Place, set[object]] = {}
    tags = dict(_placed_tags(source.tags, ("tags",)))
    for place, tag in tags.items():
        try:
            _ADDRESS_PARSERS[protocol](tag.address)
        except ValueError as error:
            yield (*place, "address"), str(error)
            continue
        found = list(_modbus_mistakes(tag) if protocol == "modbus" else _typed_protocol_mistakes(tag))
        yield from (((*place, field), text) for field, text in found)
        if not found:
            occupied[place] = _storage(protocol, tag)

    for place, storage in occupied.items():
        for other, others in occupied.items():
            exclusive = isinstance(tags[place], OutputTag) or (place[1], other[1]) == ("reject", "good")
            if exclusive and other != place and storage & others:
                name = ".".join(map(str, other[1:]))
                yield (*place, "address"), f"overlaps the tag {name}. Give it an address of its own"


def _storage(protocol: PlcProtocol, tag: Tag) -> set[object]:
    """The places in the PLC that a tag occupies, for finding overlaps."""
    if protocol != "modbus":
        return {tag.address.lower() if protocol == "logix" else tag.address}
    address = plc_addresses.parse_modbus_address(tag.address)
    return {(address.table, address.offset + step) for step in range(modbus_size(tag))}


def _typed_protocol_mistakes(tag: Tag) -> Iterator[tuple[str, str]]:
    for field in ("word_order", "byte_order", "length"):
        if getattr(tag, field):
            yield to_camel(field), "is only for Modbus, whose registers have no type of their own"
    if tag.type and (mistake := tag.type_mistake(tag.type)):
        yield "type", mistake


def _modbus_mistakes(tag: Tag) -> Iterator[tuple[str, str]]:
    address = plc_addresses.parse_modbus_address(tag.address)
    if isinstance(tag, OutputTag) and address.table in ("input", "discrete"):
        yield "address", f"the connector writes this tag, but {address.table}:N is read-only. Use holding:N"
    elif not address.is_register or address.bit is not None:
        if mistake := tag.type_mistake("bool"):
            yield "address", f"{mistake}. Use a whole register, such as holding:0"
        elif tag.type not in (None, "bool") or tag.word_order or tag.byte_order or tag.length:
            yield "type", f"{tag.address} is one bit, so it takes no other type, and no order or length"
    elif tag.type is None:
        yield "type", "a Modbus register needs a type, such as uint16, int32, float32 or string"
    elif mistake := tag.type_mistake(tag.type):
        yield "type", mistake
    elif BITS.get(tag.type) == 8:
        yield "type", "a Modbus register has 16 bits, so use int16 or uint16"
    elif BITS.get(tag.type, 0) > 16 and not tag.word_order:
        yield (
            "wordOrder",
            f'a {tag.type} spans {modbus_size(tag)} registers. Write "big" if the first is the high word'
            ' (ABCD), or "little" if it is the low word (CDAB)',
        )
    elif tag.type == "string" and not tag.length:
        yield "length", "a Modbus string needs its length in characters, two to a register"
    elif tag.type != "string" and tag.length:
        yield "length", "is only for a string"
    elif address.offset + modbus_size(tag) - 1 > plc_addresses.LAST_MODBUS_OFFSET:
        yield "address", f"its {modbus_size(tag)} registers go past the last Modbus address"
