"""Tombstones: the hashed names of pruned records, which tell "pruned" from "never existed"."""

from collections.abc import Iterable

from floorline_runtime.db.database import Queries

_DIGEST = r"md5(concat_ws(E'\t', $1::text, $2::text, name))::uuid"
_ADD = f"""
INSERT INTO tombstones SELECT {_DIGEST} FROM unnest($3::text[]) AS name ORDER BY 1 ON CONFLICT DO NOTHING
"""
_AMONG = f"""
SELECT name FROM unnest($3::text[]) AS name,
    LATERAL (SELECT FROM tombstones WHERE digest = {_DIGEST} OFFSET 0) AS found
"""


class Tombstones:
    """Those of one kind of name. The kind is hashed with each name, so it must not change."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    async def add(self, db: Queries, company_id: str, names: Iterable[str]) -> None:
        await db.execute(_ADD, company_id, self._kind, list(names))

    async def among(self, db: Queries, company_id: str, names: Iterable[str]) -> list[str]:
        return await db.values(_AMONG, company_id, self._kind, list(names))
