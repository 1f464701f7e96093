from pathlib import Path

from sqlalchemy import (
    ARRAY,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    LargeBinary,
    Table,
    Text,
    false,
    text,
    true,
)
from sqlalchemy.dialects.postgresql import JSONB

from floorline_runtime.db.columns import Id, Time, created_at, id_column, new_metadata, sealed
from floorline_runtime.db.schema import MigrationSet

metadata = new_metadata()

IDENTITY = MigrationSet("identity", metadata, Path(__file__).parent / "migrations")

installation = Table(
    "installation",
    metadata,
    Column("singleton", Boolean, primary_key=True, server_default=true()),
    Column("epoch", Text, nullable=False),  # changes when a backup is restored
    Column("home", Text, nullable=False),  # tells a restored copy from the original
    Column("key_check", LargeBinary, nullable=False),
    Column("former_key_check", LargeBinary),  # until a key rotation has finished
    Column("restored_at", Time),
    CheckConstraint("singleton", name="there_is_one_installation"),
)

hashing_keys = Table("hashing_keys", metadata, Column("purpose", Text, primary_key=True), sealed("sealed"))

companies = Table(
    "companies",
    metadata,
    id_column(),
    Column("name", Text, nullable=False),
    created_at(),
    Index("one_company_per_name", text("lower(name)"), unique=True),
)

users = Table(
    "users",
    metadata,
    id_column(),
    Column("company_id", Id, ForeignKey("companies.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("full_name", Text),
    Column("email", Text),
    # `SITE/LINE` for a machine's bot account, so that two lines can each have a cut-01.
    Column("machine_of", Text, nullable=False, server_default=""),
    Column("password_hash", Text),
    Column("badge_hash", LargeBinary, unique=True),
    Column("badge_shape", Text),
    Column("language", Text, nullable=False, server_default="en"),
    Column("roles", JSONB, nullable=False),
    Column("disabled", Boolean, nullable=False, server_default=false()),
    # Set for an account that single sign-on made. The groups are those of its latest sign-in.
    Column("sign_on_issuer", Text),
    Column("sign_on_subject", Text),
    Column("sign_on_groups", ARRAY(Text)),
    created_at(),
    Index("one_user_per_subject", "company_id", "sign_on_issuer", "sign_on_subject", unique=True),
    Index("one_user_per_name", text("lower(name)"), "company_id", "machine_of", unique=True),
)

tablets = Table(
    "tablets",
    metadata,
    id_column(),
    Column("company_id", Id, ForeignKey("companies.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("site_id", Id, nullable=False),
    Column("line_id", Id, nullable=False),
    Column("station_id", Id, nullable=False),
    Column("roles", ARRAY(Text), nullable=False),
    Column("lock_after", Text, nullable=False),
    Column("code_hash", LargeBinary, unique=True),  # of its one-time enrolment code
    Column("code_expires_at", Time),
    Column("secret_hash", LargeBinary, unique=True),  # of the device's cookie
    Column("enrolled_at", Time),
    Column("operator_id", Id, ForeignKey("users.id", ondelete="SET NULL"), unique=True),
    created_at(),
)

tokens = Table(
    "tokens",
    metadata,
    id_column(),
    Column("user_id", Id, ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("hash", LargeBinary, nullable=False, unique=True),
    Column("name", Text),
    Column("session", Boolean, nullable=False, server_default=false()),  # made by signing in
    Column("tablet_id", Id, ForeignKey("tablets.id", ondelete="CASCADE"), index=True),
    Column("by_badge", Boolean, nullable=False, server_default=false()),  # it gives only floor roles
    Column("expires_at", Time),
    created_at(),
    Index("tokens_by_expiry", "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
)
