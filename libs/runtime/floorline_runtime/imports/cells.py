"""Reads the text of one cell as people type it and as spreadsheets save it.

Each function raises `ValueError` with the cause and its remedy.
"""

import re
import unicodedata
from decimal import Decimal

_YES = {"yes", "y", "true", "1", "x", "si", "verdadero", "ja", "wahr", "oui", "vrai"}
_NO = {"no", "n", "false", "0", "falso", "nein", "falsch", "non", "faux"}

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_RETYPE = "Format the column as Text, and type or paste it again"
_DAMAGE = (
    (r"\d+(?:[.,]\d+)?[Ee]\+\d+", f"is a number whose digits the spreadsheet has dropped. {_RETYPE}"),
    (
        rf"\d\d?-{_MONTH}(?:-\d\d)?|{_MONTH}-\d\d|\d\d?([/.])\d\d?\1(?:19|20)\d\d",
        f"looks like a date. {_RETYPE}. If it is right, write ' before it",
    ),
    (r"#N/A|#[^\s#]+[!?]|##+", "is a spreadsheet's error, not a value. Correct the cell"),
    (r"(?s).*\ufffd.*", "has a letter that could not be read. Save the file as CSV UTF-8"),
)

#: A leading apostrophe and `="…"` are the two ways to keep a spreadsheet from converting a value.
_MARKED_AS_TEXT = re.compile(r"""'(.+)|="(.*)\"""", re.DOTALL)


def tidied(cell: str) -> str:
    """With composed accents, plain spaces, `\\n` between lines, and no invisible characters."""
    visible = re.sub("[\u200b\u200e\u200f\u202a-\u202e\ufeff]", "", unicodedata.normalize("NFC", cell))
    return "\n".join(" ".join(line.split()) for line in visible.splitlines()).strip()


def folded(text: str) -> str:
    """Only its letters and digits, without case or accents, for comparing headings and keywords."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def text(cell: str) -> str:
    """One line of text, unless a spreadsheet has visibly converted it to something else."""
    line = " ".join(cell.split())
    if marked := _MARKED_AS_TEXT.fullmatch(line):
        return marked[1] or marked[2]
    for pattern, cause in _DAMAGE:
        if re.fullmatch(pattern, line):
            raise ValueError(f'"{line:.60}" {cause}')
    return line


def is_marked_as_text(cell: str) -> bool:
    return bool(_MARKED_AS_TEXT.fullmatch(cell))


def items(cell: str) -> list[str]:
    """A list, split at line breaks and semicolons or, if it has neither, at commas."""
    parts = re.split("[\n;]" if re.search("[\n;]", cell) else ",", cell)
    return [text(part) for part in parts if part.strip()]


def flag(cell: str) -> bool:
    word = folded(text(cell))
    if word not in _YES | _NO:
        raise ValueError(f'"{cell:.60}" is neither yes nor no')
    return word in _YES


def number(cell: str) -> Decimal:
    """Takes a decimal point or comma, and digits in groups of three, if only one reading is possible."""
    written = text(cell)
    if found := re.fullmatch(r"([1-9]\d{0,2})[.,](\d{3})", written, re.ASCII):
        whole, rest = found.groups()
        raise ValueError(f'"{written}" could be {whole}{rest} or {whole}.{rest}0. Write one of those')
    grouped = (
        r"([1-9]\d{0,2}(?P<mark>[ .,'\u2019])\d{3}(?:(?P=mark)\d{3})*)(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
    )
    found = re.fullmatch(r"(\d+)(?:[.,](?P<fraction>\d+))?", written, re.ASCII) or re.fullmatch(
        grouped, written, re.ASCII
    )
    if not found or len(written) > 60:
        raise ValueError(f'"{written:.60}" is not a number such as 12 or 0.5')
    return Decimal(re.sub(r"\D", "", found[1]) + "." + (found["fraction"] or ""))


def whole_number(cell: str) -> int:
    value = number(cell)
    if value != int(value):
        raise ValueError(f'"{cell}" is not a whole number')
    return int(value)
