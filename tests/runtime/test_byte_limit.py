import pytest

from floorline_runtime.db.byte_limit import MAX_BYTES, read_portion

QUERY = "SELECT n, repeat('x', $2) AS text FROM generate_series(1, $1::int) AS n ORDER BY n DESC"


@pytest.mark.parametrize(
    ("total", "size", "expected"),
    [(0, 1, []), (4, 1, [4, 3, 2, 1]), (9, MAX_BYTES * 2 // 5, [9, 8, 7]), (2, MAX_BYTES * 2, [2])],
)
async def test_a_portion_ends_with_the_row_that_passes_the_limit(shared_site, total, size, expected):
    portion = await read_portion(shared_site.identity, QUERY, total, size)
    assert ([row["n"] for row in portion.rows], portion.total) == (expected, total)
