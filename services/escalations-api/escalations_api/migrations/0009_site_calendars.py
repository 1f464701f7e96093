"""Adds the versions of each site's calendar."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE calendars (
            company_id text COLLATE "C",
            site_id text COLLATE "C",
            version integer,
            updated_at timestamptz NOT NULL,
            time_zone text NOT NULL,
            shifts json NOT NULL,
            PRIMARY KEY (company_id, site_id, version)
        )
    """)
