"""Adds Postgres's timeline to the installation's home, so that the upgrade is not taken for a failover."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("UPDATE installation SET home = home || ':' || left(pg_walfile_name(pg_current_wal_lsn()), 8)")
