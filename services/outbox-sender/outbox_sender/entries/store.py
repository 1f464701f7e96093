"""The statements on entries. Each takes any number of them."""

from dataclasses import dataclass
from datetime import datetime

from floorline_contracts.escalations import SYSTEM
from floorline_runtime.db.database import Queries, Tx
from outbox_sender.entries.models import Entry, Kind
from outbox_sender.entries.states import Change
from outbox_sender.setup import HELD
from outbox_sender.tables import entries

_GIVEN = ", ".join(column.name for column in entries.c if column.name not in ("seq", "due_at"))
_CHANGING = {
    "version": "int",
    "state": "text",
    "attempt": "int",
    "tries": "int",
    "site_id": "text",
    "plex_code": "text",
    "master_unit": "text",
    "request": "json",
    "hooks_ran": "bool",
    "notes": "text[]",
    "result": "text",
    "approved_by": "text",
    "broken_rule": "text",
    "waived": "text[]",
    "call_id": "text",
    "data_source_id": "bigint",
    "transaction_no": "text",
    "serial_no": "text",
    "read_back": "json",
    "answer": "json",
}

_ADD = f"""
WITH added AS (
    INSERT INTO entries ({_GIVEN}, due_at)
    SELECT {_GIVEN}, CASE WHEN state = 'queued' THEN now() END
    FROM json_populate_recordset(NULL::entries, $1)
    ON CONFLICT (key_digest) WHERE key_digest IS NOT NULL DO NOTHING
    RETURNING id, state, attempt, result, submitted_by
)
INSERT INTO steps (entry_id, state, attempt, result, by)
SELECT id, state, attempt, result, coalesce(submitted_by, '{SYSTEM}') FROM added
RETURNING entry_id
"""

# `= ANY` keeps to the primary key whatever the planner guesses about the batch and the table.
_SAVE = f"""
WITH saved AS (
    UPDATE entries AS old SET
        {", ".join(f"{name} = new.{name}" for name in _CHANGING)},
        due_at = now() + new.due_in * interval '1 second',
        deadline = coalesce(now() + new.deadline_in * interval '1 second', old.deadline),
        updated_at = now()
    FROM json_to_recordset($1) AS new (
        id text, {", ".join(f"{name} {kind}" for name, kind in _CHANGING.items())},
        due_in float8, deadline_in float8, by text, is_a_step bool, revision bigint
    )
    WHERE old.id = ANY ($2) AND old.id = new.id AND old.version = new.version - 1
      AND (new.revision IS NULL OR new.revision
           = coalesce((SELECT revision FROM revisions WHERE company_id = old.company_id), 0))
    RETURNING old.id, old.due_at, old.deadline, old.updated_at,
        new.state, new.attempt, new.result, new.by, new.is_a_step
), noted AS (
    INSERT INTO steps (entry_id, state, attempt, result, by)
    SELECT id, state, attempt, result, by FROM saved WHERE is_a_step
)
SELECT id, due_at, deadline, updated_at FROM saved
"""

# A call that may be under way comes before anything queued, even an older entry that was retried:
# `unconfirmed` and `sending` sort after `queued`.
_HEADS = """
SELECT head.*, now() AS read_at,
    coalesce((SELECT revision FROM revisions WHERE company_id = head.company_id), 0) AS revision
FROM unnest($1::text[]) AS wanted, LATERAL (
    SELECT * FROM entries WHERE lane = wanted AND due_at IS NOT NULL ORDER BY state DESC, seq LIMIT 1
) AS head
"""

# Hops from lane to lane in the index, so that a long backlog costs no more than a short one.
_WAITING = f"""
WITH RECURSIVE heads AS (
    (SELECT lane, state, company_id FROM entries WHERE due_at IS NOT NULL ORDER BY lane, state DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT lane, state, company_id FROM entries
        WHERE due_at IS NOT NULL AND lane > heads.lane ORDER BY lane, state DESC LIMIT 1
    ) AS next
)
SELECT lane FROM heads WHERE state = 'sending' OR company_id NOT IN ({HELD})
"""

_NEWER = "SELECT id FROM entries WHERE seq > $2 AND state IN ('sending', 'sent', 'unconfirmed')"
_NEWER_STATUS = f"{_NEWER} AND kind = 'status' AND lane = $1 ORDER BY seq LIMIT 1"
_NEWER_MOVES = f"{_NEWER} AND subjects && $1"


@dataclass(frozen=True)
class Head:
    """The entry that a lane must see to next."""

    entry: Entry
    revision: int
    read_at: datetime

    def seconds_to(self, moment: datetime | None) -> float:
        return max((moment - self.read_at).total_seconds(), 0) if moment else 0


async def add(tx: Tx, new: list[Entry]) -> set[str]:
    """The ids of those that were stored. The others' keys were taken."""
    return set(await tx.values(_ADD, [vars(entry) for entry in new]))


async def by_key(tx: Tx, key_digest: str | None) -> Entry:
    return await tx.one(Entry, "SELECT * FROM entries WHERE key_digest = $1", key_digest)


async def save(tx: Tx, changes: list[tuple[Change, int | None]]) -> list[Entry | None]:
    """None where the entry has changed since it was read, or the set-up's revision is not the given one."""
    rows = [
        {name: getattr(change.after, name) for name in ("id", *_CHANGING)}
        | {name: getattr(change, name) for name in ("due_in", "deadline_in", "by", "is_a_step")}
        | {"revision": revision}
        for change, revision in changes
    ]
    saved = {row["id"]: row for row in await tx.rows(_SAVE, rows, [row["id"] for row in rows])}
    return [
        change.after.but(**dict(times)) if (times := saved.get(change.after.id)) else None
        for change, _ in changes
    ]


async def lock(tx: Tx, company_id: str, ids: list[str]) -> list[Entry]:
    return await tx.all(
        Entry,
        "SELECT * FROM entries WHERE company_id = $1 AND id = ANY ($2) ORDER BY id FOR NO KEY UPDATE",
        *(company_id, ids),
    )


async def heads(db: Queries, lanes: list[str]) -> list[Head | None]:
    found = {
        row["lane"]: Head(Entry.model_validate(dict(row)), row["revision"], row["read_at"])
        for row in await db.rows(_HEADS, lanes)
    }
    return [found.get(lane) for lane in lanes]


async def waiting_lanes(db: Queries) -> list[str]:
    return await db.values(_WAITING)


async def waits_for_another_lane(db: Queries, entry: Entry) -> bool:
    """A master unit's lane and its containers' lanes take turns, in the order of submission."""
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
    elif entry.subjects:
        newer = await db.values(_NEWER_MOVES, entry.subjects, entry.seq)
    return max(newer, default=None)


async def latest(db: Queries, company_id: str, kind: Kind, limit: int) -> list[Entry]:
    return await db.all(
        Entry,
        "SELECT * FROM entries WHERE company_id = $1 AND kind = $2 ORDER BY id DESC LIMIT $3",
        *(company_id, kind, limit),
    )
