"""The calls with which escalations-api checks the names that one service's set-up gives to another's."""

from floorline_contracts.base import Model
from floorline_contracts.bus import Call


class LineReferences(Model):
    site_id: str
    line_id: str
    roles: list[str]
    workcenters: dict[str, str]  # by machine id


class DeclaredLines(Model):
    lines: list[LineReferences]


class ReadLineReferences(Call[DeclaredLines]):
    """Asks line-gateway for the roles and workcenters that each of a company's lines names."""

    name = "read-line-references"

    company_id: str


class WorkcenterSites(Model):
    sites: dict[str, str]  # by workcenter


class ReadWorkcenterSites(Call[WorkcenterSites]):
    """Asks outbox-sender for a company's workcenters."""

    name = "read-workcenter-sites"

    company_id: str
