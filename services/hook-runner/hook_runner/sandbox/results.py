"""The result of a sandbox job, with QuickJS's errors rewritten for the script's author."""

import re
from dataclasses import dataclass
from typing import Any

from floorline_contracts.base import JsonObject
from hook_runner.sandbox.worker import MAX_MEMORY_BYTES

OUT_OF_MEMORY = f"it ran out of memory (the limit is {MAX_MEMORY_BYTES >> 20} MB)"

# A stack frame's line number. The frame above `JSON.parse` is skipped: it points into the parsed text.
_LINE = re.compile(r"<input>:(\d+):\d+\b(?!\n +at parse \(native\))")
_DECLARES_MAIN = "SyntaxError: redeclaration of 'main'"


@dataclass(frozen=True)
class SandboxResult:
    output: Any = None
    error: str | None = None
    unreadable: str | None = None  # a description of the return value, if that has no JSON form
    seconds: float = 0.0


def read_result(end_message: JsonObject, seconds: float) -> SandboxResult:
    error = _describe(str(end_message["thrown"])) if "thrown" in end_message else end_message.get("error")
    unreadable = end_message.get("unreadable")
    return SandboxResult(
        end_message.get("output"), error and str(error), unreadable and str(unreadable), seconds
    )


def _describe(thrown: str) -> str:
    """Formats an exception, which arrives as its message and then its stack, or `undefined` for no stack."""
    message, _, stack = thrown.removesuffix("\nundefined").partition("\n    at ")
    message = message.strip()
    if message == "InternalError: out of memory":
        return OUT_OF_MEMORY
    if message == "null":  # QuickJS throws null when it has no memory left for an Error
        return f"{OUT_OF_MEMORY}, or threw null"
    line = _LINE.search(stack)
    return f"{message} on line {line[1]}" if line else message or "it threw empty text"


def source_error(check_result: SandboxResult) -> str | None:
    """A check declares `main` before it compiles the source, so a valid script fails by redeclaring it."""
    error = check_result.error or ""
    if error.startswith(_DECLARES_MAIN):
        return None
    if error.startswith("SyntaxError"):
        return error
    return "The script has no main. Declare it at the top level: function main(context) { … }"


def lacks_line_number(error: str) -> bool:
    """QuickJS gives no line number for a syntax error inside a regular expression."""
    return error.startswith("SyntaxError") and not re.search(r" on line \d+$", error)
