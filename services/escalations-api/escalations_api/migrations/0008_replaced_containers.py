"""Keeps the container that a unit had on a route before the ERP gave it another."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute('ALTER TABLE unit_places ADD COLUMN replaced_container text COLLATE "C"')
    op.execute(
        "CREATE INDEX units_by_replaced_container ON unit_places (company_id, replaced_container)"
        " WHERE replaced_container IS NOT NULL"
    )
