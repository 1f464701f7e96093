"""The result of a sandbox job, with QuickJS's errors rewritten for the script's author."""

import re
from dataclasses import dataclass
from typing import Any, Self

from floorline_contracts.base import JsonObject
from hook_runner.sandbox.worker import MAX_MEMORY_BYTES

OUT_OF_MEMORY = f"it ran out of memory (the limit is {MAX_MEMORY_BYTES >> 20} MB)"

# A stack frame's line number. The frame above `JSON.parse` is skipped: it points into the parsed text.
_LINE = re.compile(r"<input>:(\d+):\d+\b(?!\n +at parse \(native\))")
_REDECLARATION = re.compile(r"SyntaxError: redeclaration of '(main|book|find|check)'")


@dataclass(frozen=True)
class SandboxResult:
    output: Any = None
    error: str | None = None
    unreadable: str | None = None  # a description of the return value, if that has no JSON form
    seconds: float = 0.0

    @classmethod
    def out_of_time(cls, limit_sec: float, seconds: float) -> Self:
        return cls(error=f"it ran out of time ({limit_sec:.3g} s)", seconds=seconds)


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


def declares_function(check_result: SandboxResult) -> bool:
    """A check declares its functions before it compiles the source, which fails if it declares one too."""
    return bool(_REDECLARATION.match(check_result.error or ""))


def source_error(check_result: SandboxResult) -> str | None:
    error = check_result.error or ""
    if declares_function(check_result):
        return None
    if error.startswith("SyntaxError"):
        return error
    return (
        "The script has no main. Declare it at the top level: function main(context) { … }."
        " A script that connects an ERP declares book in its place."
    )


def lacks_line_number(error: str) -> bool:
    """QuickJS gives no line number for a syntax error inside a regular expression."""
    return error.startswith("SyntaxError") and not re.search(r" on line \d+$", error)
