"""Reads as many of a query's rows as fit in a number of bytes, so that large rows cannot exhaust memory."""

from typing import NamedTuple

from floorline_runtime.db.database import Queries, Record, Statement, as_sql

MAX_BYTES = 2 * 1024 * 1024


class Portion(NamedTuple):
    rows: list[Record]
    total: int  # how many rows the query has, with those that were left out


async def read_portion(db: Queries, query: Statement, *args: object, max_bytes: int = MAX_BYTES) -> Portion:
    """The query's rows in its order, up to and including the one that takes them past `max_bytes`.

    Postgres measures them, and stops at that row. It keeps the others as pointers to their large values.
    """
    sql, args = as_sql(query, args)
    rows = await db.rows(
        f"""WITH found AS MATERIALIZED ({sql})
        SELECT (SELECT count(*) FROM found) AS portion_total, * FROM found LIMIT (
            SELECT place FROM (
                SELECT row_number() OVER so_far AS place,
                       sum(octet_length(record_send(found.*))) OVER so_far AS bytes
                FROM found WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
            ) AS measured WHERE bytes > {max_bytes} LIMIT 1
        )""",
        *args,
    )
    return Portion(rows, rows[0][0] if rows else 0)
