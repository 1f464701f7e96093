"""Finds out from a template's own text what kind of place each variable stands in.

Each reader takes the template with a `MARK` for every variable, and gives it back with one `Writer` for
each mark. It raises `Unsafe` where no way of writing a value could keep it in its place.
"""

import re
from collections.abc import Callable

from webhook_dispatcher.payloads import formatters

MARK = "\0"  # no request can hold one

Writer = Callable[[object], str]
Places = tuple[str, list[Writer]]

_JSON_TOKEN = re.compile(r'"|\\.|\0', re.DOTALL)
_XML_PIECE = re.compile(
    r"""(?P<cdata><!\[CDATA\[.*?(?:\]\]>|\Z))
      | (?P<inert><!--.*?(?:-->|\Z) | <\?.*?(?:\?>|\Z) | <![^<>]*)
      | (?P<tag><(?:[^>"']|"[^"]*"?|'[^']*'?)*+>?)
      | [^<]+""",
    re.DOTALL | re.VERBOSE,
)
_XML_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_XML_ENCODING = re.compile(r"""<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]{1,40})""")
_CSV_QUOTED = r'"(?:[^"]|"")*+"'
_CSV_SEPARATORS = ",;\t|"


class Unsafe(ValueError):
    def __init__(self, where: str, remedy: str) -> None:
        super().__init__(f"a variable stands {where}, where its value could change the document. {remedy}")


def in_json(marked: str) -> Places:
    writers: list[Writer] = []
    in_string = False
    for token in _JSON_TOKEN.findall(marked):
        if token == '"':
            in_string = not in_string
        elif token == MARK:
            writers.append(formatters.in_json_string if in_string else formatters.json_value)
        elif token.endswith(MARK):
            raise Unsafe("right after a backslash", "Write the backslash twice")
    return marked, writers


def in_xml(marked: str) -> Places:
    # A receiver's parser would believe the declaration, and read "Å" as two other letters.
    if (declared := _XML_ENCODING.match(marked)) and declared[1].upper() != "UTF-8":
        raise ValueError(f'it declares {declared[1]}, but bodies are sent as UTF-8. Write encoding="UTF-8"')
    writers: list[Writer] = []
    for piece in _XML_PIECE.finditer(marked):
        writer = formatters.xml_text
        if piece["cdata"]:
            writer = formatters.in_cdata
        elif piece["inert"] and MARK in piece[0]:
            raise Unsafe("in a comment or a declaration", "Move it into an element or an attribute")
        elif piece["tag"]:
            if MARK in _XML_QUOTED.sub("", piece[0]):
                raise Unsafe("in a tag but outside quotes", "Move it into an element or a quoted attribute")
            writer = formatters.in_xml_attribute
        writers += [writer] * piece[0].count(MARK)
    return marked, writers


def in_csv(marked: str) -> Places:
    """A field that holds a variable and more, such as `No {{id}}`, gets quotes around the whole."""
    writers: list[Writer] = []
    unquoted = re.sub(_CSV_QUOTED, "", marked)
    separators = [separator for separator in _CSV_SEPARATORS if separator in unquoted]
    if len(separators) > 1 and MARK in marked:
        found = " and ".join(map(repr, separators))
        raise ValueError(f"both {found} could be the separator. Put quotes around fields that hold the other")
    if '"' in unquoted and MARK in marked:
        raise ValueError('a quote is never closed. Inside a quoted field, write a quote as ""')

    def protect(match: re.Match[str]) -> str:
        field = match[0]
        if field.strip(" ") == MARK:
            writers.append(formatters.csv_field)
            return MARK  # after a space, a parser would take the value's quotes for text
        writers.extend([formatters.in_csv_quotes] * field.count(MARK))
        if MARK not in field:
            return field
        if re.fullmatch(_CSV_QUOTED, field.strip(" ")):
            return field.strip(" ")
        if '"' in field:
            raise Unsafe("in a field that is only partly in quotes", "Put the quotes around the whole field")
        return f'"{field}"'

    field = rf"(?:{_CSV_QUOTED}|[^\r\n{''.join(separators)}])+"
    return re.sub(field, protect, marked), writers
