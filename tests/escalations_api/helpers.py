from contextlib import asynccontextmanager

from floorline_contracts.exact_json import loads
from tests.support.waiting import until

ROWS = "/api/escalations"
LINE_1 = {"siteId": "site-1", "lineId": "line-1"}
LINE_2 = {"siteId": "site-1", "lineId": "line-2"}


async def park(account, role="packer", **fields):
    return await account.rows.post(ROWS, {"role": role, "type": "check", **fields}, expect=201)


async def act(account, row, action, body=None, **options):
    return await account.rows.post(f"{ROWS}/{row['id']}/{action}", body or {}, **options)


async def resolve(account, row, resolution=None, **options):
    return await act(account, row, "resolve", {"resolution": resolution or {}}, **options)


async def read(account, row, **options):
    return await account.rows.get(f"{ROWS}/{row['id']}", **options)


async def ids(account, **filters):
    return [row["id"] for row in await account.rows.items(ROWS, **filters)]


async def history(account, row):
    return [
        (entry["action"], entry["by"]) for entry in await account.rows.items(f"{ROWS}/{row['id']}/history")
    ]


async def keyed(account, key, **filters):
    """Waits for the row with this key, and gives it with its items."""
    [row] = await until(lambda: account.rows.items(ROWS, key=key, **filters))
    return await read(account, row)


@asynccontextmanager
async def listening(account, replica):
    """Gives a function that waits for the stream's next event, other than its heartbeat."""
    headers = {"Authorization": f"Bearer {account.token}"}
    async with account.site.http.stream("GET", f"{replica.url}/api/stream", headers=headers) as response:
        lines = response.aiter_lines()

        async def next_event(skip=("ping", "sync")):
            async for line in lines:
                if line.startswith("event: ") and line[7:] not in skip:
                    return line[7:], loads((await anext(lines)).removeprefix("data: "))
            return None

        assert await next_event(skip=()) == ("sync", {})
        yield next_event
