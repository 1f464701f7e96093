"""Reports as CSV for a spreadsheet, and the sheets of recalls and origins."""

import csv
import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from fastapi import Response

from escalations_api.trace.lots import Recall
from escalations_api.trace.models import LotUnit, OriginReport, OriginUnit, Report

_RECALL_HEADINGS = (
    *("lot", "unitId", "status", "station", "siteId", "lineId", "orderRef", "carrierId", "container"),
    *("routeId", "materials", "usedAtStation", "firstUsedAt", "similarLots"),
    *("nextStation", "names", "madeAt", "whole", "doubt", "depth", "via", "packedIn", "holds"),
)
_ORIGIN_HEADINGS = (
    *("id", "depth", "lot", "materials", "unitId", "via", "status", "station", "siteId", "lineId"),
    *("orderRef", "container", "names", "packedIn", "holds", "madeAt", "whole", "doubt"),
)

# A spreadsheet would run a formula, and would turn 007, 12E3, 1-2 or MAR1 into a number or a date.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TAKEN_AS_TEXT = re.compile(
    rf"\s*(?:[=+\-@'＝＋－＠].*|true|false|(?=.*\d)(?:[\d\s.,:/%$€£()+-]|e(?=[+-]?\d)|[ap]m|{_MONTH})++)",  # noqa: RUF001
    re.IGNORECASE | re.DOTALL,
)
_SAFE_NUMBER = re.compile(r"[1-9][0-9]{0,10}")


#: An endpoint's `responses`, if it can answer with a sheet.
OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


def download(name: str, content: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}.csv"
    return Response(content, media_type="text/csv", headers={"Content-Disposition": disposition})


def as_text(value: str | None) -> str:
    if value and _NOT_TAKEN_AS_TEXT.fullmatch(value) and not _SAFE_NUMBER.fullmatch(value):
        return f"'{value}"
    return value or ""


class Sheet:
    """Each doubt is a line of its own, above the others. An empty report has one line, for its time."""

    def __init__(self, headings: Sequence[str], head: Report, **subject: str) -> None:
        self._text = io.StringIO()
        # Quoted, so that a spreadsheet which splits at semicolons cannot make a formula of half a cell.
        self._writer = csv.DictWriter(self._text, headings, quoting=csv.QUOTE_ALL, extrasaction="ignore")
        self._writer.writeheader()
        self._common = _texts(subject) | {
            "madeAt": _time(head.made_at),
            "whole": "yes" if head.whole else "no",
        }
        self._is_empty = True
        for doubt in head.doubts:
            self.add({"doubt": as_text(doubt.detail)})

    def add(self, cells: dict[str, str]) -> None:
        self._is_empty = False
        self._writer.writerow(self._common | cells)

    def finish(self) -> bytes:
        if self._is_empty:
            self.add({})
        return self._text.getvalue().encode("utf-8-sig")


async def of_recall(recall: Recall) -> bytes:
    sheet = Sheet(_RECALL_HEADINGS, recall.head, lot=recall.lot, similarLots=", ".join(recall.similar))
    async for unit in recall.units():
        used = {
            "materials": ", ".join(dict.fromkeys(each for use in unit.uses for each in use.materials)),
            "usedAtStation": ", ".join(dict.fromkeys(use.machine for use in unit.uses if use.machine)),
        }
        # A use can be withdrawn while the report is being read.
        first_used_at = _time(unit.uses[0].at) if unit.uses else ""
        sheet.add(_unit_cells(unit) | _texts(used) | {"firstUsedAt": first_used_at})
    return sheet.finish()


def of_origins(report: OriginReport) -> bytes:
    """A line for each lot and each unit that consumed it, since a cell cannot hold thousands of units."""
    sheet = Sheet(_ORIGIN_HEADINGS, report, id=report.id)
    for unit in report.units:
        sheet.add(_unit_cells(unit))
    for lot in report.lots:
        cells = _texts({"lot": lot.lot, "materials": ", ".join(lot.materials)}) | {"depth": str(lot.depth)}
        for unit_id in lot.units:
            sheet.add(cells | {"via": as_text(unit_id)})
    return sheet.finish()


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _texts(cells: dict[str, str]) -> dict[str, str]:
    return {name: as_text(text) for name, text in cells.items()}


def _unit_cells(unit: LotUnit | OriginUnit) -> dict[str, str]:
    fields = unit.model_dump(exclude={"uses", "booking", "correlation_id"})
    lists = {name: ", ".join(fields[name]) for name in ("names", "via", "packedIn")}
    lists["holds"] = "; ".join(hold.reason for hold in unit.holds)
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    return _texts(texts | lists) | {"depth": str(unit.depth)}
