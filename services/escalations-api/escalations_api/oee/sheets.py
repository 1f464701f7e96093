"""The downtime and OEE reports as CSV for a spreadsheet, with times in the site's zone."""

import asyncio
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from escalations_api.oee.models import OeeFigures, SiteReport
from escalations_api.trace.sheet import Sheet, as_text
from floorline_contracts.base import JsonObject

OEE_HEADINGS = (
    *("siteId", "lineId", "machineId", "day", "shift", "from", "to"),
    *(field.alias or name for name, field in OeeFigures.model_fields.items()),
)
REASON_HEADINGS = ("reason", "small", "downSec", "stops")
STOP_HEADINGS = (
    *("siteId", "lineId", "machineId", "from", "to"),
    *("downSec", "mode", "hint", "reason", "reasonBy"),
)

_LINES_BETWEEN_YIELDS = 200


async def write(head: SiteReport, headings: Iterable[str], items: Iterable[JsonObject]) -> bytes:
    names, zone = list(headings), ZoneInfo(head.time_zone)
    sheet = Sheet([*names, "timeZone", "madeAt", "whole", "doubt"], head, timeZone=head.time_zone)
    for number, item in enumerate(items):
        sheet.add({name: _cell(item[name], zone) for name in names})
        if number % _LINES_BETWEEN_YIELDS == 0:
            await asyncio.sleep(0)
    return sheet.finish()


def _cell(value: object, zone: ZoneInfo) -> str:
    match value:
        case str() | None:
            return as_text(value)
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6f}".rstrip("0").removesuffix(".")
        case datetime():
            return f"{value.astimezone(zone):%Y-%m-%d %H:%M:%S}"
    return str(value)
