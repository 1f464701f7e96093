"""Keep each company's revision in the runtime's `config_revisions`, in place of `rosters`."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("LOCK rosters")
    op.execute("INSERT INTO config_revisions (company_id, revision) SELECT company_id, revision FROM rosters")
    op.drop_table("rosters")
