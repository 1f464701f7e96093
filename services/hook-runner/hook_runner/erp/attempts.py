"""The stored record of each attempt's `book`, which keeps it from running twice or after its `find`."""

from datetime import timedelta
from typing import NamedTuple

from floorline_contracts.base import Model
from floorline_contracts.erp_scripts import BookReply, ErpEntryCall, RunBook
from floorline_runtime.db.database import Queries

#: Far beyond any call's deadline, after which `book` does not start even without a record.
KEEP_ATTEMPTS = timedelta(days=30)

_IS_ATTEMPT = "(company_id, ref, attempt) = ($1, $2, $3)"
_COLUMNS = """
call_ids, closed, reply, script_version,
extract(epoch FROM deadline - clock_timestamp())::float AS seconds_left
"""

_CLAIM = f"""
INSERT INTO erp_attempts AS old (company_id, ref, attempt, call_ids, deadline, closed, script_version)
VALUES ($1, $2, $3, ARRAY[$4::text], $5, false, $6)
ON CONFLICT (company_id, ref, attempt) DO UPDATE
SET call_ids = old.call_ids || excluded.call_ids, deadline = excluded.deadline, reply = NULL,
    script_version = excluded.script_version
WHERE NOT old.closed AND old.reply ->> 'outcome' = 'not_reached' AND $4 <> ALL (old.call_ids)
RETURNING {_COLUMNS}
"""

_CLOSE = f"""
INSERT INTO erp_attempts (company_id, ref, attempt, call_ids, deadline, closed)
VALUES ($1, $2, $3, '{{}}', now(), true)
ON CONFLICT (company_id, ref, attempt) DO UPDATE SET closed = true
RETURNING {_COLUMNS}
"""

_READ = f"SELECT {_COLUMNS} FROM erp_attempts WHERE {_IS_ATTEMPT}"
_FINISH = f"UPDATE erp_attempts SET reply = $4 WHERE {_IS_ATTEMPT}"


class ErpAttempt(Model):
    call_ids: list[str]  # the calls that claimed it, in order. All but the last ended as `not_reached`
    closed: bool  # `find` has been asked for
    reply: BookReply | None  # the last call's, once it has ended
    script_version: int | None  # whose `book` the last call ran
    seconds_left: float  # until the last call's deadline

    @property
    def may_be_running(self) -> bool:
        return bool(self.call_ids) and self.reply is None and self.seconds_left > 0


class _Key(NamedTuple):
    company_id: str
    ref: str
    attempt: int


def _key(call: ErpEntryCall) -> _Key:
    return _Key(call.company_id, call.target.ref, call.target.attempt)


async def claim(db: Queries, call: RunBook, script_version: int | None) -> ErpAttempt | None:
    """Records that this call runs `book`. None if it must not."""
    return await db.first(ErpAttempt, _CLAIM, *_key(call), call.call_id, call.deadline, script_version)


async def close(db: Queries, call: ErpEntryCall) -> ErpAttempt:
    return await db.one(ErpAttempt, _CLOSE, *_key(call))


async def read(db: Queries, call: ErpEntryCall) -> ErpAttempt:
    return await db.one(ErpAttempt, _READ, *_key(call))


async def finish(db: Queries, call: RunBook, reply: BookReply) -> None:
    await db.execute(_FINISH, *_key(call), reply)
