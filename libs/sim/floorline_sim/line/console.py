"""The console of `floorline sim`: parses typed faults, and formats commands and events for printing."""

import asyncio
import inspect
import signal
import threading
from collections.abc import Callable
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from floorline_contracts import exact_json
from floorline_contracts.base import Counted, Name, Quantity, explain
from floorline_contracts.mqtt import Direction, TransferError
from floorline_sim.line.history import EmittedEvent, ReceivedCommand
from floorline_sim.line.line import SimLine
from floorline_sim.line.machine import REJECT_REASON, SimMachine
from floorline_sim.line.plc_text import GarbledField


class BadFault(Exception):
    """A typed fault could not be parsed. The text gives the correct usage."""


def _fail(machine: SimMachine, code: str, direction: str, *units: str) -> None:
    machine.fail_transfer(_CODE.validate_python(code), _DIRECTION.validate_python(direction), units or None)


def _reject(machine: SimMachine, unit: str | None = None, *reason: str) -> None:
    machine.reject(unit, " ".join(reason) or REJECT_REASON)


#: For each fault's name: the usage of the arguments after the machine's id, and the function to call.
FAULTS: dict[str, tuple[str, Callable[..., object]]] = {
    "jam": ("[in|out] [UNIT…]", lambda m, direction="out", *units: _fail(m, "jam", direction, *units)),
    "fail": ("incomplete-handshake|carrier-mismatch|unreadable-id in|out [UNIT…]", _fail),
    "reject": ("[UNIT [REASON…]]", _reject),
    "garble": (
        "result|lot|quantity [UNIT]",
        lambda m, field, unit=None: m.garble(_GARBLED.validate_python(field), unit),
    ),
    "no-result": ("[UNIT]", lambda m, unit=None: m.omit_result(unit)),
    "wrong-carrier": ("[UNIT]", lambda m, unit=None: m.wrong_carrier(unit)),
    "refuse": ("", lambda m: m.refuse()),
    "withdraw": ("", lambda m: m.withdraw()),
    "alarm": (
        "[info|warning|critical|emergency]",
        lambda m, level="critical": m.raise_alarm("A1", level, "Guard open"),
    ),
    "clear-alarm": ("", lambda m: m.clear_alarm("A1")),
    "offline": ("", lambda m: m.go_offline()),
    "online": ("", lambda m: m.go_online()),
    "mute": ("", lambda m: m.connection.mute()),
    "unmute": ("", lambda m: m.connection.unmute()),
    "reboot": ("", lambda m: m.reboot()),
    "software": ("VERSION", lambda m, version: m.install(version)),
    "skew": ("SECONDS", lambda m, seconds: m.skew_clock(_SKEW.validate_python(seconds))),
    "duplicate": ("", lambda m: m.connection.duplicate_events()),
    "delay": ("", lambda m: m.connection.delay_events(seconds=3)),
    "drop": ("", lambda m: m.connection.drop_events()),
    "lose": ("", lambda m: m.connection.drop_events(for_good=True)),
    "lot": ("MATERIAL LOT", lambda m, material, lot: m.load(material, lot)),
    "count": ("QUANTITY [UNIT…]", lambda m, n, *units: m.count(_COUNTED.validate_python(n), units or None)),
    "one-at-a-time": ("", lambda m: m.work_one_at_a_time()),
    "plc-text": ("", lambda m: m.send_plc_text()),
    "produce": ("QUANTITY", lambda m, n: m.write("production", {"quantity": _QUANTITY.validate_python(n)})),
}

_CODE: TypeAdapter[TransferError] = TypeAdapter(TransferError)
_DIRECTION: TypeAdapter[Direction] = TypeAdapter(Direction)
_SKEW: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(ge=-1e9, le=1e9)])
_QUANTITY: TypeAdapter[Quantity] = TypeAdapter(Quantity)
_COUNTED: TypeAdapter[Counted] = TypeAdapter(Counted)
_GARBLED: TypeAdapter[GarbledField] = TypeAdapter(GarbledField)
_WORDS = TypeAdapter(list[Name])


def usage(name: str) -> str:
    return f"{name} MACHINE {FAULTS[name][0]}".strip()


async def inject_fault(line: SimLine, typed: str) -> None:
    """Parses a fault such as `jam cut-01 out U2`, and gives it to its machine. Raises `BadFault`."""
    name, *words = typed.split() or [""]
    if name not in FAULTS:
        raise BadFault("\n  ".join(["The faults are:", *map(usage, FAULTS)]))
    if not words or words[0] not in line.machines:
        raise BadFault(f"Type {usage(name)}. The machines are {', '.join(line.machines)}.")
    inject = FAULTS[name][1]
    try:
        arguments = inspect.signature(inject).bind(line[words[0]], *_WORDS.validate_python(words[1:]))
    except (TypeError, ValidationError):
        raise BadFault(f"Type {usage(name)}.") from None
    try:
        outcome = inject(*arguments.args)
    except ValidationError as error:
        raise BadFault(f"{explain(error)}. Type {usage(name)}.") from None
    if inspect.isawaitable(outcome):
        await outcome


async def read_faults(line: SimLine, input_fd: int, echo: Callable[[str], None]) -> None:
    """Injects each fault that is typed on the file descriptor, until SIGINT or SIGTERM."""
    loop, typed = asyncio.get_running_loop(), asyncio.Queue[str | None]()

    def read() -> None:
        # Unbuffered, since Python cannot exit while a thread holds a buffer's lock.
        with open(input_fd, "rb", buffering=0, closefd=False) as lines:
            for text in lines:
                loop.call_soon_threadsafe(typed.put_nowait, text.decode(errors="replace").strip())

    threading.Thread(target=read, daemon=True).start()
    for number in signal.SIGINT, signal.SIGTERM:
        loop.add_signal_handler(number, typed.put_nowait, None)
    echo(f"Simulating {', '.join(line.machines)}. Type `help` for the faults. Ctrl-C stops it.")
    while (text := await typed.get()) is not None:
        try:
            if text:
                await inject_fault(line, text)
                echo(f"OK: {text}")
        except BadFault as error:
            echo(str(error))


def describe(entry: ReceivedCommand | EmittedEvent) -> str:
    if isinstance(entry, ReceivedCommand):
        reply = f"{entry.reply.status}: {entry.reply.reason}" if entry.reply.reason else entry.reply.status
        return f"{entry.machine_id} < {entry.command.op} {_json(entry.command.args)} ({reply})"
    fields = entry.event.model_dump(exclude_none=True, exclude={"boot_id", "seq", "at", "event"})
    garbled = f" (sent with an unreadable {entry.garbled})" if entry.garbled else ""
    return f"{entry.machine_id} > {entry.event.event} {_json(fields)}{garbled}"


def _json(value: object) -> str:
    return exact_json.dumps(value).decode()
