"""Machines' MQTT logins. They are stored in Postgres, and a line's leader installs them in the broker."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, Model, new_id
from floorline_contracts.keys import LineKey
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.problems import Unavailable
from floorline_runtime.vault import Vault

#: Gives commands to Mosquitto's dynamic security plugin, and returns its answer to each.
Control = Callable[[list[JsonObject]], Awaitable[list[JsonObject]]]

_BATCH_SIZE = 50


class Credentials(Model):
    id: str
    username: str
    password: str
    topic: str


def address_of(line_key: str, machine_id: str) -> mqtt.Address:
    return mqtt.Address(*LineKey.parse(line_key), machine_id)


def username_of(address: mqtt.Address) -> str:
    """A username that is short enough for a PLC, and differs between lines for the same machine id."""
    return f"{address.machine_id}-{hashlib.sha256(address.topic.encode()).hexdigest()[:16]}"


async def issue(
    tx: Tx, vault: Vault, line_key: str, machine_id: str, *, for_connector: bool = False
) -> Credentials:
    address = address_of(line_key, machine_id)
    issued = Credentials(
        id=new_id("login"), username=username_of(address), password=secrets.token_hex(16), topic=address.topic
    )
    sealed = await vault.seal(tx, issued.password)
    await tx.execute(
        "INSERT INTO logins (line, machine_id, id, company_id, password, installed, for_connector)"
        " VALUES ($1, $2, $3, $4, $5, false, $6) ON CONFLICT (line, machine_id) DO UPDATE"
        " SET id = excluded.id, password = excluded.password, installed = false, created_at = now(),"
        " for_connector = $6",
        *(line_key, machine_id, issued.id, address.company_id, sealed, for_connector),
    )
    return issued


async def exists(db: Queries, line_key: str, machine_id: str) -> bool:
    has_password = "SELECT password IS NOT NULL FROM logins WHERE (line, machine_id) = ($1, $2)"
    return bool(await db.value(has_password, line_key, machine_id))


_REVOKE = (
    "UPDATE logins SET id = $2, password = NULL, installed = false WHERE line = $1 AND password IS NOT NULL"
)


async def revoke(tx: Tx, line_key: str, machine_id: str) -> None:
    await tx.execute(f"{_REVOKE} AND machine_id = $3", line_key, new_id("login"), machine_id)


async def revoke_others(tx: Tx, line_key: str, machine_ids: list[str]) -> None:
    await tx.execute(f"{_REVOKE} AND machine_id <> ALL($3)", line_key, new_id("login"), machine_ids)


async def keep_for_connector(tx: Tx, vault: Vault, line_key: str, machine_ids: list[str]) -> None:
    """Gives these machines logins that only their connector is told, and revokes its other ones."""
    await tx.execute(
        f"{_REVOKE} AND for_connector AND machine_id <> ALL($3)", line_key, new_id("login"), machine_ids
    )
    known = await connector_passwords(tx, vault, line_key)
    for machine_id in machine_ids:
        if machine_id not in known:
            await issue(tx, vault, line_key, machine_id, for_connector=True)


async def connector_passwords(db: Queries, vault: Vault, line_key: str) -> dict[str, str]:
    rows = await db.rows(
        "SELECT machine_id, password FROM logins WHERE line = $1 AND for_connector AND password IS NOT NULL",
        line_key,
    )
    return {machine_id: vault.open(sealed) for machine_id, sealed in rows}


async def is_pending(db: Queries, line_key: str, machine_id: str) -> bool:
    return bool(
        await db.value(
            "SELECT NOT installed FROM logins WHERE line = $1 AND machine_id = $2", line_key, machine_id
        )
    )


async def install(
    db: Database,
    vault: Vault,
    line_key: str,
    control: Control | None,
    on_removed: Callable[[list[str]], object],
    *,
    check_all: bool,
) -> None:
    """Installs the changed logins or, with `check_all`, every one, for a broker that may have lost them.

    Replacing a login disconnects its machine, so one that is already correct is left alone. `on_removed`
    gets the ids of the machines that were disconnected.
    """
    rows = await db.rows(
        "SELECT * FROM logins WHERE line = $1 AND ($2 OR NOT installed)", line_key, check_all
    )
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = rows[start : start + _BATCH_SIZE]
        addresses = [address_of(line_key, row["machine_id"]) for row in batch]
        if control:
            found = await control([{"command": "getClient", "username": username_of(a)} for a in addresses])
            changes, removed = [], []
            for row, address, response in zip(batch, addresses, found, strict=True):
                installed_id = response.get("data", {}).get("client", {}).get("textname")
                if installed_id != (row["id"] if row["password"] else None):
                    removed += [address.machine_id] if installed_id else []
                    changes += _delete_commands(address)
                    changes += (
                        _create_commands(address, row["id"], vault.open(row["password"]))
                        if row["password"]
                        else []
                    )
            for response in await control(changes) if changes else []:
                if "error" in response and response["command"].startswith("create"):
                    raise Unavailable(f"The broker refused {response['command']}: {response['error']}.")
            on_removed(removed)
        await db.execute(
            "UPDATE logins SET installed = true WHERE line = $1 AND id = ANY($2) AND NOT installed",
            line_key,
            [row["id"] for row in batch],
        )


def _delete_commands(address: mqtt.Address) -> list[JsonObject]:
    name = username_of(address)
    return [{"command": "deleteClient", "username": name}, {"command": "deleteRole", "rolename": name}]


def _create_commands(address: mqtt.Address, login_id: str, password: str) -> list[JsonObject]:
    name = username_of(address)
    own = f"{address.topic}/#"
    allowed = [
        *(("publishClientSend", address.channel(channel)) for channel in mqtt.FROM_MACHINE),
        ("subscribePattern", own),
        ("publishClientReceive", own),
    ]
    acls = [{"acltype": kind, "topic": topic, "allow": True, "priority": 1} for kind, topic in allowed]
    # Deny everything else, whatever the broker's defaults. That includes receiving, because a client can take
    # over another's session, and its subscriptions, by using its client id.
    acls += [
        {"acltype": kind, "topic": "#", "allow": False, "priority": 0}
        for kind in ("publishClientSend", "publishClientReceive", "subscribePattern")
    ]
    client = {"username": name, "password": password, "textname": login_id, "roles": [{"rolename": name}]}
    return [{"command": "createRole", "rolename": name, "acls": acls}, {"command": "createClient", **client}]
