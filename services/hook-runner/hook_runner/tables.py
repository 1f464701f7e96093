"""hook-runner's database tables."""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from floorline_runtime.db.columns import Id, Time, company_id, created_at, id_column, new_metadata, sealed

metadata = new_metadata()

# A counter for each company, so that a removed hook's number is never used again.
hook_numbers = Table(
    "hook_numbers",
    metadata,
    company_id(primary_key=True),
    Column("last_number", Integer, nullable=False),
)

scripts = Table(
    "scripts",
    metadata,
    id_column(),
    company_id(),
    Column("name", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("functions", ARRAY(Text), nullable=False, server_default="{main}"),
    Column("version", Integer, nullable=False),
    Column("time_limit_sec", Integer, nullable=False),
    Column("active", Boolean, nullable=False),
    created_at(),
    created_at("updated_at"),
    Index(None, "company_id", "id"),
)

script_versions = Table(
    "script_versions",
    metadata,
    Column("script_id", Id, ForeignKey("scripts.id", ondelete="CASCADE"), primary_key=True),
    Column("version", Integer, primary_key=True),
    company_id(),
    Column("source", Text, nullable=False),
    Column("saved_by", Text, nullable=False),
    created_at(),
)

hooks = Table(
    "hooks",
    metadata,
    id_column(),
    company_id(),
    Column("number", Integer, nullable=False),
    Column("position", Integer, nullable=False),
    Column("transaction", Id, nullable=False),
    Column("when", Id, nullable=False),
    Column("script_id", Id, ForeignKey("scripts.id"), nullable=False, index=True),
    Column("note", Text),
    Column("required", Boolean, nullable=False),
    Column("time_limit_sec", Integer, nullable=False),
    Column("enabled", Boolean, nullable=False),
    created_at(),
    UniqueConstraint("company_id", "number"),
    CheckConstraint("time_limit_sec BETWEEN 1 AND 30", name="hooks_time_limit_is_1_to_30"),
)

# What the before hooks decided for each attempt, so that a repeated call does not run them again.
verdicts = Table(
    "verdicts",
    metadata,
    company_id(primary_key=True),
    Column("ref", Id, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("verdict", JSON, nullable=False),
    created_at(),
    Index(None, "created_at"),
)

# Each attempt's run of an ERP script's `book`. erp/attempts.py explains the columns.
erp_attempts = Table(
    "erp_attempts",
    metadata,
    company_id(primary_key=True),
    Column("ref", Id, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("call_ids", ARRAY(Text), nullable=False),
    Column("deadline", Time, nullable=False),
    Column("closed", Boolean, nullable=False),
    Column("reply", JSON),
    Column("script_version", Integer),
    created_at(),
    Index(None, "created_at"),
)

# A copy of outbox-sender's choice of script, which is null for a company that has none.
erp_connections = Table("erp_connections", metadata, company_id(primary_key=True), Column("script_id", Id))

site_time_zones = Table(
    "site_time_zones",
    metadata,
    company_id(primary_key=True),
    Column("site_id", Id, primary_key=True),
    Column("time_zone", Text, nullable=False),
)

# The queue of after hooks: one row for each sent write or move, with the hooks that have yet to run on it.
after_jobs = Table(
    "after_jobs",
    metadata,
    id_column(),
    company_id(),
    Column("lane", Id, nullable=False),
    Column("hook_ids", ARRAY(Text), nullable=False),
    Column("hooked", JSON, nullable=False),  # a HookTarget
    Column("result", JSON, nullable=False),
    Column("correlation_id", Id),
    created_at(),
    Index(None, "lane", "id"),
)

# Executions outlive their scripts and hooks, so they have no foreign keys.
executions = Table(
    "executions",
    metadata,
    id_column(),
    company_id(),
    Column("tag", Id, nullable=False),
    Column("event", Id, nullable=False),
    Column("ref", Id, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("test", Boolean, nullable=False),
    Column("hook_id", Id),
    Column("hook_number", Integer),
    Column("script_id", Id),
    Column("script_name", Text, nullable=False),
    Column("script_version", Integer),
    Column("outcome", Id, nullable=False),
    Column("input", JSON, nullable=False),
    Column("console", JSON, nullable=False),
    Column("output", JSON),
    Column("error", Text),
    Column("effects", JSON, nullable=False),
    Column("duration_ms", BigInteger, nullable=False),
    Column("correlation_id", Id),
    created_at(),
    Index(None, "company_id", "id"),
    Index(None, "script_id", "id"),
    Index(None, "ref"),
    Index(None, "correlation_id"),
    Index(None, "created_at"),
    Index("executions_failed_idx", "company_id", "id", postgresql_where=text("outcome = 'failed'")),
)

script_secrets = Table(
    "script_secrets",
    metadata,
    company_id(primary_key=True),
    Column("name", Id, primary_key=True),
    sealed("sealed"),
    created_at("updated_at"),
)

allowed_hosts = Table(
    "allowed_hosts",
    metadata,
    company_id(primary_key=True),
    Column("name", Id, primary_key=True),
    Column("note", Text),
    created_at("updated_at"),
)

email_templates = Table(
    "email_templates",
    metadata,
    company_id(primary_key=True),
    Column("name", Id, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("text", Text),
    Column("html", Text),
    created_at("updated_at"),
)

emails = Table(
    "emails",
    metadata,
    id_column(),
    company_id(),
    Column("execution_id", Id),
    Column("template", Text),
    Column("to", ARRAY(Text), nullable=False),
    Column("undelivered", ARRAY(Text), nullable=False),
    Column("subject", Text, nullable=False),
    Column("text", Text),
    Column("html", Text),
    Column("state", Id, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("next_attempt_at", Time, nullable=False),
    Column("result", Text, nullable=False),
    Column("correlation_id", Id),
    created_at(),
    CheckConstraint("state IN ('queued', 'sent', 'failed')", name="emails_state_is_known"),
    Index(None, "company_id", "id"),
    Index(None, "correlation_id"),
    Index(None, "created_at"),
    Index("emails_due_idx", "company_id", "next_attempt_at", postgresql_where=text("state = 'queued'")),
)
