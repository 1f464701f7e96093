"""Scripts, hooks, executions and mail."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "after_jobs",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("lane", sa.Text(collation="C"), nullable=False),
        sa.Column("hook_ids", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("hooked", sa.JSON(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=False),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("after_jobs_pkey")),
    )
    op.create_index(op.f("after_jobs_lane_id_idx"), "after_jobs", ["lane", "id"], unique=False)
    op.create_table(
        "allowed_hosts",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "name", name=op.f("allowed_hosts_pkey")),
    )
    op.create_table(
        "email_templates",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("html", sa.Text(), nullable=True),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "name", name=op.f("email_templates_pkey")),
    )
    op.create_table(
        "emails",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("execution_id", sa.Text(collation="C"), nullable=False),
        sa.Column("template", sa.Text(), nullable=False),
        sa.Column("to", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("undelivered", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("html", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("next_attempt_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint("state IN ('queued', 'sent', 'failed')", name="emails_state_is_known"),
        sa.PrimaryKeyConstraint("id", name=op.f("emails_pkey")),
    )
    op.create_index(op.f("emails_company_id_id_idx"), "emails", ["company_id", "id"], unique=False)
    op.create_index(op.f("emails_correlation_id_idx"), "emails", ["correlation_id"], unique=False)
    op.create_index(op.f("emails_created_at_idx"), "emails", ["created_at"], unique=False)
    op.create_index(
        "emails_due_idx",
        "emails",
        ["company_id", "next_attempt_at"],
        unique=False,
        postgresql_where=sa.text("state = 'queued'"),
    )
    op.create_table(
        "executions",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("tag", sa.Text(collation="C"), nullable=False),
        sa.Column("event", sa.Text(collation="C"), nullable=False),
        sa.Column("ref", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("test", sa.Boolean(), nullable=False),
        sa.Column("hook_id", sa.Text(collation="C"), nullable=True),
        sa.Column("hook_number", sa.Integer(), nullable=True),
        sa.Column("script_id", sa.Text(collation="C"), nullable=True),
        sa.Column("script_name", sa.Text(), nullable=False),
        sa.Column("script_version", sa.Integer(), nullable=True),
        sa.Column("outcome", sa.Text(collation="C"), nullable=False),
        sa.Column("input", sa.JSON(), nullable=False),
        sa.Column("console", sa.JSON(), nullable=False),
        sa.Column("output", sa.JSON(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("effects", sa.JSON(), nullable=False),
        sa.Column("duration_ms", sa.BigInteger(), nullable=False),
        sa.Column("correlation_id", sa.Text(collation="C"), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("executions_pkey")),
    )
    op.create_index(op.f("executions_company_id_id_idx"), "executions", ["company_id", "id"], unique=False)
    op.create_index(op.f("executions_correlation_id_idx"), "executions", ["correlation_id"], unique=False)
    op.create_index(op.f("executions_created_at_idx"), "executions", ["created_at"], unique=False)
    op.create_index(
        "executions_failed_idx",
        "executions",
        ["company_id", "id"],
        unique=False,
        postgresql_where=sa.text("outcome = 'failed'"),
    )
    op.create_index(op.f("executions_ref_idx"), "executions", ["ref"], unique=False)
    op.create_index(op.f("executions_script_id_id_idx"), "executions", ["script_id", "id"], unique=False)
    op.create_table(
        "script_secrets",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "name", name=op.f("script_secrets_pkey")),
    )
    op.create_table(
        "scripts",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("time_limit_sec", sa.Integer(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("scripts_pkey")),
    )
    op.create_index(op.f("scripts_company_id_id_idx"), "scripts", ["company_id", "id"], unique=False)
    op.create_table(
        "setups",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("revision", sa.Text(collation="C"), nullable=False),
        sa.Column("last_hook_number", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", name=op.f("setups_pkey")),
    )
    op.create_table(
        "verdicts",
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("ref", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("verdict", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("company_id", "ref", "attempt", name=op.f("verdicts_pkey")),
    )
    op.create_index(op.f("verdicts_created_at_idx"), "verdicts", ["created_at"], unique=False)
    op.create_table(
        "hooks",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("transaction", sa.Text(collation="C"), nullable=False),
        sa.Column("when", sa.Text(collation="C"), nullable=False),
        sa.Column("script_id", sa.Text(collation="C"), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("required", sa.Boolean(), nullable=False),
        sa.Column("time_limit_sec", sa.Integer(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint("time_limit_sec BETWEEN 1 AND 30", name="hooks_time_limit_is_1_to_30"),
        sa.ForeignKeyConstraint(["script_id"], ["scripts.id"], name=op.f("hooks_script_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("hooks_pkey")),
        sa.UniqueConstraint("company_id", "number", name=op.f("hooks_company_id_number_key")),
    )
    op.create_index(op.f("hooks_script_id_idx"), "hooks", ["script_id"], unique=False)
    op.create_table(
        "script_versions",
        sa.Column("script_id", sa.Text(collation="C"), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("company_id", sa.Text(collation="C"), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("saved_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["script_id"], ["scripts.id"], name=op.f("script_versions_script_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("script_id", "version", name=op.f("script_versions_pkey")),
    )
