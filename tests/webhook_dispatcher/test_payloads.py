import csv
import io
import json
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorline_contracts.exact_json import parse
from tests.webhook_dispatcher.plant import variables
from webhook_dispatcher.domain.payloads.syntax import find_syntax_problem
from webhook_dispatcher.domain.payloads.template import BodyTooLarge, PayloadTemplate

TRICKY = st.sampled_from([*"\"'\\<>&,;|\t\r\n {}", "]]>", "-->", "{{v}}", "&amp;", "\r\n", "\x85", "😀"])


def texts(**limits):
    return st.lists(TRICKY | st.characters(codec="utf-8", **limits), max_size=12).map("".join)


TEXT = texts(min_codepoint=1)
XML_TEXT = texts(min_codepoint=0x20, exclude_characters="\ufffe\uffff")
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.decimals(allow_nan=False, allow_infinity=False) | TEXT
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4)


def render(formatter, template, value):
    return PayloadTemplate(formatter, template).render(variables({"v": value}))


def csv_rows(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True))


@pytest.mark.parametrize(
    ("value", "as_json", "as_xml", "as_csv"),
    [
        (5, "5", "5", "5"),
        ("Simple", '"Simple"', "Simple", "Simple"),
        ("John's bike", '"John\'s bike"', "John&apos;s bike", '"John\'s bike"'),
        ('"Quotation"', r'"\"Quotation\""', "&quot;Quotation&quot;", '"""Quotation"""'),
        ("5 < 10 & 15 > 12", '"5 < 10 & 15 > 12"', "5 &lt; 10 &amp; 15 &gt; 12", '"5 < 10 & 15 > 12"'),
        ("Line 1\nLine 2", r'"Line 1\nLine 2"', "Line 1\nLine 2", '"Line 1\nLine 2"'),
        (None, "null", "", ""),
        ("", '""', "", '""'),
        (True, "true", "true", "true"),
        (Decimal("1.10"), "1.10", "1.10", "1.10"),
        (parse(b"0.0000001"), "0.0000001", "0.0000001", "0.0000001"),
        (["a", 1], '["a",1]', "[&quot;a&quot;,1]", '"[""a"",1]"'),
        ("{{event.id}}", '"{{event.id}}"', "{{event.id}}", '"{{event.id}}"'),
        ("\x1d", r'"\u001d"', "\ufffd", '"\x1d"'),
    ],
)
def test_each_formatter(value, as_json, as_xml, as_csv):
    assert [render(name, "{{v}}", value) for name in ("json", "xml", "csv")] == [as_json, as_xml, as_csv]


@given(VALUES)
def test_json_parses_back(value):
    body = render("json", '{"a\\"":{"b":{{v}}},"c":[{{ v }}]}', value)
    assert json.loads(body, parse_float=Decimal) == {'a"': {"b": value}, "c": [value]}


@given(TEXT)
def test_a_value_stays_inside_a_json_string(value):
    assert json.loads(render("json", r'{"a": "at \\{{v}}!", "{{v}}.": 1}', value)) == {
        "a": f"at \\{value}!",
        f"{value}.": 1,
    }


@given(XML_TEXT)
def test_xml_parses_back_from_every_place(value):
    template = """<?xml version="1.0" encoding="utf-8"?><!-- it's --><r a="{{v}}" b='>{{v}}'>"""
    template += "<t>{{v}}</t><c><![CDATA[<{{v}}>]]></c></r>"
    root = ElementTree.fromstring(render("xml", template, value).encode())
    assert root.attrib == {"a": value, "b": f">{value}"}
    assert [(child.tag, child.text or "") for child in root] == [("t", value), ("c", f"<{value}>")]


@given(TEXT, st.sampled_from(",;\t|"))
def test_csv_parses_back_from_every_place(value, separator):
    template = (
        separator.join(["{{v}}", '"{{v}}"', "No {{v}}", " {{v}}", '"a,;""{{v}}"', "end"]) + "\r\n{{v}}x"
    )
    assert csv_rows(render("csv", template, value), separator) == [
        [value, value, f"No {value}", value, f'a,;"{value}', "end"],
        [f"{value}x"],
    ]


@pytest.mark.parametrize(
    ("formatter", "template", "cause"),
    [
        ("json", r'"\{{v}}"', "after a backslash"),
        ("xml", "<{{v}}/>", "outside quotes"),
        ("xml", "<a b={{v}}/>", "outside quotes"),
        ("xml", "<a><!-- {{v}} --></a>", "in a comment"),
        ("xml", '<!DOCTYPE a SYSTEM "{{v}}"><a/>', "a declaration"),
        ("xml", '<?xml version="1.0" encoding="ISO-8859-1"?><a>{{v}}</a>', "sent as UTF-8"),
        ("xml", "\ufeff<?xml version='1.0' encoding = 'utf-16'?><a/>", "sent as UTF-8"),
        ("csv", 'a"{{v}}"', "partly in quotes"),
        ("csv", '"a,{{v}}', "never closed"),
        ("csv", "{{v}};1,5;{{v}}", "could be the separator"),
        ("json", "{{station..name}}", "not a variable"),
        ("json", "{{}}", "not a variable"),
        ("xml", "<a>{{v}</a>", "opened and never closed"),
    ],
)
def test_a_template_that_could_not_keep_a_value_in_place_is_refused(formatter, template, cause):
    with pytest.raises(ValueError, match=cause):
        PayloadTemplate(formatter, template)


def test_an_editors_byte_order_mark_is_not_sent():
    assert render("csv", "\ufeff{{v}},b", "a") == "a,b"


def test_a_body_cannot_grow_without_limit():
    with pytest.raises(BodyTooLarge):
        render("xml", "{{v}}" * 10_000, "x" * 200_000)


@pytest.mark.parametrize(
    ("formatter", "body", "place"),
    [
        ("json", '{\n "Å": 1 "b": 2}', (2, 9)),
        ("json", '{"a": 1', (1, 8)),
        ("xml", "<a>\n<b></a>", (2, 6)),
        ("json", '{"a": [1e999]}', None),
        ("xml", "<a>Å</a>", None),
        ("csv", '"', None),
    ],
)
def test_where_a_body_is_not_well_formed(formatter, body, place):
    flaw = find_syntax_problem(body.encode(), formatter)
    assert (flaw and (flaw.line, flaw.column)) == place
