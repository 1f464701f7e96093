"""Records whether an answer has been carried out."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("escalations", sa.Column("outcome", sa.Text(collation="C"), nullable=True))
    op.create_index(
        "saved_answers", "escalations", ["company_id", "id"], postgresql_where=sa.text("outcome = 'saved'")
    )
