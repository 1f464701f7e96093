"""Stores and searches the log of what machines sent and were sent.

A row has either a bundle of messages or a single one: one that was refused, or that an earlier release
stored. A message's id is its row's plus its place in the bundle.
"""

import hashlib
from collections.abc import Iterator

from sqlalchemy import ColumnElement, select

from floorline_contracts.base import JsonObject
from floorline_runtime.db.byte_limit import MAX_BYTES
from floorline_runtime.db.database import Queries, Record, Tx
from floorline_runtime.db.paging import Page, matching, read_cursor, write_cursor
from line_gateway import tables
from line_gateway.domain.machines.messages import read_logged_event
from line_gateway.domain.routes.user_handoffs import StoredJobEvent
from line_gateway.domain.state.line import LoggedMessage
from line_gateway.machines import message_bundles
from line_gateway.machines.models import MessageFilter, MessageView

_ROWS_IN_A_READ = 50

_ADD = """
INSERT INTO messages (
    line, machine_id, channel, payload, job_id, refusal, correlation_id, digest, repairs, keys, bundle
)
SELECT * FROM ROWS FROM (
    json_to_recordset($1) AS (
        line text, machine_id text, channel text, payload text, job_id text, refusal text,
        correlation_id text, digest bigint, repairs text, keys bigint[]
    ),
    unnest($2::bytea[])
) AS new
"""

_OF_JOBS = "SELECT * FROM messages WHERE (job_id = ANY($2) OR keys && $3) AND line = $1 ORDER BY id"

_KNOWN_DIGESTS = """
SELECT digest FROM messages WHERE digest = ANY($2) AND line = $1
UNION SELECT key FROM messages, unnest(keys) AS key WHERE keys && $2 AND key = ANY($2) AND line = $1
"""


def _search_key(name: str) -> int:
    """Stands for a job's id or a correlation id in a bundle's `keys`."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)


def _runs(messages: list[LoggedMessage]) -> Iterator[list[LoggedMessage]]:
    """Splits a turn's messages into those of each row, and keeps their order."""
    run: list[LoggedMessage] = []
    for message in messages:
        is_full = run and (len(run) == tables.MESSAGES_IN_A_ROW or run[0].refusal is not None)
        if run and (is_full or message.refusal is not None or message.machine_id != run[0].machine_id):
            yield run
            run = []
        run.append(message)
    if run:
        yield run


def _bundle_columns(run: list[LoggedMessage]) -> JsonObject:
    names = {name for each in run for name in (each.job_id, each.correlation_id) if name}
    keys = [*map(_search_key, names), *(each.digest for each in run if each.digest is not None)]
    channels = " ".join({each.channel for each in run})
    return {"machine_id": run[0].machine_id, "channel": channels, "keys": keys or None}


async def add(tx: Tx, turns: list[tuple[str, list[LoggedMessage]]]) -> None:
    """Each turn's messages are given with its line's key."""
    records, bundles = [], []
    for line_key, messages in turns:
        for run in _runs(messages):
            is_single = run[0].refusal is not None
            records.append({"line": line_key} | (run[0]._asdict() if is_single else _bundle_columns(run)))
            bundles.append(None if is_single else message_bundles.pack(run))
    if records:
        await tx.execute(_ADD, records, bundles)


async def clear_refusals(tx: Tx, message_ids: list[int]) -> None:
    if message_ids:
        await tx.execute("UPDATE messages SET refusal = NULL WHERE id = ANY($1)", message_ids)


async def known_digests(db: Queries, line_key: str, digests: list[int]) -> list[int]:
    return await db.values(_KNOWN_DIGESTS, line_key, digests) if digests else []


def _messages_in(row: Record) -> list[MessageView]:
    if row["bundle"] is None:
        return [MessageView.model_validate(dict(row))]
    return [
        MessageView.model_validate({**row, **message._asdict(), "id": message_id})
        for message_id, message in enumerate(message_bundles.unpack(row["bundle"]), row["id"])
    ]


async def job_events(db: Queries, line_key: str, job_ids: list[str]) -> list[StoredJobEvent]:
    rows = await db.rows(_OF_JOBS, line_key, job_ids, list(map(_search_key, job_ids)))
    events = [
        read_logged_event(each.id, each.machine_id, each.payload, each.refusal, each.created_at)
        for row in rows
        for each in _messages_in(row)
        if each.channel == "events" and each.job_id in job_ids
    ]
    return list(filter(None, events))


def _row_conditions(filters: MessageFilter) -> list[ColumnElement[bool]]:
    """They find the rows that may have a wanted message."""
    column = tables.messages.c
    conditions = matching((column.machine_id, filters.machine_id))
    if filters.channel:
        conditions.append(column.channel.contains(filters.channel))
    if filters.refused is not None:
        conditions.append(column.refusal.is_not(None) if filters.refused else column.refusal.is_(None))
    for single, name in (column.job_id, filters.job_id), (column.correlation_id, filters.correlation_id):
        if name:
            conditions.append((single == name) | column["keys"].contains([_search_key(name)]))
    return conditions


def _is_wanted(message: MessageView, filters: MessageFilter) -> bool:
    return (
        filters.channel in (None, message.channel)
        and filters.job_id in (None, message.job_id)
        and filters.correlation_id in (None, message.correlation_id)
    )


async def read_page(db: Queries, line_key: str, filters: MessageFilter) -> Page[MessageView]:
    """Newest first."""
    column = tables.messages.c
    query = select(tables.messages).where(column.line == line_key, *_row_conditions(filters))
    query = query.order_by(column.id.desc()).limit(_ROWS_IN_A_READ)
    before = None if filters.cursor is None else read_cursor(filters.cursor, [column.id])[0]
    found: list[MessageView] = []
    size = 0
    while True:
        rows = await db.rows(query if before is None else query.where(column.id < before))
        for row in rows:
            for message in reversed(_messages_in(row)):
                if (before is None or message.id < before) and _is_wanted(message, filters):
                    if len(found) == filters.limit or size > MAX_BYTES:
                        return Page(items=found, next_cursor=write_cursor([found[-1].id]))
                    found.append(message)
                    size += len(message.payload.encode())
        if len(rows) < _ROWS_IN_A_READ:
            return Page(items=found, next_cursor=None)
        before = rows[-1]["id"]
