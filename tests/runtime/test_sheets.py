"""Reading a spreadsheet's CSV, as Excel and people write it."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorline_runtime.imports import cells
from floorline_runtime.imports.sheet import MAX_ROWS, Column, read_sheet
from floorline_runtime.problems import Invalid

COLUMNS = (
    Column("name", "Part name"),
    Column("code", "Code", ("Número",), clearable=True),
    Column("tags", "Tags", ("Tag",), cells.items, is_list=True),
)


def mistakes(content):
    rows = read_sheet(content, COLUMNS).rows
    return [(row.line, each.column, each.message) for row in rows for each in row.mistakes]


@pytest.mark.parametrize(
    "content",
    [
        'Part name,Code,Tags\nPeña,007,"a, b"',
        "\ufeffPart name;Code;Tags\r\nPeña;007;a, b\r\n;;\r\n;;\r\n\r\n",
        'sep=;\r\nPart name;Code;Tags;;\r\nPeña;="007";"a\nb";;\r\n',
        "Part name\tCode\tTags\rPeña\t'007\ta;b\r",
        'Parts, as of May,,\n,,\n,"PART\nNAME *",numero,Tag 1,Tag 2\n,\xa0Pen\u0303a\u200b , 007,a,b\n',
        'tags, code, name\n"a;b;", "007", "Peña"\ntags, code, name\n',
    ],
    ids=["plain", "european", "sep", "mac-tabs", "title", "repeated-headings"],
)
def test_every_way_of_saving_a_sheet_gives_the_same_values(content):
    [row] = read_sheet(content, COLUMNS).rows
    assert (row.values, row.mistakes) == ({"name": "Peña", "code": "007", "tags": ["a", "b"]}, [])


def test_a_row_has_its_line_in_the_file_and_its_number_in_the_spreadsheet():
    sheet = read_sheet('name,tags,Owner\r\none,"a\nb\nc",x\r\n\r\ntwo\r\n', COLUMNS)
    assert [(row.line, row.number) for row in sheet.rows] == [(2, 2), (6, 4)]
    assert sheet.ignored_headings == ["Owner"]


def test_an_empty_cell_gives_nothing_and_the_word_none_clears():
    rows = read_sheet("name,code,tags\na,,-\nb,None,none", COLUMNS).rows
    assert [row.values for row in rows] == [{"name": "a"}, {"name": "b", "code": None, "tags": []}]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1.23E+11", "digits the spreadsheet has dropped"),
        ("1,23457E+11", "digits the spreadsheet has dropped"),
        ("2-Jan", "looks like a date"),
        ("01.02.2026", "looks like a date"),
        ("#N/A", "spreadsheet's error"),
        ("#¡REF!", "spreadsheet's error"),
        ("Pe\ufffda", "CSV UTF-8"),
    ],
)
def test_what_a_spreadsheet_has_converted_is_a_mistake(cell, cause):
    [(line, column, message)] = mistakes(f"name;code\na;12E34\nb;{cell}\nc;'{cell}")
    assert (line, column) == (3, "Code")
    assert cause in message


def test_each_row_needs_a_key_of_its_own_and_no_stray_cell():
    assert mistakes("name,code\nAna,1\n,2\nana,3\nLima, Ben,4\nTotal:,10") == [
        (3, "Part name", "Fill this in"),
        (4, "Part name", '"ana" is on line 2 too'),
        (5, None, "Column 3 has a value but no heading. Give it one, or empty it"),
        (6, "Part name", '"Total:" is not a name. Delete this row'),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", 'Line 1 needs the heading "Part name"'),
        ("ana,1\nben,2", 'Line 1 needs the heading "Part name"'),
        ("name,code\n,\n", "nothing below the headings"),
        ('name,code\na,1\n"b,2\nc,3\n', "Line 3: a quotation mark"),
        ("name,code,Número\na,1,2", 'Line 1: "code" and "Número" both mean Code'),
        ("name\n" + "a\n" * (MAX_ROWS + 1), "Line 502: a file has at most 500 rows"),
        ("name,code\n" + "a," * 201, "Line 2: a file has at most 200 columns"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_told_why(content, cause):
    with pytest.raises(Invalid, match=cause):
        read_sheet(content, COLUMNS)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12", "12"),
        ("0,125", "0.125"),
        ("1.5", "1.5"),
        ("1,234.5", "1234.5"),
        ("1.234,5", "1234.5"),
        ("1 000", "1000"),
    ],
)
def test_a_number_is_read_with_either_decimal_mark(cell, value):
    assert cells.number(cell) == Decimal(value)


@pytest.mark.parametrize("cell", ["1,000", "1.000", "1,2,3", "1.234.5", "-1", "12 pcs", "NaN"])
def test_a_number_is_never_guessed(cell):
    with pytest.raises(ValueError, match=r"could be 1000 or 1\.0000|is not a number"):
        cells.number(cell)


@given(st.text("a1,;\"\t\r\n'= "))
def test_any_text_gives_rows_or_a_named_cause(body):
    try:
        outcome = read_sheet(f"name,code,tags\n{body}", COLUMNS).rows[0].line > 1
    except Invalid as problem:
        outcome = "line" in problem.detail.lower()
    assert outcome
