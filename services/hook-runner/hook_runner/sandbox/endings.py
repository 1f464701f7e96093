"""How a run ended, in words for whoever wrote the script."""

import re
from dataclasses import dataclass
from typing import Any

from floorline_contracts.base import JsonObject
from hook_runner.sandbox.worker import MEMORY_BYTES

OUT_OF_MEMORY = f"it ran out of memory (the limit is {MEMORY_BYTES >> 20} MB)"

# The frame above `JSON.parse` is a place in the text that it was given, not in the script.
_LINE = re.compile(r"<input>:(\d+):\d+\b(?!\n +at parse \(native\))")
_DECLARES_MAIN = "SyntaxError: redeclaration of 'main'"


@dataclass(frozen=True)
class Ending:
    output: Any = None
    error: str | None = None
    unreadable: str | None = None  # what it returned, if that has no JSON form
    seconds: float = 0.0


def read_ending(said: JsonObject, seconds: float) -> Ending:
    error = _describe(str(said["thrown"])) if "thrown" in said else said.get("error")
    unreadable = said.get("unreadable")
    return Ending(said.get("output"), error and str(error), unreadable and str(unreadable), seconds)


def _describe(thrown: str) -> str:
    """The engine gives a message and then its stack, or `undefined` if what was thrown has none."""
    message, _, stack = thrown.removesuffix("\nundefined").partition("\n    at ")
    message = message.strip()
    if message == "InternalError: out of memory":
        return OUT_OF_MEMORY
    if message == "null":  # what the engine throws when it has no room even for an error
        return f"{OUT_OF_MEMORY}, or threw null"
    line = _LINE.search(stack)
    return f"{message} on line {line[1]}" if line else message or "it threw empty text"


def mistake_in_source(checked: Ending) -> str | None:
    error = checked.error or ""
    if error.startswith(_DECLARES_MAIN):
        return None
    if error.startswith("SyntaxError"):
        return error
    return "The script has no main. Declare it at the top level: function main(context) { … }"


def lacks_its_line(mistake: str) -> bool:
    """The engine gives none for a mistake inside a regular expression."""
    return mistake.startswith("SyntaxError") and not re.search(r" on line \d+$", mistake)
