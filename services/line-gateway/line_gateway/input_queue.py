"""Any replica leaves inputs here, and the line's leader takes them in order."""

from collections.abc import Callable

import msgspec

from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Queries, Tx
from line_gateway.domain.inputs import Input

AT_ONCE = 200

_STORE = """
INSERT INTO inputs (company_id, line, input)
SELECT company_id, line, input::json
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS given (line, input, n)
JOIN lines ON lines.id = given.line
ORDER BY n
RETURNING line
"""


class Mailbox:
    def __init__(self, wake: Callable[[set[str]], object]) -> None:
        self._wake = wake

    async def leave(self, tx: Tx, *inputs: tuple[str, Input]) -> None:
        """Each is a line's id and an input. One for a line that was never declared is dropped.

        A removed line still gets them, since its writes and rows outlast it. It is led again for as long.
        """
        if inputs:
            documents = [dumps(each).decode() for _, each in inputs]
            if lines := set(await tx.values(_STORE, [line for line, _ in inputs], documents)):
                tx.on_commit(lambda: self._wake(lines))


async def waiting(db: Queries, line: str) -> dict[int, Input]:
    rows = await db.rows("SELECT id, input FROM inputs WHERE line = $1 ORDER BY id LIMIT $2", line, AT_ONCE)
    return {row["id"]: msgspec.convert(row["input"], Input) for row in rows}
