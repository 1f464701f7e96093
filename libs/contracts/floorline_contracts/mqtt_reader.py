"""Reads machines' messages leniently: it repairs what is unambiguous, and keeps each good field.

`mqtt.decode` is the strict reader, with which a machine's builder checks a program.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from floorline_contracts import exact_json, mqtt, plc_json
from floorline_contracts.base import Counted, JsonObject, Key, Model, Name, explain
from floorline_contracts.plc_json import REPLACEMENT, Unreadable, is_blank

MachineMessage = mqtt.State | mqtt.Reply | mqtt.MachineEvent

#: The `at` of a message whose own is unreadable. It is a constant, so that a repeat reads the same.
NO_TIME = datetime(1970, 1, 1, tzinfo=UTC)

RESULT_EVENTS = ("finished", "made")

_MAX_TEXT = 4000
_MAX_MATERIALS = 200
_MAX_NOTES = 20
_MAX_QUOTED = 60
_NUL_DROPPED = "NUL bytes, and anything after the one that ends the JSON, were dropped."

_MESSAGES: dict[str, TypeAdapter[Any]] = {"state": mqtt.STATE, "reply": mqtt.REPLY, "events": mqtt.EVENT}
_NAME, _KEY, _COUNTED = TypeAdapter[str](Name), TypeAdapter[str](Key), TypeAdapter[Decimal](Counted)
_TIME = TypeAdapter[datetime](mqtt.Time)


class Reading(NamedTuple):
    """A message that could be read. A result that was read only in part is a `DamagedResult`."""

    message: MachineMessage
    text: str  # the payload as text that can be stored, and that reads as the same message
    repairs: str | None = None  # what was corrected or dropped, for the machine's builder
    unreadable_time: str | None = None  # the `at` that was sent, if the message has `NO_TIME` in its place


class PartialEvent(NamedTuple):
    """What can still be read of an event that `read` refuses. A field is None if it cannot."""

    number: mqtt.Numbered | None
    event: str | None
    at: datetime | None
    job_id: str | None
    unit_id: str | None
    fields: JsonObject  # the other readable ones, by their names on the wire

    def as_finished(self, job_id: str, unit_id: str) -> mqtt.Finished:
        """The `finished` that this is, if it is about this job and unit."""
        return _finished(self._header | self.fields | {"jobId": job_id, "unitId": unit_id})

    def as_unknown_result(self, job_id: str, unit_id: str) -> mqtt.Finished:
        """A `finished` of which nothing is known, for a unit that this may be about."""
        return self._replace(fields=_NOTHING_KNOWN).as_finished(job_id, unit_id)

    def as_made(self) -> mqtt.Made | None:
        if self.event == "made" and self.unit_id:
            return _made(self._header | self.fields | {"unitId": self.unit_id})
        return None

    def as_alarm(self) -> mqtt.AlarmRaised | None:
        if self.number and self.event == "alarm-raised" and "alarmId" in self.fields:
            return mqtt.AlarmRaised.model_validate(self._header | self.fields)
        return None

    @property
    def _header(self) -> JsonObject:
        number = self.number or mqtt.Numbered(boot_id="unknown", seq=1)
        return number.model_dump() | {"at": self.at or NO_TIME}


_NOTHING_KNOWN: JsonObject = {"result": "unknown", "lotsUnknown": True}


def read(channel: str, payload: bytes) -> Reading:
    """Reads a payload from one of `mqtt.FROM_MACHINE`. Raises `BadMessage`."""
    if len(payload) <= mqtt.MAX_PAYLOAD_BYTES:
        document, nul, _ = payload.partition(b"\0")
        try:
            message = mqtt.decode(_MESSAGES[channel], document)
            if not _needs_repair(message, text := exact_json.text_of(document)):
                return Reading(message, text, _NUL_DROPPED if nul else None)
        except (mqtt.BadMessage, Unreadable):
            pass
        with suppress(Unreadable):
            return _read_leniently(channel, payload)
    mqtt.decode(_MESSAGES[channel], payload)  # raises an error that says what is wrong, and where
    raise mqtt.BadMessage("The JSON cannot be read.")


def read_partly(payload: bytes) -> PartialEvent:
    """Reads what it can of a refused event.

    One that is oversized or is not whole JSON may have said more, so it gives no lots, and no result but a
    reject, which nothing after it could undo.
    """
    text = plc_json.document_text(payload)
    document = None
    if len(payload) <= mqtt.MAX_PAYLOAD_BYTES:
        with suppress(Unreadable):
            document = plc_json.parse(text)
    repairer = _Repairer(plc_json.leading_members(text) if document is None else document)
    repairer.repair_event()
    fields, number = repairer.fields, None
    with suppress(ValidationError):
        number = mqtt.Numbered.model_validate(fields)
    event, job_id, unit_id = (fields.pop(name, None) for name in ("event", "jobId", "unitId"))
    at = fields["at"] if repairer.unreadable_time is None else None
    if event in RESULT_EVENTS and document is None:
        kept = ("result", "reason") if fields["result"] == "reject" else ()
        fields = _NOTHING_KNOWN | {name: fields[name] for name in kept if name in fields}
    others = {name: value for name, value in fields.items() if name not in ("bootId", "seq", "at")}
    return PartialEvent(number, event, at, job_id, unit_id, others)


def _needs_repair(message: Model, text: str) -> bool:
    """Whether a message that is valid has a lost character, padded text or a float's noise all the same."""
    if REPLACEMENT in text or ("\\u" in text and "\\ufffd" in text.lower()):
        return True
    fields = vars(message)
    for name in ("reason", "detail", "text"):
        if (value := fields.get(name)) is not None and (not value or value != value.strip()):
            return True
    if isinstance(message, mqtt.LotLoaded):
        return message.lot is not None and _is_unset_lot(message.lot)
    if (quantity := fields.get("quantity")) is not None:
        return bool(plc_json.without_float_noise(quantity) != quantity)
    if (request := fields.get("request")) is not None:
        return bool(_write_request(request) != request)
    return False


def _read_leniently(channel: str, payload: bytes) -> Reading:
    """Raises `Unreadable` if the payload is no JSON object, and `BadMessage` if a field is at fault."""
    text = plc_json.document_text(payload)
    if len(text.encode()) > mqtt.MAX_PAYLOAD_BYTES:  # escapes have made it too long to be read again
        raise Unreadable
    repairer = _Repairer(plc_json.parse(text))
    if b"\0" in payload:
        repairer.notes.append(_NUL_DROPPED)
    if REPLACEMENT in text:
        repairer.notes.append(f"Bytes that are not UTF-8 are shown as {REPLACEMENT}.")
    repair = {"state": repairer.repair_state, "reply": repairer.repair_reply, "events": repairer.repair_event}
    repair[channel]()
    if repairer.mistakes:
        raise mqtt.BadMessage("; ".join(repairer.mistakes)[:1000])
    fields = repairer.fields
    try:
        validators: dict[object, _Converter] = {"finished": _finished, "made": _made}
        message = validators.get(fields.get("event"), _MESSAGES[channel].validate_python)(fields)
    except ValidationError as error:
        raise mqtt.BadMessage(explain(error)[:1000]) from None
    notes = repairer.notes[:_MAX_NOTES] + ["And more."] * (len(repairer.notes) > _MAX_NOTES)
    return Reading(message, text, " ".join(notes) or None, repairer.unreadable_time)


def _is_damaged(fields: JsonObject) -> bool:
    return fields["result"] == "unknown" or "lotsUnknown" in fields or "quantityUnknown" in fields


def _finished(fields: JsonObject) -> mqtt.Finished:
    return (mqtt.DamagedFinished if _is_damaged(fields) else mqtt.Finished).model_validate(fields)


def _made(fields: JsonObject) -> mqtt.Made:
    return (mqtt.DamagedMade if _is_damaged(fields) else mqtt.Made).model_validate(fields)


# Each converter returns a field's value as the protocol has it, or raises ValueError.
_Converter = Callable[[Any], Any]


def _name(value: object) -> str:
    return _NAME.validate_python(plc_json.as_name(value))


def _key(value: object) -> str:
    return _KEY.validate_python(plc_json.as_name(value))


def _version(value: object) -> str:
    """Unlike another name, version 1.0 is not version 1."""
    return _name(plc_json.as_text(value))


def _text(value: object) -> str:
    return plc_json.as_text(value)[:_MAX_TEXT]


def _word(value: object) -> str:
    return _name(value).lower()


def _one_of(*words: str) -> _Converter:
    def convert(value: object) -> str:
        if (word := _word(value)) not in words:
            raise Unreadable
        return word

    return convert


def _number(value: object) -> object:
    """A whole number, which the message's model checks."""
    return value if plc_json.is_number(value) else _name(value)


def _total(value: object) -> int:
    if (total := _quantity(value)) % 1:
        raise Unreadable
    return int(total)


def _flag(value: object) -> bool:
    return value if isinstance(value, bool) else _one_of("true", "1", "false", "0")(value) in ("true", "1")


def _quantity(value: object) -> Decimal:
    return _COUNTED.validate_python(plc_json.as_quantity(value))


def _alarm_code(value: object) -> object:
    return value if type(value) is int else _name(value)


def _object(value: object) -> JsonObject:
    if not isinstance(value, dict):
        raise Unreadable
    storable: JsonObject = plc_json.as_storable(value)
    return storable


def _recipe(value: object) -> JsonObject:
    recipe = _object(value)
    return {"id": _name(recipe.get("id")), "version": _version(recipe.get("version"))}


def _job_ids(value: object) -> list[str]:
    """One bad id fails the list, since a job that a state lacks is taken to be lost."""
    if not isinstance(value, list):
        raise Unreadable
    return [_key(job_id) for job_id in value if not _is_unset(job_id)]


def _write_request(value: object) -> JsonObject:
    """A field that cannot be repaired is left for outbox-sender, which refuses the write and says why."""
    request = _object(value)
    for name, sent in request.items():
        if name == "quantity":
            with suppress(Unreadable):
                quantity = plc_json.as_quantity(sent)
                if quantity != Decimal(sent):
                    request[name] = quantity
        elif name in ("container", "containerStatus", "reason", "description"):
            if is_blank(sent):
                request[name] = None
            elif name != "description" and REPLACEMENT in str(sent):
                raise Unreadable
            else:
                with suppress(Unreadable):
                    request[name] = _text(sent) if name == "description" else plc_json.as_name(sent)
    return request


def _is_unset(value: object) -> bool:
    """Whether a value is what a PLC's string or number holds before anything is written to it."""
    return is_blank(value) or (plc_json.is_number(value) and value == 0)


def _is_unset_lot(value: object) -> bool:
    return _is_unset(value) or (isinstance(value, str) and not value.strip("0 \0"))


def _is_empty_slot(slot: object) -> bool:
    if not isinstance(slot, dict):
        return _is_unset(slot)
    return all((_is_unset_lot if name == "lot" else _is_unset)(value) for name, value in slot.items())


def _quoted(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    if value is None:
        return "null"
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}…"


class _Repairer:
    """Copies a parsed message's known fields into `fields`, converting each on its own."""

    def __init__(self, document: JsonObject) -> None:
        self._document = document
        self.fields: JsonObject = {}
        self.notes: list[str] = []
        self.mistakes: list[str] = []  # in fields without which the message means nothing
        self.unreadable_time: str | None = None

    def repair_state(self) -> None:
        self._required(online=_flag, bootId=_name)
        if self.fields.get("online"):
            self._time()
            self._required(software=_version, mode=_word)
            self._optional(recipe=_recipe)
            if "jobs" in self._document and is_blank(self._document["jobs"]):
                self.fields["jobs"] = []
            else:
                self._required(jobs=_job_ids)

    def repair_reply(self) -> None:
        self._required(cmdId=_key, status=_word)
        self._optional(reason=_text)

    def repair_event(self) -> None:
        self._required(bootId=_name, seq=_number, event=_word)
        self._time()
        match self.fields.get("event"):
            case "arrived" | "started":
                self._required(jobId=_key, unitId=_name)
                if not _is_unset(self._document.get("carrierId")):
                    self._optional(carrierId=_name)
            case "finished":
                self._required(jobId=_key, unitId=_name)
                self._work()
            case "presented":
                self._required(requestId=_name, unitId=_name)
            case "made":
                self._required(unitId=_name)
                self._work()
            case "counted":
                self._required(good=_total)
                if not is_blank(self._document.get("reject")):
                    self._required(reject=_total)
                self._optional(measurements=_object)
                self._materials()
            case "mode":
                self._required(mode=_word)
                self._optional(reason=_text)
            case "loaded":
                self._required(material=_name)
                if not _is_unset_lot(self._document.get("lot")):
                    self._required(lot=_name)
            case "released":
                self._required(jobId=_key, unitId=_name)
            case "transfer-failed":
                self._required(jobId=_key, errorCode=_word, direction=_word)
                self._optional(detail=_text)
            case "withdrawn":
                self._required(jobId=_key)
                self._optional(reason=_text)
            case "write":
                self._required(kind=_word, request=_write_request)
                if not is_blank(self._document.get("statusKey")):
                    self._required(statusKey=_number)
            case "alarm-raised":
                self._required(alarmId=_name)
                self._or_else("level", _one_of("info", "warning", "critical", "emergency"), "critical")
                self._optional(text=_text, code=_alarm_code)
                self.fields.setdefault("text", self.fields.get("alarmId"))
            case "alarm-cleared":
                self._required(alarmId=_name)

    def _work(self) -> None:
        self._or_else("result", _one_of("ok", "reject"), "unknown")
        if not self._optional(quantity=_quantity):
            self.fields["quantityUnknown"] = True
        self._optional(measurements=_object, reason=_text)
        self._materials()

    def _materials(self) -> None:
        slots = self._document.get("materials")
        materials, all_read = [], True
        for index, slot in enumerate(slots if isinstance(slots, list) else [slots]):
            if not _is_empty_slot(slot):
                material = self._material(f"materials[{index}]", slot)
                materials += [material] if material else []
                all_read &= material is not None
        if len(materials) > _MAX_MATERIALS:
            self.notes.append(f"materials: all after the first {_MAX_MATERIALS} were dropped.")
        self.fields["materials"] = materials[:_MAX_MATERIALS]
        if not all_read or len(materials) > _MAX_MATERIALS:
            self.fields["lotsUnknown"] = True

    def _material(self, place: str, slot: object) -> JsonObject | None:
        material, lot = (slot.get("material"), slot.get("lot")) if isinstance(slot, dict) else (None, slot)
        with suppress(ValueError):
            if not _is_unset(lot):
                names = {"material": _name(material), "lot": _name(lot)}
                self._note_change(f"{place}.lot", lot, names["lot"])
                return names
        self.notes.append(
            f"{place}: material {_quoted(material)} with lot {_quoted(lot)} cannot be read,"
            " so the unit's lots are unknown."
        )
        return None

    def _time(self) -> None:
        sent = self._document.get("at")
        try:
            self.fields["at"] = _TIME.validate_python(_name(sent))
        except ValueError:
            self.fields["at"], self.unreadable_time = NO_TIME, _quoted(sent)
            self.notes.append(f"at: {_quoted(sent)} is not a time with a zone, so Floorline's is used.")

    def _required(self, **converters: _Converter) -> None:
        for name, convert in converters.items():
            if name not in self._document:
                self.mistakes.append(f"{name}: Field required")
            elif not self._copy(name, convert):
                self.mistakes.append(f"{name}: {_quoted(self._document[name])} cannot be read")

    def _optional(self, **converters: _Converter) -> bool:
        """Returns whether all that were given could be read."""
        dropped = [
            name
            for name, convert in converters.items()
            if not is_blank(self._document.get(name)) and not self._copy(name, convert)
        ]
        self.notes += [
            f"{name}: {_quoted(self._document[name])} cannot be read, and was dropped." for name in dropped
        ]
        return not dropped

    def _or_else(self, name: str, convert: _Converter, fallback: str) -> None:
        if not self._copy(name, convert):
            self.fields[name] = fallback
            self.notes.append(
                f"{name}: {_quoted(self._document.get(name))} cannot be read, so it is {fallback}."
            )

    def _copy(self, name: str, convert: _Converter) -> bool:
        sent = self._document.get(name)
        try:
            self.fields[name] = convert(sent)
        except ValueError:
            return False
        self._note_change(name, sent, self.fields[name])
        return True

    def _note_change(self, place: str, sent: object, value: object) -> None:
        if sent == value:
            return
        if isinstance(sent, dict) and isinstance(value, dict):
            for name in sent:
                if name in value and len(self.notes) <= _MAX_NOTES:
                    self._note_change(f"{place}.{name[:_MAX_QUOTED]}", sent[name], value[name])
        elif isinstance(sent, list):
            self.notes.append(f"{place}: padding, empty slots or values that are not numbers were dropped.")
        elif isinstance(sent, str) and len(plc_json.unpadded(sent)) > _MAX_TEXT == len(str(value)):
            self.notes.append(f"{place}: cut to {_MAX_TEXT:,} characters.")
        else:
            self.notes.append(f"{place}: {_quoted(sent)} was read as {_quoted(value)}.")
