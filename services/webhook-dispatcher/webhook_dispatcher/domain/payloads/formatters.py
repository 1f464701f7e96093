"""Escapes one value for each context in which a template can put it."""

import re
from xml.sax.saxutils import escape

from floorline_contracts.exact_json import dumps

_BARE_IN_CSV = re.compile(r"[\w.+-]+")
# Characters that XML 1.0 cannot represent, even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A parser would turn a bare carriage return into a line feed, and in an attribute, either into a space.
_IN_XML_TEXT = {'"': "&quot;", "'": "&apos;", "\r": "&#13;"}
_IN_XML_ATTRIBUTE = _IN_XML_TEXT | {"\n": "&#10;", "\t": "&#9;"}


def as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json_value(value)


def json_value(value: object) -> str:
    return dumps(value).decode()


def in_json_string(value: object) -> str:
    return json_value(as_text(value))[1:-1]


def xml_text(value: object) -> str:
    return escape(_NOT_XML.sub("\ufffd", as_text(value)), _IN_XML_TEXT)


def in_xml_attribute(value: object) -> str:
    return escape(_NOT_XML.sub("\ufffd", as_text(value)), _IN_XML_ATTRIBUTE)


def in_cdata(value: object) -> str:
    """Closes the CDATA section around the value and reopens it, since CDATA has no escapes."""
    return f"]]>{xml_text(value)}<![CDATA["


def csv_field(value: object) -> str:
    text = as_text(value)
    return text if value is None or _BARE_IN_CSV.fullmatch(text) else f'"{in_csv_quotes(text)}"'


def in_csv_quotes(value: object) -> str:
    return as_text(value).replace('"', '""')
