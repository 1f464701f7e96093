"""A lot's report as CSV for a spreadsheet."""

import csv
import io
import re
from collections.abc import AsyncIterable

from escalations_api.trace.models import LotUnit

_HEADINGS = (
    *("lot", "unitId", "status", "station", "siteId", "lineId", "orderRef", "carrierId", "container"),
    *("routeId", "materials", "usedAtStation", "firstUsedAt", "similarLots"),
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


async def as_csv(lot: str, similar: list[str], units: AsyncIterable[LotUnit]) -> bytes:
    sheet = io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons cannot make a formula of half a cell.
    writer = csv.writer(sheet, quoting=csv.QUOTE_ALL)
    writer.writerow(_HEADINGS)
    async for unit in units:
        writer.writerow([*_cells(lot, unit), as_text(", ".join(similar))])
    return sheet.getvalue().encode("utf-8-sig")


def _cells(lot: str, unit: LotUnit) -> list[str]:
    materials = dict.fromkeys(material for use in unit.uses for material in use.materials)
    stations = dict.fromkeys(use.machine for use in unit.uses if use.machine)
    texts = (
        *(lot, unit.unit_id, unit.status, unit.station, unit.site_id, unit.line_id, unit.order_ref),
        *(unit.carrier_id, unit.container, unit.route_id, ", ".join(materials), ", ".join(stations)),
    )
    return [*map(as_text, texts), f"{unit.uses[0].at:%Y-%m-%dT%H:%M:%SZ}"]
