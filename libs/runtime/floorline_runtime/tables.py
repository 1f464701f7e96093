"""The runtime's own tables. Each service has a set of them in its schema."""

from pathlib import Path

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Identity,
    Index,
    Integer,
    Interval,
    Table,
    Text,
    Uuid,
    false,
    text,
    true,
)

from floorline_runtime.db.columns import Id, Time, company_id, created_at, id_column, new_metadata

MIGRATIONS = Path(__file__).parent / "migrations"

metadata = new_metadata()

outbox = Table(
    "outbox",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("topic", Id, nullable=False),
    Column("line", Text, nullable=False),  # a JSON document for each event, with newlines between them
    created_at(),
    Column("size", Integer, nullable=False, server_default=text("1")),  # how many events
)

stream_heads = Table(
    "stream_heads",
    metadata,
    Column("topic", Id, primary_key=True),
    Column("seq", BigInteger, nullable=False),
)

stream_batches = Table(
    "stream_batches",
    metadata,
    Column("topic", Id, primary_key=True),
    Column("last", BigInteger, primary_key=True),
    Column("first", BigInteger, nullable=False),
    Column("lines", Text, nullable=False),
    created_at(),
)

# Each subscription to this service's topics, and the last event that it has passed or started after.
stream_readers = Table(
    "stream_readers",
    metadata,
    Column("topic", Id, primary_key=True),
    Column("subscriber", Id, primary_key=True),
    Column("seq", BigInteger, nullable=False),
)

# The last event that this service has applied of each topic that it subscribes to.
stream_cursors = Table(
    "stream_cursors",
    metadata,
    Column("topic", Id, primary_key=True),
    Column("seq", BigInteger, nullable=False, server_default=text("0")),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    id_column(),
    company_id(),
    Column("topic", Id, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("event", JSON, nullable=False),
    Column("error", Text, nullable=False),
    Column("requeued", Boolean, nullable=False, server_default=false()),
    Column("correlation_id", Id),
    created_at(),
    Column("unknown_type", Text),  # the event's type, if not knowing it is why it could not be applied
)

leases = Table(
    "leases",
    metadata,
    Column("name", Id, primary_key=True),
    Column("holder", BigInteger),  # the key of the advisory lock that the holding replica has
    Column("term", BigInteger, nullable=False),
    created_at("since"),
    Index(None, "since"),
)

alerts = Table(
    "alerts",
    metadata,
    company_id(primary_key=True),
    Column("kind", Id, primary_key=True),
    Column("subject", Id, primary_key=True),
    Column("escalation_key", Id, nullable=False, unique=True),
    created_at(),
)

config_revisions = Table(
    "config_revisions",
    metadata,
    company_id(primary_key=True),
    Column("revision", BigInteger, nullable=False),
)

# The latest step of the clock for which this service's deadlines have been moved.
last_clock_step = Table(
    "last_clock_step",
    metadata,
    Column("singleton", Boolean, primary_key=True, server_default=true()),
    Column("size", Interval, nullable=False),
    Column("read_before", Time, nullable=False),
)

# What each company calls its ERP, in the services that emit or receive `ErpNamed`.
erp_names = Table("erp_names", metadata, company_id(primary_key=True), Column("name", Text, nullable=False))

audit = Table(
    "audit",
    metadata,
    id_column(),
    company_id(),
    Column("by", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("target_name", Text, nullable=False),
    Column("changes", JSON, nullable=False),
    created_at(),
    Index(None, "company_id", "id"),
    Index(None, "created_at"),
)

# The hashed names of pruned records: see tombstones.py.
tombstones = Table("tombstones", metadata, Column("digest", Uuid, primary_key=True))
