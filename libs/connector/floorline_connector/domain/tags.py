"""Gives tags' values their meaning: ids, modes, faults and measurements."""

from decimal import Decimal

from floorline_connector.readings import Reading, Readings, TagFailure, Value
from floorline_contracts.base import JsonObject
from floorline_contracts.source_tags import FaultTag, MeasurementTag, Tags

MAX_ID_LENGTH = 200
MAX_MEASURED_TEXT = 200


def checked(tags: Tags, readings: Readings) -> Readings:
    """Replaces each reading that means nothing for its tag with a failure."""
    unusable: Readings = {}
    state = value_of(readings, "state")
    if tags.state and state is not None and state not in tags.state.modes:
        unusable["state"] = TagFailure("wrong-type", f"It holds {state}, which is not among its codes.")
    for name in ("lot", "handshake.serial"):
        text = value_of(readings, name)
        if isinstance(text, str) and not _is_id(text):
            cause = (
                f"It holds {text[:40]!r}, which is not printable text of up to {MAX_ID_LENGTH} characters."
            )
            unusable[name] = TagFailure("wrong-type", cause)
    return readings | unusable if unusable else readings


def _is_id(text: str) -> bool:
    return text.isprintable() and text == text.strip() and "\ufffd" not in text and len(text) <= MAX_ID_LENGTH


def value_of(readings: Readings, name: str) -> Value | None:
    """None if there is no such tag, or it could not be read."""
    reading = readings.get(name)
    return reading.value if isinstance(reading, Reading) else None


def as_id(value: Value | None) -> str | None:
    """A lot or a serial. An empty string or the number 0 is none."""
    return str(value) if value else None


def fault_text(tag: FaultTag, value: Value) -> str:
    return tag.codes.get(int(value)) or ("Fault" if value is True else f"Fault {value}")


def scaled(tag: MeasurementTag, value: Value) -> Value:
    if isinstance(value, str):
        return value.replace("\0", "")[:MAX_MEASURED_TEXT]
    return value if isinstance(value, bool) or tag.scale == 1 else Decimal(value) * tag.scale


def measurements(tags: Tags, readings: Readings) -> JsonObject | None:
    """One that cannot be read is null, so that an earlier value is not taken for it."""
    values = (
        (name, tag, value_of(readings, f"measurements.{name}")) for name, tag in tags.measurements.items()
    )
    return {name: None if value is None else scaled(tag, value) for name, tag, value in values} or None
