"""Adds packages, and the indexes that find a unit's lots and a machine's measurements."""

from alembic import op

revision = "0007"
down_revision = "0006"

_STATEMENTS = """
CREATE TABLE packages (
    company_id text COLLATE "C",
    id text COLLATE "C",
    packed_in text COLLATE "C",
    PRIMARY KEY (company_id, id)
);
CREATE INDEX packages_by_outer ON packages (company_id, packed_in) WHERE packed_in IS NOT NULL;

CREATE TABLE packed_units (
    company_id text COLLATE "C",
    unit_id text COLLATE "C",
    package_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (company_id, unit_id)
);
CREATE INDEX units_by_package ON packed_units (company_id, package_id);

CREATE INDEX uses_by_unit ON lot_uses (company_id, unit_id);
CREATE INDEX work_by_machine ON facts (company_id, site_id, line_id, station, occurred_at)
    WHERE kind = 'worked'
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.execute(statement)
