"""Says where a body is not well formed. The template's author answers for that, so it only informs."""

import re
from xml.parsers import expat

import msgspec

from floorline_contracts.base import Model
from webhook_dispatcher.payloads.template import Formatter


class Flaw(Model):
    """Lines and columns are the body's, and count from 1."""

    line: int
    column: int
    message: str


def flaw_in(body: bytes, formatter: Formatter) -> Flaw | None:
    try:
        if formatter == "json":
            msgspec.json.decode(body, type=msgspec.Raw)
        elif formatter == "xml":
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.DefaultHandler = lambda _text: None  # with one set, entities are not expanded
            parser.Parse(body, True)
    except msgspec.DecodeError as error:
        place = re.search(r" \(byte (\d+)\)$", str(error))
        lines = body[: int(place[1]) if place else None].decode(errors="replace").split("\n")
        message = str(error)[: place.start() if place else None].removeprefix("JSON is malformed: ")
        return Flaw(line=len(lines), column=len(lines[-1]) + 1, message=message)
    except expat.ExpatError as error:
        return Flaw(line=error.lineno, column=error.offset + 1, message=expat.ErrorString(error.code))
    except (RecursionError, LookupError, ValueError) as error:  # too deep, or it declares an odd encoding
        return Flaw(line=1, column=1, message=str(error))
    return None
