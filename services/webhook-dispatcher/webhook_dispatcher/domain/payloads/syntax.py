"""Finds syntax errors in a JSON or XML body. Only previews report them; they never stop a delivery."""

import re
from xml.parsers import expat

import msgspec

from floorline_contracts.base import Model
from webhook_dispatcher.domain.payloads.template import Formatter


class SyntaxProblem(Model):
    """A syntax error. Lines and columns are the body's, and count from 1."""

    line: int
    column: int
    message: str


def find_syntax_problem(body: bytes, formatter: Formatter) -> SyntaxProblem | None:
    try:
        if formatter == "json":
            msgspec.json.decode(body, type=msgspec.Raw)
        elif formatter == "xml":
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.DefaultHandler = lambda _text: None  # with one set, entities are not expanded
            parser.Parse(body, True)
    except msgspec.DecodeError as error:
        offset = re.search(r" \(byte (\d+)\)$", str(error))
        lines = body[: int(offset[1]) if offset else None].decode(errors="replace").split("\n")
        message = str(error)[: offset.start() if offset else None].removeprefix("JSON is malformed: ")
        return SyntaxProblem(line=len(lines), column=len(lines[-1]) + 1, message=message)
    except expat.ExpatError as error:
        return SyntaxProblem(
            line=error.lineno, column=error.offset + 1, message=expat.ErrorString(error.code)
        )
    except (RecursionError, LookupError, ValueError) as error:  # too deep, or it declares an odd encoding
        return SyntaxProblem(line=1, column=1, message=str(error))
    return None
