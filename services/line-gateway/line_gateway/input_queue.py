"""The durable queue of lines' inputs. Any replica adds them, and a line's leader applies them in order."""

from collections.abc import Callable

import msgspec

from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Queries, Tx
from line_gateway.domain.inputs import LineInput
from line_gateway.domain.urgency import is_routine_input

MAX_BATCH = 200

_STORE = """
INSERT INTO inputs (company_id, line, input)
SELECT company_id, line, input::json
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS new (line, input, n)
JOIN lines ON lines.id = new.line
ORDER BY n
RETURNING line
"""

_PENDING = f"""
SELECT wanted, id, input FROM unnest($1::text[]) AS wanted,
LATERAL (SELECT id, input FROM inputs WHERE line = wanted ORDER BY id LIMIT {MAX_BATCH}) AS oldest
ORDER BY id
"""


class InputQueue:
    def __init__(self, wake: Callable[[set[str], set[str]], object]) -> None:
        """`wake` gets the keys of the lines that have new inputs, and of those that have urgent ones."""
        self._wake = wake

    async def add(self, tx: Tx, *inputs: tuple[str, LineInput]) -> None:
        """Queues pairs of a line's key and an input. One for a line that was never declared is dropped.

        A removed line still gets inputs, because its writes and escalations outlast it. It has a leader again
        until they are applied.
        """
        if inputs:
            documents = [dumps(each).decode() for _, each in inputs]
            if lines := set(await tx.values(_STORE, [line_key for line_key, _ in inputs], documents)):
                urgent = lines & {line_key for line_key, each in inputs if not is_routine_input(each)}
                tx.on_commit(lambda: self._wake(lines, urgent))


async def read_pending(db: Queries, line_keys: list[str]) -> dict[str, dict[int, LineInput]]:
    """Returns each line's oldest inputs, by id. They stay queued until `delete`."""
    pending: dict[str, dict[int, LineInput]] = {line_key: {} for line_key in line_keys}
    for line_key, input_id, document in await db.rows(_PENDING, line_keys):
        pending[line_key][input_id] = msgspec.convert(document, LineInput)
    return pending


async def latest_id(db: Queries, line_key: str) -> int:
    input_id: int = await db.value("SELECT max(id) FROM inputs WHERE line = $1", line_key)
    return input_id


async def is_queued(db: Queries, input_id: int) -> bool:
    return bool(await db.value("SELECT true FROM inputs WHERE id = $1", input_id))


async def delete(tx: Tx, input_ids: list[int]) -> None:
    if input_ids:
        await tx.execute("DELETE FROM inputs WHERE id = ANY($1)", input_ids)
