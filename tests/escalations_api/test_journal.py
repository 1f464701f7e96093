"""An escalation's history and items read the same from its journal as from the tables that follow it."""

from decimal import Decimal

import pytest

from escalations_api.domain.journal import MAX_BYTES
from tests.escalations_api.helpers import ROWS, act, park, read, resolve


@pytest.mark.parametrize(("length", "in_tables"), [(0, 0), (MAX_BYTES // 3, 2), (MAX_BYTES, 4)])
async def test_items_and_history_keep_their_order_across_the_journals_end(
    admin, shared_site, length, in_tables
):
    payloads = [{"text": "x" * length, "n": Decimal(f"{n}.10")} for n in range(3)] + [{"text": "é\r\n\u2028"}]
    row = await park(admin, accumulate={})
    for _ in range(2):  # the second time, each is a repeat
        for key, payload in zip("abcd", payloads, strict=True):
            await act(admin, row, "items", {"key": key, "payload": payload, "metadata": {"seen": [key]}})
    await resolve(admin, row)

    items = (await read(admin, row))["items"]
    assert [(item["key"], item["metadata"]) for item in items] == [(key, {"seen": [key]}) for key in "abcd"]
    assert [repr(item["payload"]) for item in items] == list(map(repr, payloads))
    db = await shared_site.database("escalations-api")
    assert await db.value("SELECT count(*) FROM items WHERE escalation_id = $1", row["id"]) == in_tables
    for limit in (1, 2, 3, 6, 100):
        history = await admin.rows.items(f"{ROWS}/{row['id']}/history", limit=limit)
        assert [(entry["action"], entry["detail"]) for entry in history] == [
            ("parked", {"role": "packer"}),
            *(("item-added", {"key": key}) for key in "abcd"),
            ("resolved", {}),
        ]
        assert [entry["at"] for entry in history[1:5]] == [item["createdAt"] for item in items]
