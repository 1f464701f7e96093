"""A lot's report as CSV for a spreadsheet."""

import csv
import io
import re
from collections.abc import AsyncIterable
from datetime import UTC, datetime

from escalations_api.trace.models import LotUnit, Report

_HEADINGS = (
    *("lot", "unitId", "status", "station", "siteId", "lineId", "orderRef", "carrierId", "container"),
    *("routeId", "materials", "usedAtStation", "firstUsedAt", "similarLots"),
    *("nextStation", "names", "madeAt", "whole", "doubt"),
)

# A spreadsheet would run a formula, and would turn 007, 12E3, 1-2 or MAR1 into a number or a date.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TAKEN_AS_TEXT = re.compile(
    rf"\s*(?:[=+\-@'＝＋－＠].*|true|false|(?=.*\d)(?:[\d\s.,:/%$€£()+-]|e(?=[+-]?\d)|[ap]m|{_MONTH})++)",  # noqa: RUF001
    re.IGNORECASE | re.DOTALL,
)
_SAFE_NUMBER = re.compile(r"[1-9][0-9]{0,10}")


def as_text(value: str | None) -> str:
    if value and _NOT_TAKEN_AS_TEXT.fullmatch(value) and not _SAFE_NUMBER.fullmatch(value):
        return f"'{value}"
    return value or ""


async def as_csv(head: Report, lot: str, similar: list[str], units: AsyncIterable[LotUnit]) -> bytes:
    """Each doubt is a line with no `unitId`, above the units. So is the one line of an empty report."""
    sheet = io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons cannot make a formula of half a cell.
    writer = csv.DictWriter(sheet, _HEADINGS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    common = {
        "lot": as_text(lot),
        "similarLots": as_text(", ".join(similar)),
        "madeAt": _time(head.made_at),
        "whole": "yes" if head.whole else "no",
    }
    writer.writerows(common | {"doubt": as_text(doubt.detail)} for doubt in head.doubts)
    is_empty = head.whole
    async for unit in units:
        is_empty = False
        writer.writerow(common | _cells(unit))
    if is_empty:
        writer.writerow(common)
    return sheet.getvalue().encode("utf-8-sig")


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _cells(unit: LotUnit) -> dict[str, str]:
    texts = {
        name: value for name, value in unit.model_dump(exclude={"uses"}).items() if name in _HEADINGS
    } | {
        "names": ", ".join(unit.names),
        "materials": ", ".join(dict.fromkeys(material for use in unit.uses for material in use.materials)),
        "usedAtStation": ", ".join(dict.fromkeys(use.machine for use in unit.uses if use.machine)),
    }
    return {name: as_text(text) for name, text in texts.items()} | {"firstUsedAt": _time(unit.uses[0].at)}
