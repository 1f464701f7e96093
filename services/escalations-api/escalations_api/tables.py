"""The tables of escalations-api. Accounts and tokens are in the runtime's `identity` schema."""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Interval,
    LargeBinary,
    Numeric,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from floorline_contracts.mqtt import FAULT_MODES
from floorline_runtime.db.columns import Id, Time, company_id, created_at, id_column, new_metadata, sealed

metadata = new_metadata()

_PENDING = text("status = 'pending'")
_UNANSWERED = text("status IN ('cancelled', 'expired')")

escalations = Table(
    "escalations",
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
    Column("creator_facets", ARRAY(Text), nullable=False),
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
    Column("outcome", Id),
    Column("parked_by", Text, nullable=False),
    Column("creator_id", Id),
    Column("item_count", Integer, nullable=False),
    Column("item_bytes", BigInteger, nullable=False),
    Column("correlation_id", Id, nullable=False, index=True),
    created_at(),
    Column("expires_at", Time),
    Column("escalates_at", Time),
    Column("ladder", JSON),
    Column("ladder_began_at", Time),
    Column("next_step_at", Time),
    Column("escalated_to", ARRAY(Text), nullable=False, server_default="{}"),
    Column("trouble", Id),
    Column("ended_at", Time),
    # See domain/journal.py. The defaults describe an escalation whose whole history is in `history`.
    Column("journal", LargeBinary, nullable=False, server_default=""),
    Column("journal_full", Boolean, nullable=False, server_default="true"),
    # The next deadline, which the timer polls for. A claim postpones automatic reassignment.
    Column(
        "due_at",
        Time,
        Computed(
            "CASE WHEN ended_at IS NULL"
            " THEN least(expires_at, next_step_at, coalesce(claimed_until, escalates_at))"
            " ELSE NULL::timestamp with time zone END",  # as Postgres spells it, for Alembic to compare
            persisted=True,
        ),
    ),
    UniqueConstraint("key", "company_id", name="one_escalation_per_key"),
    CheckConstraint("status IN ('pending', 'resolved', 'cancelled', 'expired')", name="status_is_known"),
    CheckConstraint("(status = 'pending') = (ended_at IS NULL)", name="only_an_ended_escalation_has_an_end"),
    CheckConstraint("(status = 'resolved') = (resolved_by IS NOT NULL)", name="an_answer_has_an_author"),
    CheckConstraint("(claimed_by IS NULL) = (claimed_until IS NULL)", name="a_claim_has_an_end"),
    Index("escalations_by_role", "company_id", "role", "id"),
    Index("escalations_by_type", "company_id", "type", "id"),
    Index("escalations_by_creator", "creator_id", postgresql_where=text("creator_id IS NOT NULL")),
    Index("unanswered_escalations", "company_id", "status", "id", postgresql_where=_UNANSWERED),
    Index("saved_answers", "company_id", "id", postgresql_where=text("outcome = 'saved'")),
    Index("escalations_by_urgency", "company_id", "priority", "id", postgresql_where=_PENDING),
    Index(
        "escalations_by_role_and_urgency", "company_id", "role", "priority", "id", postgresql_where=_PENDING
    ),
    Index("escalations_by_due_time", "due_at", postgresql_where=text("due_at IS NOT NULL")),
    Index("escalated_escalations", "company_id", "status", postgresql_where=text("escalated_to <> '{}'")),
    Index("escalations_by_trouble", "company_id", "trouble", postgresql_where=text("trouble IS NOT NULL")),
    Index("escalations_by_end", "ended_at", postgresql_where=text("ended_at IS NOT NULL")),
    Index(
        "escalations_by_facets",
        "metadata",
        postgresql_using="gin",
        postgresql_ops={"metadata": "jsonb_path_ops"},
        # In kB. Every search reads GIN's whole pending list, which by default grows to 4 MB.
        postgresql_with={"gin_pending_list_limit": 256},
    ),
)

# With `history`, what did not fit in an escalation's journal.
items = Table(
    "items",
    metadata,
    Column("escalation_id", Id, ForeignKey("escalations.id", ondelete="CASCADE"), primary_key=True),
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
    Column("escalation_id", Id, ForeignKey("escalations.id", ondelete="CASCADE"), primary_key=True),
    Column("position", BigInteger, Identity(), primary_key=True),
    Column("action", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("detail", JSON, nullable=False),
    Column("at", Time, nullable=False),
)

# The production log. Only retention/ removes from it, and log/partitions.py makes a partition for each month.
facts = Table(
    "facts",
    metadata,
    Column("position", BigInteger, Identity(), nullable=False),
    Column("step_id", BigInteger),
    Column("occurred_at", Time, nullable=False),
    Column("recorded_at", Time, nullable=False),
    Column("clock_wrong", Boolean, nullable=False),
    Column("kind", Id, nullable=False),
    company_id(),
    Column("unit_id", Id),
    Column("site_id", Id),
    Column("line_id", Id),
    Column("station", Text),
    Column("by", Text, nullable=False),
    Column("correlation_id", Id),
    Column("body", JSON, nullable=False),
    Index("facts_by_unit", "company_id", "unit_id"),
    Index(
        "work_by_machine",
        *("company_id", "site_id", "line_id", "station", "occurred_at"),
        postgresql_where=text("kind = 'worked'"),
    ),
    Index("scrap_by_time", "company_id", "occurred_at", postgresql_where=text("kind = 'scrapped'")),
    postgresql_partition_by="RANGE (recorded_at)",
)

# One station's work on one unit. Whoever adds a fact to a step locks this row, and counts the fact in it.
work_steps = Table(
    "work_steps",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", Integer, nullable=False),
    company_id(),
    Column("unit_id", Id, nullable=False),
)

# Which steps consumed each lot, after corrections. It has all that a recall shows, so none reads `facts`.
lot_uses = Table(
    "lot_uses",
    metadata,
    company_id(primary_key=True),
    Column("lot", Id, primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("step_id", BigInteger, primary_key=True),
    Column("occurred_at", Time, nullable=False),
    Column("recorded_at", Time, nullable=False),
    Column("clock_wrong", Boolean, nullable=False),
    Column("materials", ARRAY(Text), nullable=False),
    Column("site_id", Id),
    Column("line_id", Id),
    Column("station", Text),
    Index("uses_by_unit", "company_id", "unit_id"),
)

# Every lot that was ever named, under each key of domain/spelling.py, so that a recall finds near spellings.
lots = Table(
    "lots",
    metadata,
    company_id(primary_key=True),
    Column("normalized", Id, primary_key=True),
    Column("lot", Id, primary_key=True),
)

# The steps whose lots are unknown.
doubts = Table(
    "doubts",
    metadata,
    Column("step_id", BigInteger, primary_key=True, autoincrement=False),
    company_id(),
    Column("job", Id, nullable=False),  # a `JobKey`
    Column("unit_id", Id, nullable=False),
    Column("site_id", Id),
    Column("line_id", Id),
    Column("station", Text),
    Column("operator_role", Id, nullable=False),
    Column("correlation_id", Id),
    Column("occurred_at", Time, nullable=False),
    Index("doubts_by_job", "company_id", "job"),
)

unit_names = Table(
    "unit_names",
    metadata,
    company_id(primary_key=True),
    Column("name", Id, primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Index("names_by_unit", "company_id", "unit_id"),
)

# The containers that machines are filling. Their facts have only the quantity at which each lot came in.
container_levels = Table(
    "container_levels",
    metadata,
    company_id(primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("quantity", BigInteger, nullable=False),
)

# Boxes and pallets. One that has been emptied stays.
packages = Table(
    "packages",
    metadata,
    company_id(primary_key=True),
    id_column(),
    Column("packed_in", Id),
    Index("packages_by_outer", "company_id", "packed_in", postgresql_where=text("packed_in IS NOT NULL")),
)

# The package that each unit is directly in.
packed_units = Table(
    "packed_units",
    metadata,
    company_id(primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("package_id", Id, nullable=False),
    Index("units_by_package", "company_id", "package_id"),
)

stops = Table(
    "stops",
    metadata,
    company_id(primary_key=True),
    id_column(),
    Column("site_id", Id),
    Column("line_id", Id),
    Column("machine", Text),
    Column("cause", Text),
    Column("reason", Text),
    Column("asked_at", Time, nullable=False),  # the first time
    Column("decided_at", Time),  # a person's last decision
    Column("open_asks", Integer, nullable=False),  # how many of its escalations are pending
    Index("stops_by_time", "company_id", "asked_at"),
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
    Column("replaced_container", Id),  # its first container on this route, once it has another
    Index("units_by_container", "company_id", "container", "started_at"),
    Index(
        "units_by_replaced_container",
        "company_id",
        "replaced_container",
        postgresql_where=text("replaced_container IS NOT NULL"),
    ),
    Index("units_by_carrier", "company_id", "carrier_id", "started_at"),
    Index(
        "units_by_end",
        "company_id",
        "since",
        postgresql_where=text("status IN ('done', 'manual', 'scrapped')"),
    ),
)

holds = Table(
    "holds",
    metadata,
    id_column(),
    company_id(),
    Column("key", Id),
    Column("request_digest", Text, nullable=False),  # tells a repeat from another use of its key
    Column("lot", Id),
    Column("reason", Text, nullable=False),
    Column("by", Text, nullable=False),
    # Where its author has the role quality, so that an alert about it reaches her.
    Column("site_id", Id),
    Column("line_id", Id),
    created_at(),
    Column("revision", Integer, nullable=False),
    Column("applied", JSONB, nullable=False),  # the revision that each enforcer has reached
    # The latest revision that all enforcers had applied when the log was then seen to be caught up.
    Column("confirmed_revision", Integer, nullable=False),
    Column("unconfirmed_since", Time),
    Column("ended_at", Time),
    Column("ended_by", Text),
    Column("decision", Text),
    Column("note", Text),
    UniqueConstraint("company_id", "key", name="one_hold_per_key"),
    Index("open_holds", "company_id", postgresql_where=text("ended_at IS NULL")),
    Index("unconfirmed_holds", "unconfirmed_since", postgresql_where=text("unconfirmed_since IS NOT NULL")),
)

# Every unit that a hold has covered. It is held for as long as it has no `decision`.
hold_units = Table(
    "hold_units",
    metadata,
    Column("hold_id", Id, ForeignKey("holds.id"), primary_key=True),
    Column("unit_id", Id, primary_key=True),
    company_id(),
    created_at("held_at"),
    # As the enforcers were last told.
    Column("containers", ARRAY(Text), nullable=False, server_default="{}"),
    Column("packages", ARRAY(Text), nullable=False, server_default="{}"),
    # Where it was last worked. This is its place if it has been on no route.
    Column("site_id", Id),
    Column("line_id", Id),
    Column("station", Text),
    Column("found_by", Text),
    Column("found_at", Time),
    Column("decision", Text),
    Column("note", Text),
    Column("released_by", Text),
    Column("released_at", Time),
    Column("release_revision", Integer),
    Column("release_applied_at", Time),  # by line-gateway
    Index("holds_by_unit", "company_id", "unit_id"),
    Index("held_units", "company_id", postgresql_where=text("decision IS NULL")),
)

# Every machine that the log has facts about, or that a line file has named.
machines = Table(
    "machines",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # `MachineKey.id`
    company_id(),
    Column("site_id", Id, nullable=False),
    Column("line_id", Id, nullable=False),
    Column("machine_id", Id, nullable=False),
    Column("removed_at", Time),
    Column("observed_until", Time),  # when line-gateway last vouched for its mode
    # How far its `shift_totals` hold: see oee/totals.py.
    Column("totalled_until", Time),
    Column("changed_from", Time),
    Column("totalling_run", BigInteger),
    # Which of its stops oee/questions.py has yet to look at, and when.
    Column("review_from", Time),
    Column("review_at", Time),
    Index("machines_by_line", "company_id", "site_id", "line_id"),
)

downtime_rules = Table(
    "downtime_rules",
    metadata,
    company_id(primary_key=True),
    Column("site_id", Id, primary_key=True),
    Column("line_id", Id, primary_key=True),
    Column("ask_after", Interval, nullable=False),
    Column("reasons", ARRAY(Text), nullable=False),
    Column("operator_role", Text, nullable=False),
    Column("supervisor_role", Text, nullable=False),
)

# Each mode holds until the next by time, so a late change needs no other row to be rewritten.
machine_modes = Table(
    "machine_modes",
    metadata,
    Column("machine", BigInteger, primary_key=True),
    Column("at", Time, primary_key=True),
    Column("mode", Text, nullable=False),
    Column("hint", Text),
    Index("faults_by_time", "machine", "at", postgresql_where=text(f"mode IN {FAULT_MODES}")),
)

# Each row is a `StopNote`.
stop_notes = Table(
    "stop_notes",
    metadata,
    Column("machine", BigInteger, primary_key=True),
    Column("at", Time, primary_key=True),
    Column("asked", Boolean, nullable=False, server_default="false"),
    Column("split", Boolean, nullable=False, server_default="false"),
    Column("reason", Text),
    Column("by", Text),
    Column("given_at", Time),
)

part_counts = Table(
    "part_counts",
    metadata,
    Column("machine", BigInteger, primary_key=True),
    Column("minute", Time, primary_key=True),
    Column("ideal_sec", Double, nullable=False),
    Column("good", Numeric, nullable=False),
    Column("reject", Numeric, nullable=False),
    Column("unrated", Numeric, nullable=False),  # how many of the parts had no ideal cycle time
)

# The work step in which a machine first rejected a unit.
first_rejects = Table(
    "first_rejects",
    metadata,
    Column("machine", BigInteger, primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("step_id", BigInteger, nullable=False),
    Column("at", Time, nullable=False),
)

# Each row is a `PeriodTotals`. A period in which nothing is known has none.
shift_totals = Table(
    "shift_totals",
    metadata,
    Column("machine", BigInteger, primary_key=True),
    Column("start", Time, primary_key=True),
    Column("run_sec", Double, nullable=False),
    Column("down_sec", Double, nullable=False),
    Column("small_stop_sec", Double, nullable=False),
    Column("small_stops", Integer, nullable=False),
    Column("good", Numeric, nullable=False),
    Column("reject", Numeric, nullable=False),
    Column("ideal_sec", Double),
    Column("reasons", JSON),
)

# Every version of each site's time zone and shifts, so that a change leaves past shifts as they were.
calendars = Table(
    "calendars",
    metadata,
    company_id(primary_key=True),
    Column("site_id", Id, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("updated_at", Time, nullable=False),
    Column("time_zone", Text, nullable=False),
    Column("shifts", JSON, nullable=False),
)

# Each line's `LadderRules`, as line-gateway declared them.
line_ladders = Table(
    "line_ladders",
    metadata,
    company_id(primary_key=True),
    Column("site_id", Id, primary_key=True),
    Column("line_id", Id, primary_key=True),
    Column("rules", JSON, nullable=False),
)

# For each `Horizon`, the time before which records may have been pruned.
horizons = Table(
    "horizons", metadata, Column("name", Id, primary_key=True), Column("pruned_before", Time, nullable=False)
)

# The sizes of the database and its tables in each recent hour, in bytes.
size_samples = Table(
    "size_samples",
    metadata,
    Column("at", Time, primary_key=True),
    Column("total", BigInteger, nullable=False),
    Column("tables", JSON, nullable=False),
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

# Each company's OpenID provider, for single sign-on.
sign_on_providers = Table(
    "sign_on_providers",
    metadata,
    company_id(primary_key=True),
    Column("name", Text, nullable=False),
    Column("issuer", Text, nullable=False),
    Column("client_id", Text, nullable=False),
    sealed("sealed_client_secret", nullable=False),
    Column("scopes", ARRAY(Text), nullable=False),
    Column("groups_claim", Text, nullable=False),
    Column("groups", JSON, nullable=False),
)

# Counts of recent failed password attempts, for accounts/throttle.py.
sign_in_tries = Table(
    "sign_in_tries",
    metadata,
    Column("key", Id, primary_key=True),
    Column("tries", Integer, nullable=False),
    created_at("last_at"),
    Column("next_at", Time, nullable=False),
    Index("sign_in_tries_by_age", "last_at"),
)
