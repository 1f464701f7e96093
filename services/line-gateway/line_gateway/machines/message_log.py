"""Stores and searches the log of what machines sent and were sent.

A row has either a bundle of messages or a single one: one that was refused, or that an earlier release
stored. A row's id is that of its first message. Ids follow the order in which a line handled its messages,
so those of two machines' bundles interleave.
"""

import hashlib
from collections.abc import AsyncIterator, Iterable
from operator import attrgetter

from sqlalchemy import ColumnElement, select

from floorline_contracts.base import JsonObject
from floorline_runtime.db.byte_limit import MAX_BYTES, read_portion
from floorline_runtime.db.database import Queries, Record, Tx
from floorline_runtime.db.paging import Page, matching, read_cursor, write_cursor
from line_gateway import tables
from line_gateway.domain.machines.messages import read_logged_event
from line_gateway.domain.routes.user_handoffs import StoredJobEvent
from line_gateway.domain.state.line import LoggedMessage
from line_gateway.machines import message_bundles
from line_gateway.machines.models import MessageFilter, MessageView
from line_gateway.tables import MESSAGE_ID_BLOCK

_ROWS_IN_A_READ = 50
_ID = attrgetter("id")

_ADD = """
WITH blocks AS MATERIALIZED (
    SELECT block, nextval('messages_id_seq') AS first_id FROM generate_series(1, $3) AS block
)
INSERT INTO messages (
    id, line, machine_id, channel, payload, job_id, refusal, correlation_id, digest, repairs, keys, bundle
)
SELECT first_id + place, line, machine_id, channel, payload, job_id, refusal, correlation_id, digest, repairs,
    keys, bundle
FROM ROWS FROM (
    json_to_recordset($1) AS (
        block int, place int, line text, machine_id text, channel text, payload text, job_id text,
        refusal text, correlation_id text, digest bigint, repairs text, keys bigint[]
    ),
    unnest($2::bytea[])
) AS new (
    block, place, line, machine_id, channel, payload, job_id, refusal, correlation_id, digest, repairs, keys,
    bundle
)
JOIN blocks USING (block)
"""

_OF_JOBS = "SELECT * FROM messages WHERE (job_id = ANY($2) OR keys && $3) AND line = $1"

_KNOWN_DIGESTS = """
SELECT digest FROM messages WHERE digest = ANY($2) AND line = $1
UNION SELECT key FROM messages, unnest(keys) AS key WHERE keys && $2 AND key = ANY($2) AND line = $1
"""


def _search_key(name: str) -> int:
    """Stands for a job's id or a correlation id in a bundle's `keys`."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)


def _split_into_rows(block: list[LoggedMessage]) -> Iterable[tuple[int, dict[int, LoggedMessage]]]:
    """For each row: its first message's place in the block, and its messages by their distance from that."""
    rows: dict[str | int, tuple[int, dict[int, LoggedMessage]]] = {}
    for place, message in enumerate(block):
        first, members = rows.setdefault(
            message.machine_id if message.refusal is None else place, (place, {})
        )
        members[place - first] = message
    return rows.values()


def _bundle_columns(members: dict[int, LoggedMessage]) -> JsonObject:
    messages = members.values()
    names = {name for each in messages for name in (each.job_id, each.correlation_id) if name}
    keys = [*map(_search_key, names), *(each.digest for each in messages if each.digest is not None)]
    channels = " ".join({each.channel for each in messages})
    return {"machine_id": members[0].machine_id, "channel": channels, "keys": keys or None}


async def add(tx: Tx, turns: list[tuple[str, list[LoggedMessage]]]) -> None:
    """Each turn's messages are given with its line's key."""
    blocks = [
        (line_key, messages[start : start + MESSAGE_ID_BLOCK])
        for line_key, messages in turns
        for start in range(0, len(messages), MESSAGE_ID_BLOCK)
    ]
    records, bundles = [], []
    for number, (line_key, block) in enumerate(blocks, 1):
        for place, members in _split_into_rows(block):
            is_single = members[0].refusal is not None
            columns = members[0]._asdict() if is_single else _bundle_columns(members)
            records.append({"block": number, "place": place, "line": line_key, **columns})
            bundles.append(None if is_single else message_bundles.pack(members))
    if records:
        await tx.execute(_ADD, records, bundles, len(blocks))


async def clear_refusals(tx: Tx, message_ids: list[int]) -> None:
    if message_ids:
        await tx.execute("UPDATE messages SET refusal = NULL WHERE id = ANY($1)", message_ids)


async def known_digests(db: Queries, line_key: str, digests: list[int]) -> list[int]:
    return await db.values(_KNOWN_DIGESTS, line_key, digests) if digests else []


def _messages_in(row: Record) -> list[MessageView]:
    if row["bundle"] is None:
        return [MessageView.model_validate(dict(row))]
    return [
        MessageView.model_validate({**row, **message._asdict(), "id": row["id"] + message.place})
        for message in message_bundles.unpack(row["bundle"])
    ]


async def job_events(db: Queries, line_key: str, job_ids: list[str]) -> list[StoredJobEvent]:
    rows = await db.rows(_OF_JOBS, line_key, job_ids, list(map(_search_key, job_ids)))
    events = [
        read_logged_event(each.id, each.machine_id, each.payload, each.refusal, each.created_at)
        for each in sorted((each for row in rows for each in _messages_in(row)), key=_ID)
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


async def _newest_messages(
    db: Queries, line_key: str, filters: MessageFilter, before: int | None
) -> AsyncIterator[MessageView]:
    """Merges the messages of the rows that may have a wanted one, newest first."""
    column = tables.messages.c
    query = select(tables.messages).where(column.line == line_key, *_row_conditions(filters))
    query = query.order_by(column.id.desc()).limit(_ROWS_IN_A_READ)
    unpacked: list[MessageView] = []
    while True:
        rows, total = await read_portion(db, query if before is None else query.where(column.id < before))
        for row in rows:
            while unpacked and unpacked[-1].id >= row["id"] + MESSAGE_ID_BLOCK:
                yield unpacked.pop()
            unpacked = sorted(unpacked + _messages_in(row), key=_ID)
        if len(rows) == total < _ROWS_IN_A_READ:
            break
        before = rows[-1]["id"]
    for message in reversed(unpacked):
        yield message


async def read_page(db: Queries, line_key: str, filters: MessageFilter) -> Page[MessageView]:
    """Newest first. A page of large messages has fewer than `filters.limit`."""
    before = None if filters.cursor is None else read_cursor(filters.cursor, [tables.messages.c.id])[0]
    shown: list[MessageView] = []
    size = 0
    async for message in _newest_messages(db, line_key, filters, before):
        if (before is None or message.id < before) and _is_wanted(message, filters):
            if len(shown) == filters.limit or size > MAX_BYTES:
                return Page(items=shown, next_cursor=write_cursor([shown[-1].id]))
            shown.append(message)
            size += len(message.payload.encode())
    return Page(items=shown, next_cursor=None)
