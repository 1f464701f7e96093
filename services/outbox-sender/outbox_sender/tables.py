"""outbox-sender's tables."""

from typing import get_args

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Numeric,
    Table,
    Text,
    false,
    literal_column,
    text,
)

from floorline_contracts.writes import DEFAULT_ERP_NAME, State
from floorline_runtime.db.columns import Id, Time, company_id, created_at, id_column, new_metadata, sealed
from outbox_sender.domain.states import FINAL

metadata = new_metadata()

#: The entries that retention may delete. It has no parameters, so that every plan can use the partial index.
IS_FINAL = literal_column(f"state IN {FINAL}", Boolean)


def _index_where_not_null(column: str) -> Index:
    return Index(None, "company_id", column, "id", postgresql_where=text(f"{column} IS NOT NULL"))


entries = Table(
    "entries",
    metadata,
    id_column(),
    company_id(),
    Column("seq", BigInteger, Identity(), nullable=False),  # the order of submission
    Column("lane", Id, nullable=False),  # a LaneKey
    Column("subjects", ARRAY(Text)),  # the lane of each container and master unit that a move names
    Column("key", Text),
    Column("key_digest", Id),
    Column("body_digest", Id),
    Column("kind", Id, nullable=False),
    Column("surface", Text, nullable=False),
    Column("submitted_by", Text),
    Column("user_name", Text, nullable=False),
    Column("site_id", Id),
    Column("workcenter", Id),
    Column("plex_code", Text),
    Column("status_key", BigInteger),
    Column("event_key", BigInteger),
    Column("detail_reason_key", BigInteger),
    Column("unit_id", Id),
    Column("container", Id),
    Column("master_unit", Id),
    Column("containers", ARRAY(Text)),
    Column("material_request", Id),
    Column("transport_order", Id),
    Column("correlation_id", Id, nullable=False),
    Column("version", Integer, nullable=False),  # for optimistic locking
    Column("state", Id, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("tries", Integer, nullable=False),  # attempts since it was submitted, or last retried by a person
    Column("request", JSON, nullable=False),  # with this attempt's patches
    Column("base_request", JSON),  # what each attempt starts from; null if the first release did not keep it
    Column("hooks_ran", Boolean, nullable=False),  # in this attempt
    Column("notes", ARRAY(Text), nullable=False),
    Column("result", Text, nullable=False),
    Column("approved_by", Text),
    Column("broken_rule", Text),
    Column("waived", ARRAY(Text), nullable=False),
    Column("call_id", Text),  # the call to the ERP whose outcome has not been saved yet
    Column("deadline", Time),  # until when that call may be under way
    Column("due_at", Time),  # when its lane next processes it; null if it is not in its lane
    Column("erp_name", Text, nullable=False, server_default=DEFAULT_ERP_NAME),  # for its messages
    Column("script_id", Text),  # the script that made its last call; null for a call to Plex
    Column("unanswered_finds", Integer, nullable=False, server_default="0"),  # since that call
    Column("data_source_id", BigInteger),
    Column("transaction_no", Text),
    Column("serial_no", Text),
    Column("read_back", JSON),
    Column("answer", JSON),  # the `context.result` of its after hooks
    created_at(),
    created_at("updated_at"),
    CheckConstraint(f"state IN {get_args(State)}", name="entries_state_is_known"),
    CheckConstraint(
        "state = 'unconfirmed' OR (state IN ('queued', 'sending')) = (due_at IS NOT NULL)",
        name="entries_are_due_while_open",
    ),
    CheckConstraint(
        "state <> 'sending' OR (call_id IS NOT NULL AND deadline IS NOT NULL AND hooks_ran)",
        name="entries_leave_hooked_and_with_a_deadline",
    ),
    Index("entries_one_call_a_lane", "lane", unique=True, postgresql_where=text("state = 'sending'")),
    Index("entries_key_once", "key_digest", unique=True, postgresql_where=text("key_digest IS NOT NULL")),
    Index("entries_due", "lane", text("state DESC"), "seq", postgresql_where=text("due_at IS NOT NULL")),
    Index("entries_statuses", "lane", "seq", postgresql_where=text("kind = 'status'")),
    Index(
        None,
        "subjects",
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
        postgresql_where=text("subjects IS NOT NULL"),
    ),
    Index(
        "entries_builds",
        "company_id",
        text("lower(master_unit)"),
        postgresql_where=text("kind = 'master_unit_build'"),
    ),
    # For retention. It is partial, so an entry is added to it once, by its last state change.
    Index("entries_final", "updated_at", postgresql_where=text(IS_FINAL.name)),
    Index(None, "company_id", "id"),
    Index(None, "company_id", "kind", "id"),
    Index(None, "state", "company_id", "id"),
    Index(None, "company_id", "correlation_id"),
    *map(
        _index_where_not_null, ("workcenter", "unit_id", "container", "material_request", "transport_order")
    ),
)

# Each entry's history.
steps = Table(
    "steps",
    metadata,
    Column("entry_id", ForeignKey(entries.c.id, ondelete="CASCADE"), primary_key=True),
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("state", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("result", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("request", JSON),  # null in a step that the first release stored
    created_at("at"),
)

# The entries that each digest gathers. `kind` and `subject` are its alert's.
digest_items = Table(
    "digest_items",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    company_id(),
    Column("entry_id", ForeignKey(entries.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("kind", Id, nullable=False),
    Column("subject", Id, nullable=False),
    Column("detail", Text),
    Column("withdrawn", Boolean, nullable=False, server_default=false()),
    Column("shown_in", BigInteger),  # the digest's first revision with it; null until the next review
    Index(None, "company_id", "kind", "subject", "id"),
    Index("digest_items_unshown", "id", postgresql_where=text("shown_in IS NULL")),
)

workcenters = Table(
    "workcenters",
    metadata,
    company_id(primary_key=True),
    id_column(),
    Column("site_id", Id, nullable=False),
    Column("plex_key", BigInteger),
    Column("plex_code", Text),
    Column("active", Boolean, nullable=False),
    Column("require_operator", Boolean, nullable=False),
    Column("max_quantity", Numeric),
    Column("approve", ARRAY(Text), nullable=False),
    Column("statuses", JSON, nullable=False),
    Column("scrap_reasons", ARRAY(Text), nullable=False),
)

# Each company's connection to its ERP.
connections = Table(
    "connections",
    metadata,
    company_id(primary_key=True),
    Column("name", Text, nullable=False, server_default=DEFAULT_ERP_NAME),
    Column("timeout_sec", Numeric, nullable=False),
    Column("concurrency", Integer, nullable=False),
    Column("container_statuses", JSON),
    # The configuration revision at which a person last saved it, or asked for its credentials to be tried.
    Column("credentials_revision", BigInteger, nullable=False, server_default="0"),
    Column("signed_in", Boolean, nullable=False, server_default=false()),  # at least once since it was saved
    Column("script_id", Text),  # null for Plex, which alone has the columns that follow
    Column("base_url", Text),
    Column("username", Text),
    sealed("sealed_password", nullable=True),
    Column("data_sources", JSON),
)

# Quality holds, as escalations-api has reported them.
holds = Table(
    "holds",
    metadata,
    company_id(primary_key=True),
    id_column(),
    Column("reason", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("changes_stored", Integer, nullable=False),  # less than `revision` while one is a dead letter
    Column("ended", Boolean, nullable=False),
    Column("ack_due", Boolean, nullable=False),  # `HoldApplied` has yet to be emitted for `revision`
    Column("awaited_moves", ARRAY(Text)),  # whose calls it waits for; null until they have been looked for
    Index("holds_ack_due", "id", postgresql_where=text("ack_due")),
)

# Each name by which a move can refer to something that is held. A release deletes its units' names.
held_names = Table(
    "held_names",
    metadata,
    company_id(primary_key=True),
    Column("hold_id", Id, primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("kind", Id, primary_key=True),
    Column("name", Id, primary_key=True),  # `spelling`, normalized
    Column("spelling", Text, nullable=False),
    Index(None, "company_id", "name"),
)

# Each container that at least one hold covers.
held_containers = Table(
    "held_containers",
    metadata,
    company_id(primary_key=True),
    Column("name", Id, primary_key=True),
    Column("spelling", Text, nullable=False),
    Column("hold_id", Id, nullable=False),  # its first hold
    Column("status_queued", Boolean, nullable=False, server_default=false()),
    Column("decisions", ARRAY(Text), nullable=False, server_default="{}"),  # of the holds that have gone
    Index("held_containers_unqueued", "company_id", postgresql_where=text("NOT status_queued")),
)

# The workcenters that each line's file names, as line-gateway last reported. They need not exist here.
line_workcenters = Table(
    "line_workcenters",
    metadata,
    company_id(primary_key=True),
    Column("site_id", Id, primary_key=True),
    Column("workcenter", Id, primary_key=True),
    Column("line_id", Id, primary_key=True),
)

pauses = Table(
    "pauses",
    metadata,
    company_id(primary_key=True),
    Column("by", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("after_restore", Boolean, nullable=False, server_default=false()),
    created_at("since"),
)

outages = Table(
    "outages",
    metadata,
    company_id(primary_key=True),
    Column("reason", Text, nullable=False),
    Column("credentials", Boolean, nullable=False),
    Column("blocking", Boolean, nullable=False),  # false once a probe has succeeded
    created_at("since"),
    created_at("probe_at"),
)

# The restores of a backup for which the companies have already been paused.
restores = Table("restores", metadata, Column("epoch", Id, primary_key=True))
