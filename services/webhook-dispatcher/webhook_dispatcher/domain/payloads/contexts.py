"""Contextual escaping: works out from a template's text how each variable's value must be escaped.

Each scanner takes the template with a `MARK` for every variable, and returns it with one `Escaper` for
each mark. It raises `UnsafeContext` where no escaping could stop a value from changing the structure.
"""

import re
from collections.abc import Callable

from webhook_dispatcher.domain.payloads import formatters

MARK = "\0"  # cannot occur in a template, since the API refuses NUL

Escaper = Callable[[object], str]
ScannedTemplate = tuple[str, list[Escaper]]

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


class UnsafeContext(ValueError):
    def __init__(self, where: str, remedy: str) -> None:
        super().__init__(f"a variable stands {where}, where its value could change the document. {remedy}")


def scan_json(marked: str) -> ScannedTemplate:
    escapers: list[Escaper] = []
    in_string = False
    for token in _JSON_TOKEN.findall(marked):
        if token == '"':
            in_string = not in_string
        elif token == MARK:
            escapers.append(formatters.in_json_string if in_string else formatters.json_value)
        elif token.endswith(MARK):
            raise UnsafeContext("right after a backslash", "Write the backslash twice")
    return marked, escapers


def scan_xml(marked: str) -> ScannedTemplate:
    # A receiver's parser would decode by the declared encoding, and read "Å" as two other letters.
    if (declared := _XML_ENCODING.match(marked)) and declared[1].upper() != "UTF-8":
        raise ValueError(f'it declares {declared[1]}, but bodies are sent as UTF-8. Write encoding="UTF-8"')
    escapers: list[Escaper] = []
    for piece in _XML_PIECE.finditer(marked):
        escaper = formatters.xml_text
        if piece["cdata"]:
            escaper = formatters.in_cdata
        elif piece["inert"] and MARK in piece[0]:
            raise UnsafeContext("in a comment or a declaration", "Move it into an element or an attribute")
        elif piece["tag"]:
            if MARK in _XML_QUOTED.sub("", piece[0]):
                raise UnsafeContext(
                    "in a tag but outside quotes", "Move it into an element or a quoted attribute"
                )
            escaper = formatters.in_xml_attribute
        escapers += [escaper] * piece[0].count(MARK)
    return marked, escapers


def scan_csv(marked: str) -> ScannedTemplate:
    """A field that contains a variable and more, such as `No {{id}}`, gets quotes around the whole."""
    escapers: list[Escaper] = []
    unquoted = re.sub(_CSV_QUOTED, "", marked)
    separators = [separator for separator in _CSV_SEPARATORS if separator in unquoted]
    if len(separators) > 1 and MARK in marked:
        found = " and ".join(map(repr, separators))
        raise ValueError(f"both {found} could be the separator. Put quotes around fields that hold the other")
    if '"' in unquoted and MARK in marked:
        raise ValueError('a quote is never closed. Inside a quoted field, write a quote as ""')

    def quote_field(match: re.Match[str]) -> str:
        field = match[0]
        if field.strip(" ") == MARK:
            escapers.append(formatters.csv_field)
            return MARK  # after a space, a parser would take the value's quotes for text
        escapers.extend([formatters.in_csv_quotes] * field.count(MARK))
        if MARK not in field:
            return field
        if re.fullmatch(_CSV_QUOTED, field.strip(" ")):
            return field.strip(" ")
        if '"' in field:
            raise UnsafeContext(
                "in a field that is only partly in quotes", "Put the quotes around the whole field"
            )
        return f'"{field}"'

    field = rf"(?:{_CSV_QUOTED}|[^\r\n{''.join(separators)}])+"
    return re.sub(field, quote_field, marked), escapers
