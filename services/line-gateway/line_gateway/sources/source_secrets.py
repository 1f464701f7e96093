"""Stores sources' passwords, and the OPC UA servers' certificates that admins have trusted.

Each is stored under the server that it is for, so a source whose address changes finds neither.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from floorline_contracts.connector_link import SourceSecrets
from floorline_contracts.keys import LineKey
from floorline_contracts.source import Source
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.vault import Vault

_SET_PASSWORD = """
INSERT INTO source_passwords (line, account, company_id, password) VALUES ($1, $2, split_part($1, '/', 1), $3)
ON CONFLICT (line, account) DO UPDATE SET password = excluded.password
"""


def account_of(source: Source) -> str | None:
    """Whom a password signs in where, and whether it is encrypted on the way. This text is stored."""
    if not source.user:
        return None
    unencrypted = "+none" if source.security == "none" else ""
    return f"{source.endpoint.scheme}{unencrypted}://{source.user}@{source.endpoint}"


@dataclass(frozen=True)
class LineSecrets:
    passwords: dict[str | None, str]  # by account
    trusted: list[tuple[str, str]]  # each a server, and a fingerprint

    def of(self, source: Source) -> SourceSecrets:
        return SourceSecrets(
            password=self.passwords.get(account_of(source)),
            trusted_fingerprints=[each for server, each in self.trusted if server == str(source.endpoint)],
        )


async def load(db: Queries, vault: Vault, line_key: str) -> LineSecrets:
    passwords = await db.rows("SELECT account, password FROM source_passwords WHERE line = $1", line_key)
    trusted = await db.rows(
        "SELECT server, fingerprint FROM trusted_certificates WHERE company_id = $1 ORDER BY id",
        LineKey.parse(line_key).company_id,
    )
    return LineSecrets(
        {account: vault.open(sealed) for account, sealed in passwords},
        [(server, fingerprint) for server, fingerprint in trusted],
    )


async def accounts_with_passwords(db: Queries, line_key: str) -> list[str]:
    return await db.values("SELECT account FROM source_passwords WHERE line = $1", line_key)


async def set_password(tx: Tx, vault: Vault, line_key: str, source: Source, password: str | None) -> None:
    """It serves every source of the line that has the same server and user."""
    account = account_of(source)
    if password is None:
        await tx.execute("DELETE FROM source_passwords WHERE (line, account) = ($1, $2)", line_key, account)
    else:
        await tx.execute(_SET_PASSWORD, line_key, account, await vault.seal(tx, password))


async def drop_unused_passwords(tx: Tx, line_key: str, sources: Iterable[Source]) -> None:
    used = list(filter(None, map(account_of, sources)))
    await tx.execute("DELETE FROM source_passwords WHERE line = $1 AND account <> ALL ($2)", line_key, used)
