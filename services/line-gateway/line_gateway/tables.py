"""line-gateway's tables."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Numeric,
    Table,
    Text,
    false,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON

from floorline_runtime.db.columns import Id, company_id, created_at, id_column, new_metadata, sealed

metadata = new_metadata()

#: A line's id is its `LineKey`. A removed line's row is kept, so that its past routes can be read.
lines = Table(
    "lines",
    metadata,
    id_column(),
    company_id(),
    Column("file", JSON, nullable=False),
    Column("version", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("led_by", Text),
    created_at(),
    created_at("updated_at"),
    CheckConstraint("state IN ('active', 'removing', 'removed')", name="lines_state_is_known"),
    Index(None, "company_id"),
)

#: A machine's login at the broker. A revoked one keeps its row, with no password, so that it is also deleted
#: from a broker that still has it.
logins = Table(
    "logins",
    metadata,
    Column("line", Id, ForeignKey(lines.c.id), primary_key=True),
    Column("machine_id", Id, primary_key=True),
    Column("id", Id, nullable=False),
    company_id(),
    sealed("password", nullable=True),
    Column("installed", Boolean, nullable=False),
    Column("for_connector", Boolean, nullable=False, server_default=false()),
    created_at(),
)

#: Every connector that has called. An id is `built-in` or a line's id, a slash, and the connector's own id.
connectors = Table(
    "connectors",
    metadata,
    id_column(),
    Column("run_id", Text, nullable=False),  # of its process
    Column("past_run_ids", ARRAY(Text), nullable=False, server_default="{}"),
    Column("host", Text, nullable=False),
    Column("problems", JSON, nullable=False),  # by line
    created_at("seen_at"),
    Index(None, "seen_at"),
)

#: Which connector serves each line: see sources/claims.py.
connector_lines = Table(
    "connector_lines",
    metadata,
    Column("line", Id, ForeignKey(lines.c.id), primary_key=True),
    company_id(),
    Column("has_sources", Boolean, nullable=False),
    Column("token_id", Id),  # the credentials for a box
    Column("token_hash", LargeBinary, unique=True),
    Column("connector", Id),
    Column("connector_token_id", Id),  # those that the connector last used, if it is a box
    Column("term", Text),
    Column("fence_input", BigInteger),  # the input that tells the line's leader of the term
    Column("trouble", Text),
    created_at("updated_at"),
)

#: Admins' tests of sources, for the seconds until a connector has answered.
connector_requests = Table(
    "connector_requests",
    metadata,
    id_column(),
    company_id(),
    Column("connector", Id, nullable=False),
    sealed("request"),
    Column("answer", JSON),
    created_at(),
    Index(None, "created_at"),
)

source_passwords = Table(
    "source_passwords",
    metadata,
    Column("line", Id, ForeignKey(lines.c.id), primary_key=True),
    Column("account", Text, primary_key=True),
    company_id(),
    sealed("password"),
)

trusted_certificates = Table(
    "trusted_certificates",
    metadata,
    id_column(),
    company_id(),
    Column("server", Text, nullable=False),  # its host and port
    Column("fingerprint", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("by", Text, nullable=False),
    created_at(),
    Index(None, "company_id", "server", "fingerprint", unique=True),
)

machines = Table(
    "machines",
    metadata,
    Column("line", Id, primary_key=True),
    Column("machine_id", Id, primary_key=True),
    company_id(),
    Column("state", JSON, nullable=False),  # a `Machine` document
    Column("work", JSON, nullable=False),  # its jobs and its queue, as the board shows them
)

#: Each value of the log's sequence begins a block of this many ids, for the messages of one turn.
MESSAGE_ID_BLOCK = 64

#: The message log: what machines sent and were sent, without repeats and heartbeats. A row has a `bundle` or
#: a single message: see machines/message_log.py.
messages = Table(
    "messages",
    metadata,
    Column("id", BigInteger, Identity(increment=MESSAGE_ID_BLOCK), primary_key=True),
    Column("line", Id, nullable=False),
    Column("machine_id", Id, nullable=False),
    Column("channel", Text, nullable=False),  # of a bundle: those of its messages, with spaces between
    Column("bundle", LargeBinary),
    Column("keys", ARRAY(BigInteger)),  # of a bundle: its digests, and hashes of its job and correlation ids
    Column("payload", Text),
    Column("job_id", Id),
    Column("refusal", Text),
    Column("repairs", Text),
    Column("correlation_id", Id),
    Column("digest", BigInteger),  # of an event, to tell a repeat from another event with the same `seq`
    created_at(),
    Index(None, "line", "machine_id", "id"),
    Index("messages_refused_idx", "line", "id", postgresql_where=text("refusal IS NOT NULL")),
    Index("messages_digest_idx", "digest", postgresql_where=text("digest IS NOT NULL")),
    Index(
        None,
        "keys",
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 64},
        postgresql_where=text("keys IS NOT NULL"),
    ),
    Index("messages_job_idx", "job_id", postgresql_where=text("job_id IS NOT NULL")),
    Index("messages_correlation_idx", "correlation_id", postgresql_where=text("correlation_id IS NOT NULL")),
    Index(None, "created_at"),
)

routes = Table(
    "routes",
    metadata,
    id_column(),
    company_id(),
    Column("line", Id, nullable=False),
    Column("key", Id, nullable=False),
    Column("request_digest", LargeBinary),
    Column("correlation_id", Id, nullable=False),
    Column("user_created", Boolean, nullable=False),
    Column("status", Text, nullable=False),
    Column("live", Boolean, nullable=False),
    #: Search terms: `unit/U1`, `carrier/C-7` and, for a user-created route, `job/MACHINE/JOB`.
    Column("tags", ARRAY(Text), nullable=False),
    Column("state", JSON, nullable=False),  # a `Route` document, to which `route_patches` apply
    created_at(),
    created_at("updated_at"),
    CheckConstraint("status IN ('running', 'finished', 'cancelled')", name="routes_status_is_known"),
    Index(
        "routes_one_for_each_key", "company_id", "key", unique=True, postgresql_where=text("NOT user_created")
    ),
    Index(None, "company_id", "id"),
    Index(None, "line", "id"),
    Index("routes_live_idx", "line", "id", postgresql_where=text("live")),
    Index("routes_ended_idx", "created_at", postgresql_where=text("NOT live")),
    Index(None, "correlation_id"),
    Index(None, "tags", postgresql_using="gin", postgresql_with={"gin_pending_list_limit": 256}),
)

#: One row for each unit of a company, whichever routes and lines it has been on.
units = Table(
    "units",
    metadata,
    company_id(primary_key=True),
    Column("unit_id", Id, primary_key=True),
    Column("line", Id),  # of its present route, until that is pruned
    Column("route_id", Id),  # its present route: the one that it runs on, or else the last
    Column("status", Text),  # on that route. `running` stands for `moving`, `waiting` and `held`
    Column("rejected", Boolean, nullable=False, server_default=false()),  # and not cleared since
    Column("quantity", Numeric),  # as last counted, or else as planned
    Column("container", Text),
    Column("named_by", Id),  # the production write for which Plex made that container, if it did
    Column("last_machine", Text),  # the last one with a workcenter that worked on it
    Column("last_workcenter", Text),
    # The workcenters on which its production has been submitted, and those where that has no outcome yet.
    Column("booked", ARRAY(Text), nullable=False, server_default="{}"),
    Column("in_flight", ARRAY(Text), nullable=False, server_default="{}"),
    Column("scrap_waits", Boolean, nullable=False, server_default=false()),  # until `in_flight` is empty
    # A hold released it for rework, and the production log has not yet said that this is over.
    Column("awaits_rework", Boolean, nullable=False, server_default=false()),
    # Those that it had before Plex gave it another. Their labels may still be on it.
    Column("replaced_containers", ARRAY(Text), nullable=False, server_default="{}"),
    Index("units_container_idx", "company_id", "container", postgresql_where=text("container IS NOT NULL")),
    Index(
        None,
        "replaced_containers",
        postgresql_using="gin",
        postgresql_where=text("replaced_containers <> '{}'"),
    ),
)

#: The quality holds that escalations-api has announced.
holds = Table(
    "holds",
    metadata,
    id_column(),
    company_id(),
    Column("lot", Text),
    Column("reason", Text, nullable=False),
    Column("revision", Integer, nullable=False),  # the highest that has been stored
    Column("missing", ARRAY(Integer), nullable=False),  # earlier revisions that are dead letters
    Column("decision", Text),  # of the release that ended it
    Column("note", Text),
    Column("ended_by", Text),
    Index(None, "company_id"),
)

held_units = Table(
    "held_units",
    metadata,
    Column("hold_id", Id, primary_key=True),
    Column("unit_id", Id, primary_key=True),
    company_id(),
    Column("containers", ARRAY(Text), nullable=False, server_default="{}"),
    Column("packages", ARRAY(Text), nullable=False, server_default="{}"),
    Column("names", ARRAY(Text), nullable=False),  # its id, containers and packages
    Column("released_in", Integer),  # the hold's revision
    Column("decision", Text),
    Column("carried_out", Boolean, nullable=False, server_default=false()),  # once the unit had no hold left
    Index(None, "company_id", "unit_id"),
    Index(None, "names", postgresql_using="gin"),
)

#: The revisions of holds that a line has yet to apply.
pending_holds = Table(
    "pending_holds",
    metadata,
    Column("hold_id", Id, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("line", Id, primary_key=True),
)

#: The changes to a large route since its `state` was stored: see domain/state/route_patches.py.
route_patches = Table(
    "route_patches",
    metadata,
    Column("route_id", Id, primary_key=True),
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("tags", ARRAY(Text), nullable=False),  # the carriers that it names, which `routes.tags` may lack
    Column("patch", JSON, nullable=False),
    created_at(),
)

#: The queue of input_queue.py.
inputs = Table(
    "inputs",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    company_id(),
    Column("line", Id, nullable=False),
    Column("input", JSON, nullable=False),
    created_at(),
    Index(None, "line", "id"),
)

#: The ids of user-created escalations that were accepted or have ended. An event and a leader's snapshot may
#: both bring the same one.
seen_rows = Table("seen_rows", metadata, id_column(), created_at(), Index(None, "created_at"))
