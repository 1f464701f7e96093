from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    CheckConstraint,
    Column,
    Computed,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from floorline_runtime.db.columns import Id, Time, company_id, created_at, id_column, new_metadata

metadata = new_metadata()

_PENDING = text("status = 'pending'")
_UNANSWERED = text("status IN ('cancelled', 'expired')")

rows = Table(
    "rows",
    metadata,
    id_column(),
    company_id(),
    Column("key", Id, nullable=False),
    Column("role", Id, nullable=False),
    Column("type", Id, nullable=False),
    Column("subtype", Id),
    Column("description", Text),
    Column("priority", SmallInteger, nullable=False),
    Column("metadata", JSONB, nullable=False),
    Column("parked_facets", ARRAY(Text), nullable=False),
    Column("site_id", Id),
    Column("line_id", Id),
    Column("timeout", Text),
    Column("accumulate", JSON),
    Column("form_schema", JSON),
    Column("escalate", JSON),
    Column("status", Id, nullable=False),
    Column("claimed_by", Text),
    Column("claimant_id", Id),
    Column("claimed_until", Time),
    Column("resolved_by", Text),
    Column("resolution", JSON),
    Column("parked_by", Text, nullable=False),
    Column("parker_id", Id),
    Column("item_count", Integer, nullable=False),
    Column("item_bytes", BigInteger, nullable=False),
    Column("correlation_id", Id, nullable=False, index=True),
    created_at(),
    Column("expires_at", Time),
    Column("escalates_at", Time),
    Column("ended_at", Time),
    # When time alone will next change the row. A claim puts off its move to another role.
    Column(
        "due_at",
        Time,
        Computed(
            "CASE WHEN ended_at IS NULL THEN least(expires_at, coalesce(claimed_until, escalates_at))"
            " ELSE NULL::timestamp with time zone END",  # as Postgres spells it, for Alembic to compare
            persisted=True,
        ),
    ),
    UniqueConstraint("key", "company_id", name="one_row_per_key"),
    CheckConstraint("status IN ('pending', 'resolved', 'cancelled', 'expired')", name="status_is_known"),
    CheckConstraint("(status = 'pending') = (ended_at IS NULL)", name="only_an_ended_row_has_an_end"),
    CheckConstraint("(status = 'resolved') = (resolved_by IS NOT NULL)", name="an_answer_has_an_author"),
    CheckConstraint("(claimed_by IS NULL) = (claimed_until IS NULL)", name="a_claim_has_an_end"),
    Index("rows_by_role", "company_id", "role", "id"),
    Index("rows_by_type", "company_id", "type", "id"),
    Index("rows_by_parker", "parker_id", postgresql_where=text("parker_id IS NOT NULL")),
    Index("unanswered_rows", "company_id", "status", "id", postgresql_where=_UNANSWERED),
    Index("rows_by_urgency", "company_id", "priority", "id", postgresql_where=_PENDING),
    Index("rows_by_role_and_urgency", "company_id", "role", "priority", "id", postgresql_where=_PENDING),
    Index("rows_by_due_time", "due_at", postgresql_where=text("due_at IS NOT NULL")),
    Index("stops_by_time", "company_id", "created_at", postgresql_where=text("type = 'handoff-error'")),
    Index(
        "rows_by_facets",
        "metadata",
        postgresql_using="gin",
        postgresql_ops={"metadata": "jsonb_path_ops"},
        # Every search reads the whole list of entries not yet merged, which by default grows to 4 MB.
        postgresql_with={"gin_pending_list_limit": 256},
    ),
)

items = Table(
    "items",
    metadata,
    Column("row_id", Id, ForeignKey("rows.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Id, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("payload", JSON, nullable=False),
    Column("metadata", JSON, nullable=False),
    Column("by", Text, nullable=False),
    created_at(),
)

history = Table(
    "history",
    metadata,
    Column("row_id", Id, ForeignKey("rows.id", ondelete="CASCADE"), primary_key=True),
    Column("position", BigInteger, Identity(), primary_key=True),
    Column("action", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("detail", JSON, nullable=False),
    Column("at", Time, nullable=False),
)

# One unit's work at one station. It outlives the row that brought it.
trace_facts = Table(
    "trace_facts",
    metadata,
    company_id(primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),  # so that a fact carried over to a retry counts once
    Column("entry", JSON, nullable=False),
    Column("row_id", Id, nullable=False),
    Column("site_id", Id),
    Column("line_id", Id),
    Column("correlation_id", Id, nullable=False),
    Column("by", Text, nullable=False),
    Column("at", Time, nullable=False),
)

lot_uses = Table(
    "lot_uses",
    metadata,
    company_id(primary_key=True),
    Column("lot", Id, primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("materials", ARRAY(Text), nullable=False),
)

# Every lot that was consumed, filed so that a recall finds its other spellings.
lots = Table(
    "lots",
    metadata,
    company_id(primary_key=True),
    Column("likeness", Id, primary_key=True),
    Column("lot", Id, primary_key=True),
)

# Where line-gateway last said a unit is, on each route that it has taken.
unit_places = Table(
    "unit_places",
    metadata,
    company_id(primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("route_id", Id, primary_key=True),
    Column("site_id", Id, nullable=False),
    Column("line_id", Id, nullable=False),
    Column("order_ref", Text),
    Column("carrier_id", Id),
    Column("container", Id),
    Column("status", Id, nullable=False),
    Column("station", Text),
    Column("next_station", Text),
    Column("booking", JSON),
    Column("correlation_id", Id),
    Column("started_at", Time, nullable=False),
    Column("since", Time, nullable=False),  # when its status or station last changed
    Index("units_by_container", "company_id", "container", "started_at"),
    Index("units_by_carrier", "company_id", "carrier_id", "started_at"),
    Index(
        "units_by_end",
        "company_id",
        "since",
        postgresql_where=text("status IN ('done', 'manual', 'scrapped')"),
    ),
)

# Who is signed in at which station.
attendance = Table(
    "attendance",
    metadata,
    Column("user_id", Id, primary_key=True),
    company_id(),
    Column("station_id", Id, nullable=False),
    Column("site_id", Id),
    Column("line_id", Id),
    created_at("since"),
)

# Recent tries at a password that have not succeeded.
sign_in_tries = Table(
    "sign_in_tries",
    metadata,
    Column("who", Id, primary_key=True),
    Column("tries", Integer, nullable=False),
    created_at("last_at"),
    Column("next_at", Time, nullable=False),
)
