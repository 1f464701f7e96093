"""Adds the tables behind downtime and OEE."""

from alembic import op

revision = "0011"
down_revision = "0010"

_STATEMENTS = """
CREATE TABLE machines (
    id bigint PRIMARY KEY,
    company_id text COLLATE "C" NOT NULL,
    site_id text COLLATE "C" NOT NULL,
    line_id text COLLATE "C" NOT NULL,
    machine_id text COLLATE "C" NOT NULL,
    removed_at timestamptz,
    observed_until timestamptz,
    totalled_until timestamptz,
    changed_from timestamptz,
    totalling_run bigint,
    review_from timestamptz,
    review_at timestamptz
);
CREATE INDEX machines_by_line ON machines (company_id, site_id, line_id);

CREATE TABLE downtime_rules (
    company_id text COLLATE "C",
    site_id text COLLATE "C",
    line_id text COLLATE "C",
    ask_after interval NOT NULL,
    reasons text[] NOT NULL,
    operator_role text NOT NULL,
    supervisor_role text NOT NULL,
    PRIMARY KEY (company_id, site_id, line_id)
);

CREATE TABLE machine_modes (
    machine bigint,
    at timestamptz,
    mode text NOT NULL,
    hint text,
    PRIMARY KEY (machine, at)
);
CREATE INDEX faults_by_time ON machine_modes (machine, at) WHERE mode IN ('faulted', 'emergency-stop');

CREATE TABLE stop_notes (
    machine bigint,
    at timestamptz,
    asked boolean NOT NULL DEFAULT false,
    split boolean NOT NULL DEFAULT false,
    reason text,
    by text,
    given_at timestamptz,
    PRIMARY KEY (machine, at)
);

CREATE TABLE part_counts (
    machine bigint,
    minute timestamptz,
    ideal_sec double precision NOT NULL,
    good numeric NOT NULL,
    reject numeric NOT NULL,
    unrated numeric NOT NULL,
    PRIMARY KEY (machine, minute)
);

CREATE TABLE first_rejects (
    machine bigint,
    unit_id text COLLATE "C",
    step_id bigint NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (machine, unit_id)
);

CREATE TABLE shift_totals (
    machine bigint,
    start timestamptz,
    run_sec double precision NOT NULL,
    down_sec double precision NOT NULL,
    small_stop_sec double precision NOT NULL,
    small_stops integer NOT NULL,
    good numeric NOT NULL,
    reject numeric NOT NULL,
    ideal_sec double precision,
    reasons json,
    PRIMARY KEY (machine, start)
)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.execute(statement)
