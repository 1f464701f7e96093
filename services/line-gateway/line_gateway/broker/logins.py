"""Machines' logins. Postgres is the truth, and a line's leader makes the broker agree with it."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, Model, new_id
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.problems import Unavailable
from floorline_runtime.vault import Vault

#: Gives commands to Mosquitto's dynamic security plugin, and returns its answer to each.
Control = Callable[[list[JsonObject]], Awaitable[list[JsonObject]]]

_AT_ONCE = 50


class Credentials(Model):
    id: str
    username: str
    password: str
    topic: str


def address_of(line: str, machine_id: str) -> mqtt.Address:
    company_id, site_id, line_id = line.split("/")
    return mqtt.Address(company_id, site_id, line_id, machine_id)


def username_of(address: mqtt.Address) -> str:
    """Short, for a PLC's sake, yet different for machines of the same name on different lines."""
    return f"{address.machine_id}-{hashlib.sha256(address.topic.encode()).hexdigest()[:16]}"


async def issue(tx: Tx, vault: Vault, line: str, machine_id: str) -> Credentials:
    address = address_of(line, machine_id)
    issued = Credentials(
        id=new_id("login"), username=username_of(address), password=secrets.token_hex(16), topic=address.topic
    )
    await tx.execute(
        "INSERT INTO logins (line, machine_id, id, company_id, password, installed)"
        " VALUES ($1, $2, $3, $4, $5, false) ON CONFLICT (line, machine_id) DO UPDATE"
        " SET id = excluded.id, password = excluded.password, installed = false, created_at = now()",
        *(line, machine_id, issued.id, address.company_id, vault.seal(issued.password)),
    )
    return issued


_REVOKE = (
    "UPDATE logins SET id = $3, password = NULL, installed = false WHERE line = $1 AND password IS NOT NULL"
)


async def revoke(tx: Tx, line: str, machine_id: str) -> None:
    await tx.execute(f"{_REVOKE} AND machine_id = $2", line, machine_id, new_id("login"))


async def revoke_others(tx: Tx, line: str, machine_ids: list[str]) -> None:
    await tx.execute(f"{_REVOKE} AND machine_id <> ALL($2)", line, machine_ids, new_id("login"))


async def is_pending(db: Queries, line: str, machine_id: str) -> bool:
    query = "SELECT NOT installed FROM logins WHERE line = $1 AND machine_id = $2"
    return bool(await db.value(query, line, machine_id))


async def install(db: Database, vault: Vault, line: str, control: Control | None, *, every: bool) -> None:
    """Checks `every` login, as a broker that may have come back empty needs, or else just the changed ones.

    Replacing a login disconnects its machine, so one that the broker has right is left alone.
    """
    rows = await db.rows("SELECT * FROM logins WHERE line = $1 AND ($2 OR NOT installed)", line, every)
    for start in range(0, len(rows), _AT_ONCE):
        batch = rows[start : start + _AT_ONCE]
        addresses = [address_of(line, row["machine_id"]) for row in batch]
        if control:
            found = await control([{"command": "getClient", "username": username_of(a)} for a in addresses])
            changes = []
            for row, address, answer in zip(batch, addresses, found, strict=True):
                has = answer.get("data", {}).get("client", {}).get("textname")
                if has != (row["id"] if row["password"] else None):
                    changes += _remove(address)
                    changes += (
                        _add(address, row["id"], vault.open(row["password"])) if row["password"] else []
                    )
            for answer in await control(changes) if changes else []:
                if "error" in answer and answer["command"].startswith("create"):
                    raise Unavailable(f"The broker refused {answer['command']}: {answer['error']}.")
        await db.execute(
            "UPDATE logins SET installed = true WHERE line = $1 AND id = ANY($2) AND NOT installed",
            line,
            [row["id"] for row in batch],
        )


def _remove(address: mqtt.Address) -> list[JsonObject]:
    name = username_of(address)
    return [{"command": "deleteClient", "username": name}, {"command": "deleteRole", "rolename": name}]


def _add(address: mqtt.Address, login_id: str, password: str) -> list[JsonObject]:
    name = username_of(address)
    own = f"{address.topic}/#"
    allowed = [
        *(("publishClientSend", address.channel(channel)) for channel in mqtt.FROM_MACHINE),
        ("subscribePattern", own),
        ("publishClientReceive", own),
    ]
    acls = [{"acltype": kind, "topic": topic, "allow": True, "priority": 1} for kind, topic in allowed]
    # Whatever the broker's defaults are. Receiving matters too: a client id can inherit a session.
    acls += [
        {"acltype": kind, "topic": "#", "allow": False, "priority": 0}
        for kind in ("publishClientSend", "publishClientReceive", "subscribePattern")
    ]
    client = {"username": name, "password": password, "textname": login_id, "roles": [{"rolename": name}]}
    return [{"command": "createRole", "rolename": name, "acls": acls}, {"command": "createClient", **client}]
