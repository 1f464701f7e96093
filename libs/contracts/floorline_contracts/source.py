"""A machine's `source` in the line file: the PLC that the connector reads, and its tags."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from floorline_contracts import plc_addresses
from floorline_contracts.base import Input, Key, Name, Number, Place, raise_mistakes
from floorline_contracts.mqtt import Mode
from floorline_contracts.plc_addresses import Endpoint, PlcProtocol

TagType = Literal[
    "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64",
    "string",
]  # fmt: skip
TagKind = Literal["bit", "integer", "float", "string"]

#: The width of each type of number.
BITS: dict[TagType, int] = {
    "int8": 8, "uint8": 8, "int16": 16, "uint16": 16, "int32": 32, "uint32": 32, "int64": 64, "uint64": 64,
    "float32": 32, "float64": 64,
}  # fmt: skip

MAX_MEASUREMENTS = 100
#: The `software` that the connector reports for each machine that it reads.
CONNECTOR_SOFTWARE = "connector"

#: The mode in each PackML state. The acting states, such as 3 Starting, take the mode that they lead to.
PACKML_MODES: dict[int, Mode] = {
    1: "faulted",  # Clearing: still stopped by the fault
    2: "idle",  # Stopped
    3: "running",  # Starting
    4: "idle",  # Idle
    5: "idle",  # Suspended
    6: "running",  # Execute
    7: "idle",  # Stopping
    8: "faulted",  # Aborting
    9: "faulted",  # Aborted
    10: "idle",  # Holding
    11: "idle",  # Held
    12: "running",  # Unholding
    13: "idle",  # Suspending
    14: "running",  # Unsuspending
    15: "idle",  # Resetting
    16: "idle",  # Completing
    17: "idle",  # Complete
}

_KIND_NAMES: dict[TagKind, str] = {
    "bit": "a bit",
    "integer": "a whole number",
    "float": "a floating-point number",
    "string": "a string",
}


def kind_of(tag_type: TagType) -> TagKind:
    if tag_type in BITS:
        return "float" if tag_type.startswith("float") else "integer"
    return "bit" if tag_type == "bool" else "string"


class Tag(Input):
    #: What a tag with this purpose can hold.
    kinds: ClassVar[tuple[TagKind, ...]] = ("bit", "integer", "float", "string")

    address: Key
    type: TagType | None = Field(None, description="For Modbus. The other protocols report a tag's type")
    word_order: Literal["big", "little"] | None = Field(
        None, description="Modbus numbers of 32 or 64 bits: big if the first register is the high word"
    )
    byte_order: Literal["big", "little"] | None = Field(
        None, description="Modbus: little if the two bytes of each register are swapped"
    )
    length: int | None = Field(None, ge=1, le=200, description="Modbus strings: the most characters")

    def type_mistake(self, tag_type: TagType) -> str | None:
        """Says why a value of this type cannot serve the tag's purpose, if it cannot."""
        if (kind := kind_of(tag_type)) in self.kinds:
            return None
        return f"is {_KIND_NAMES[kind]}, but must be {' or '.join(_KIND_NAMES[each] for each in self.kinds)}"


class CounterTag(Tag):
    """A running total. Some servers publish every number as a float."""

    kinds = ("integer", "float")


class FlagTag(Tag):
    """True unless it is 0."""

    kinds = ("bit", "integer")


class IdTag(Tag):
    kinds = ("string", "integer")


class IntegerTag(Tag):
    kinds = ("integer",)


class StateTag(IntegerTag):
    codes: Literal["packml"] | Annotated[dict[int, Mode], Field(min_length=1, max_length=1000)]

    @field_validator("codes", mode="before")
    @classmethod
    def _is_a_known_name(cls, codes: object) -> object:
        if isinstance(codes, str) and codes.lower() != "packml":
            raise ValueError('write "packml", or the mode of each code, such as {"1": "running"}')
        return codes.lower() if isinstance(codes, str) else codes

    @property
    def modes(self) -> dict[int, Mode]:
        return PACKML_MODES if self.codes == "packml" else self.codes


class FaultTag(FlagTag):
    """0 means no fault."""

    codes: dict[int, Name] = Field({}, max_length=2000, description="The text of each code")


class LotTag(IdTag):
    material: Name = Field("material", description="What the lot is a lot of, such as steel")


class MeasurementTag(Tag):
    scale: Number = Field(Decimal(1), description="Multiplies a number: 0.01 for a tag in hundredths")

    @field_validator("scale")
    @classmethod
    def _is_not_zero(cls, scale: Decimal) -> Decimal:
        if not scale:
            raise ValueError("a scale of 0 would make every measurement 0")
        return scale


class OutputTag(Tag):
    """A tag that the connector writes. Drivers refuse to write any other."""

    kinds = ("integer",)


class Handshake(Input):
    serial: IdTag = Field(description="The unit at the station")
    request: IntegerTag = Field(description="The PLC changes this number to ask about the serial")
    answer: OutputTag = Field(description="Go, or the reason for no-go")
    request_ack: OutputTag = Field(description="The request that the answer is for")
    result: FlagTag = Field(description="1 for a good unit. Anything else is a reject")
    result_number: IntegerTag = Field(description="The PLC changes this number to present a result")
    result_ack: OutputTag = Field(description="The last result that is safely stored")


class Tags(Input):
    good: CounterTag | None = None
    reject: CounterTag | None = None
    running: FlagTag | None = None
    state: StateTag | None = None
    fault: FaultTag | None = None
    lot: LotTag | None = None
    measurements: dict[Name, MeasurementTag] = Field({}, max_length=MAX_MEASUREMENTS)
    handshake: Handshake | None = None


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


def modbus_size(tag: Tag) -> int:
    """The number of registers, or coils, that a tag occupies."""
    if tag.type == "string":
        return ((tag.length or 1) + 1) // 2
    return BITS.get(tag.type or "bool", 16) // 16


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
