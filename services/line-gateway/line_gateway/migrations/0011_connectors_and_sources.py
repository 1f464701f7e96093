"""Connectors and sources."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "connector_requests",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("connector", sa.Text(collation="C"), nullable=False),
        sa.Column("request", sa.LargeBinary(), nullable=False),
        sa.Column("answer", postgresql.JSON(astext_type=sa.Text()), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("connector_requests_pkey")),
    )
    op.create_index(
        op.f("connector_requests_created_at_idx"), "connector_requests", ["created_at"], unique=False
    )
    op.create_table(
        "connectors",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("past_run_ids", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("problems", postgresql.JSON(astext_type=sa.Text()), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("connectors_pkey")),
    )
    op.create_index(op.f("connectors_seen_at_idx"), "connectors", ["seen_at"], unique=False)
    op.create_table(
        "trusted_certificates",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("trusted_certificates_pkey")),
    )
    op.create_index(
        op.f("trusted_certificates_company_id_server_fingerprint_idx"),
        "trusted_certificates",
        ["company_id", "server", "fingerprint"],
        unique=True,
    )
    op.create_table(
        "connector_lines",
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("has_sources", sa.Boolean(), nullable=False),
        sa.Column("token_id", sa.Text(collation="C"), nullable=True),
        sa.Column("token_hash", sa.LargeBinary(), nullable=True),
        sa.Column("connector", sa.Text(collation="C"), nullable=True),
        sa.Column("connector_token_id", sa.Text(collation="C"), nullable=True),
        sa.Column("term", sa.Text(), nullable=True),
        sa.Column("fence_input", sa.BigInteger(), nullable=True),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["line"], ["lines.id"], name=op.f("connector_lines_line_fkey")),
        sa.PrimaryKeyConstraint("line", name=op.f("connector_lines_pkey")),
        sa.UniqueConstraint("token_hash", name=op.f("connector_lines_token_hash_key")),
    )
    op.create_table(
        "source_passwords",
        sa.Column("line", sa.Text(collation="C"), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("password", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["line"], ["lines.id"], name=op.f("source_passwords_line_fkey")),
        sa.PrimaryKeyConstraint("line", "account", name=op.f("source_passwords_pkey")),
    )
    op.add_column(
        "logins", sa.Column("for_connector", sa.Boolean(), server_default=sa.text("false"), nullable=False)
    )
