"""The tags of a `source`: their types, and what each is for."""

from decimal import Decimal
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from floorline_contracts.base import Input, Key, Name, Number
from floorline_contracts.mqtt import Mode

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


def modbus_size(tag: Tag) -> int:
    """The number of registers, or coils, that a tag occupies."""
    if tag.type == "string":
        return ((tag.length or 1) + 1) // 2
    return BITS.get(tag.type or "bool", 16) // 16
