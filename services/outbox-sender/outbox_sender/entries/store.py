"""Queries on entries, for the lanes and for single reads. Lists are in reading.py."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from floorline_runtime.config_cache import revision_sql
from floorline_runtime.db.database import Queries, Record, Tx, unsized
from floorline_runtime.problems import NotFound
from outbox_sender.config import BLOCKED_COMPANIES
from outbox_sender.domain.entry import Entry, Kind, Noun
from outbox_sender.workcenters.lines import line_ids_sql

# The first entry of each lane. One whose call may be under way comes before any that is queued:
# `unconfirmed` and `sending` sort after `queued`.
_HEADS = f"""
SELECT head.*, now() AS read_at, {revision_sql("head.company_id")} AS revision
FROM unnest({unsized("$1::text[]")}) AS lane_key, LATERAL (
    SELECT * FROM entries WHERE lane = lane_key AND due_at IS NOT NULL ORDER BY state DESC, seq LIMIT 1
) AS head
"""

# A loose index scan, which reads one row for each lane, so a long backlog costs no more than a short one.
_WAITING_LANES = f"""
WITH RECURSIVE heads AS (
    (SELECT lane, state, company_id FROM entries WHERE due_at IS NOT NULL ORDER BY lane, state DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT lane, state, company_id FROM entries
        WHERE due_at IS NOT NULL AND lane > heads.lane ORDER BY lane, state DESC LIMIT 1
    ) AS next
)
SELECT lane FROM heads WHERE state = 'sending' OR company_id NOT IN ({BLOCKED_COMPANIES})
"""

_IS_NEWER = "seq > $2 AND state IN ('sending', 'sent', 'unconfirmed')"
_NEWER_STATUS = (
    f"SELECT id FROM entries WHERE {_IS_NEWER} AND kind = 'status' AND lane = $1 ORDER BY seq LIMIT 1"
)
_NEWER_MOVES = f"SELECT id FROM entries WHERE {_IS_NEWER} AND subjects && $1 AND kind <> 'container_status'"
# Even one that failed counts, so that the retry of an old release cannot free a container that is held again.
_NEWER_CONTAINER_STATUSES = (
    "SELECT id FROM entries WHERE seq > $2 AND state <> 'queued' AND subjects && $1"
    " AND kind = 'container_status'"
)

# For each new status of a machine: the one that it has queued before, unless a booking lies between the two.
# The ERP may take that booking only in the status that preceded it.
_MACHINE = "coalesce({0}.submitted_by, split_part({0}.key, '/', 3) || '/' || split_part({0}.key, '/', 4))"
_LOCK_SUPERSEDED = f"""
SELECT old.*, new.id AS newer_id FROM entries AS new, LATERAL (
    SELECT id FROM entries AS earlier
    WHERE lane = new.lane AND state = 'queued' AND due_at IS NOT NULL AND seq < new.seq
      AND (kind <> 'status' OR surface = 'plc' AND {_MACHINE.format("earlier")} = {_MACHINE.format("new")})
    ORDER BY seq DESC LIMIT 1
) AS previous JOIN entries AS old USING (id)
WHERE new.id = ANY ($1) AND new.state = 'queued' AND old.kind = 'status' AND old.state = 'queued'
ORDER BY old.seq FOR NO KEY UPDATE OF old SKIP LOCKED
"""

_LINE_IDS = line_ids_sql("entries.company_id", "entries.site_id", "entries.workcenter")
_BY_ID = f"SELECT *, {_LINE_IDS} AS line_ids FROM entries WHERE company_id = $1 AND id = $2"
_BY_KEY = f"SELECT *, {_LINE_IDS} AS line_ids FROM entries WHERE key_digest = $1"


@dataclass(frozen=True)
class LaneHead:
    """A lane's next entry, with its company's configuration revision and Postgres's time at the read."""

    entry: Entry
    revision: int
    read_at: datetime

    def seconds_to(self, moment: datetime | None) -> float:
        return max((moment - self.read_at).total_seconds(), 0) if moment else 0


class EntryWithLines(NamedTuple):
    """An entry and its workcenter's lines, which together say whose scope it is in."""

    entry: Entry
    line_ids: list[str]


def _with_lines(row: Record) -> EntryWithLines:
    return EntryWithLines(Entry.model_validate(dict(row)), row["line_ids"])


def not_found(noun: Noun, entry_id: str) -> NotFound:
    return NotFound(f"There is no {noun} {entry_id}.")


async def by_id(db: Queries, company_id: str, entry_id: str) -> EntryWithLines | None:
    row = await db.row(_BY_ID, company_id, entry_id)
    return _with_lines(row) if row else None


async def by_key(tx: Tx, key_digest: str | None) -> EntryWithLines:
    """The entry that has an idempotency key which is known to be taken."""
    [row] = await tx.rows(_BY_KEY, key_digest)
    return _with_lines(row)


async def is_key_taken(tx: Tx, key_digest: str | None) -> bool:
    return bool(key_digest and await tx.value("SELECT 1 FROM entries WHERE key_digest = $1", key_digest))


async def lock(tx: Tx, company_id: str, ids: list[str]) -> list[Entry]:
    return await tx.all(
        Entry,
        "SELECT * FROM entries WHERE company_id = $1 AND id = ANY ($2) ORDER BY id FOR NO KEY UPDATE",
        *(company_id, ids),
    )


async def lock_awaiting_approval(tx: Tx, company_id: str, site_id: str) -> list[Entry]:
    return await tx.all(
        Entry,
        "SELECT * FROM entries WHERE state = 'awaiting_approval' AND company_id = $1 AND site_id = $2"
        " ORDER BY id FOR NO KEY UPDATE",
        *(company_id, site_id),
    )


async def lock_superseded(tx: Tx, new_status_ids: list[str]) -> list[tuple[Entry, str]]:
    """The queued statuses that these new ones supersede, each with the id of its successor."""
    rows = await tx.rows(_LOCK_SUPERSEDED, new_status_ids)
    return [(Entry.model_validate(dict(row)), row["newer_id"]) for row in rows]


async def read_heads(db: Queries, lanes: list[str]) -> list[LaneHead | None]:
    found = {
        row["lane"]: LaneHead(Entry.model_validate(dict(row)), row["revision"], row["read_at"])
        for row in await db.rows(_HEADS, lanes)
    }
    return [found.get(lane) for lane in lanes]


async def waiting_lanes(db: Queries) -> list[str]:
    return await db.values(_WAITING_LANES)


async def waits_for_another_lane(db: Queries, entry: Entry) -> bool:
    """Whether another lane has a move of the same containers that is older, or may be under way."""
    return bool(
        entry.subjects
        and await db.value(
            "SELECT count(*) FROM entries WHERE subjects && $1 AND lane <> $2 AND due_at IS NOT NULL"
            " AND (seq < $3 OR state <> 'queued')",
            *(entry.subjects, entry.lane, entry.seq),
        )
    )


async def overtaken_by(db: Queries, entry: Entry) -> str | None:
    """The id of a newer status or move that this one would undo."""
    newer: list[str] = []
    if entry.kind == "status":
        newer = await db.values(_NEWER_STATUS, entry.lane, entry.seq)
    elif entry.kind == "container_status":
        newer = await db.values(_NEWER_CONTAINER_STATUSES, entry.subjects, entry.seq)
    elif entry.subjects:
        newer = await db.values(_NEWER_MOVES, entry.subjects, entry.seq)
    return max(newer, default=None)


async def latest(db: Queries, company_id: str, kind: Kind, limit: int) -> list[Entry]:
    return await db.all(
        Entry,
        "SELECT * FROM entries WHERE company_id = $1 AND kind = $2 ORDER BY id DESC LIMIT $3",
        *(company_id, kind, limit),
    )
