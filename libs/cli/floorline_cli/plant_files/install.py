"""Reads an install's set-up through its APIs."""

from collections import Counter

from floorline import Client
from floorline_cli.plant_files.kind import Mistakes, Record, RecordKey, RecordsByKind
from floorline_cli.plant_files.kinds import KINDS


async def admin_name(api: Client) -> str:
    """Refuses any other account, whose lists would lack what it may not see."""
    me = await api.request("escalations-api", "GET", "/api/me")
    if not me["isAdmin"]:
        raise Mistakes(f"The token is that of {me['name']}, who is not an admin.")
    return str(me["name"])


async def read_install(api: Client) -> RecordsByKind:
    installed: RecordsByKind = {}
    for kind in KINDS:
        records, seen = {}, Counter[tuple[str, ...]]()
        for item in await kind.items(api, installed):
            document = kind.document(item)
            names = kind.names(document)
            seen[names] += 1
            key = RecordKey(names, seen[names])
            records[key] = Record(kind, key, document, item=item)
        installed[type(kind)] = records
    return installed
