"""The columns of a sheet of workcenters, and a workcenter as such a sheet gives it."""

import re
from typing import get_args

from floorline_contracts.base import JsonObject
from floorline_contracts.writes import WriteKind
from floorline_runtime.imports import cells
from floorline_runtime.imports.sheet import Column
from outbox_sender.domain.workcenter import NewWorkcenter


def _read_kinds(cell: str) -> list[str]:
    kinds = [kind.casefold() for kind in cells.items(cell)]
    for kind in kinds:
        if kind not in get_args(WriteKind):
            raise ValueError(f'"{kind:.60}" is not one of {", ".join(get_args(WriteKind))}')
    return list(dict.fromkeys(kinds))


def _read_statuses(cell: str) -> list[JsonObject]:
    statuses = []
    for item in cells.items(cell):
        if not (found := re.fullmatch(r"(.+)[=:]([^=:]+)", item[:300])):
            raise ValueError(f'"{item:.60}" needs its key, as in Production=1')
        statuses.append({"name": found[1].strip(), "key": cells.whole_number(found[2])})
    return statuses


COLUMNS = (
    Column("name", "Workcenter", ("id", "Workcenter name")),
    Column("siteId", "Site"),
    Column("plexKey", "Plex key", ("Key", "Workcenter key"), cells.whole_number, clearable=True),
    Column("plexCode", "Plex code", ("Code", "ERP code", "Workcenter code"), clearable=True),
    Column("active", "Active", (), cells.flag),
    Column("requireOperator", "Needs an operator", ("Needs operator",), cells.flag),
    Column("maxQuantity", "Max quantity", ("Maximum quantity", "Max qty"), cells.number, clearable=True),
    Column("approve", "Needs approval", ("Approval",), _read_kinds, is_list=True),
    Column("scrapReasons", "Scrap reasons", ("Scrap reason",), cells.items, is_list=True),
    Column("statuses", "Statuses", (), _read_statuses, is_list=True),
)


def as_cells(workcenter: NewWorkcenter) -> dict[str, str | None]:
    limit = workcenter.max_quantity
    return {
        "siteId": workcenter.site_id,
        "plexKey": None if workcenter.plex_key is None else str(workcenter.plex_key),
        "plexCode": workcenter.plex_code,
        "active": "yes" if workcenter.active else "no",
        "requireOperator": "yes" if workcenter.require_operator else "no",
        "maxQuantity": None if limit is None else f"{limit.normalize():f}",
        "approve": "; ".join(sorted(workcenter.approve)) or None,
        "scrapReasons": "; ".join(workcenter.scrap_reasons) or None,
        "statuses": "; ".join(f"{each.name}={each.key}" for each in workcenter.statuses) or None,
    }
