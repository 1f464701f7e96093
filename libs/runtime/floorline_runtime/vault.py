"""Encrypts the secrets that we must be able to read back, such as a Plex password.

During a key rotation a replica has two keys. It decrypts with either, and encrypts with the one that the
installation record names, so that every other replica can read what it stores.
"""

import secrets
from contextlib import suppress
from typing import Literal, get_args

from cryptography.exceptions import InvalidTag

from floorline_runtime.cipher import Cipher
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.problems import Unavailable
from floorline_runtime.settings import BadSetting, KeySettings

Purpose = Literal["badges", "mqtt sessions", "sign-in"]

# The lock makes a rotation wait for each transaction that has encrypted with the key that it replaces.
_KEYS_IN_USE = "SELECT key_check, former_key_check FROM installation FOR SHARE"
_ANNOUNCE = "SELECT pg_advisory_lock_shared(hashtext('secret key'), $1)"
_WITH_ANOTHER_KEY = """
SELECT DISTINCT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND datname = current_database()
  AND classid = hashtext('secret key')::oid AND objsubid = 2 AND objid <> $1::integer::oid
ORDER BY application_name
"""


class UnknownKey(Unavailable):
    code = "unknown-key"

    def __init__(self) -> None:
        super().__init__("This service lacks the key that encrypts secrets. Check its FLOORLINE_SECRET_KEY.")


class Vault:
    def __init__(self, settings: KeySettings) -> None:
        keys = filter(None, (settings.secret_key, settings.old_secret_key))
        self._ciphers = [Cipher(key.get_secret_value()) for key in keys]
        self._hashing_keys: dict[str, bytes] = {}
        #: That of FLOORLINE_SECRET_KEY.
        self.key_check = self._ciphers[0].key_check
        self._lock_id = int.from_bytes(self.key_check[:4]) >> 1

    async def seal(self, tx: Tx, secret: str) -> bytes:
        """`tx` must store the result, in a column that is declared with `db.columns.sealed`."""
        return (await self._current(tx)).seal(secret)

    async def reseal(self, tx: Tx, sealed: bytes) -> bytes:
        """The same version of a secret, under the current key."""
        return (await self._current(tx)).reseal(sealed, self._cipher_of(sealed))

    def open(self, sealed: bytes) -> str:
        return self._cipher_of(sealed).open(sealed)

    def key_for(self, purpose: Purpose) -> bytes:
        """A key for HMACs, once the service has started. A rotation keeps it, since no hash can be redone."""
        return self._hashing_keys[purpose]

    async def load_hashing_keys(self, db: Database) -> None:
        """Creates any that is missing."""
        stored = await db.values("SELECT purpose FROM hashing_keys")
        for purpose in sorted(set(get_args(Purpose)) - set(stored)):
            async with db.transaction() as tx:
                sealed = await self.seal(tx, (await self._first_key(tx, purpose)).hex())
                await tx.execute(
                    "INSERT INTO hashing_keys VALUES ($1, $2) ON CONFLICT DO NOTHING", purpose, sealed
                )
        rows = await db.rows("SELECT purpose, sealed FROM hashing_keys")
        self._hashing_keys = {purpose: bytes.fromhex(self.open(sealed)) for purpose, sealed in rows}

    async def require_keys(self, db: Queries) -> None:
        """Raises `BadSetting` unless this vault can decrypt everything that is stored."""
        [(current, former)] = await db.rows(_KEYS_IN_USE)
        known = {None, *(cipher.key_check for cipher in self._ciphers)}
        if current not in known:
            raise BadSetting(
                "FLOORLINE_SECRET_KEY: is not the key that this database's secrets were encrypted with."
                " To change keys, give that one as FLOORLINE_OLD_SECRET_KEY."
            )
        if former not in known:
            raise BadSetting(
                "FLOORLINE_OLD_SECRET_KEY: must be the former key until `floorline rotate-key` has finished."
                " Put it back, and run that again."
            )

    async def announce(self, session: Queries) -> None:
        """Shows a rotation which key this replica has, by an advisory lock that `session` keeps."""
        await session.execute(_ANNOUNCE, self._lock_id)
        await self.require_keys(session)

    async def replicas_with_another_key(self, db: Queries) -> list[str]:
        """The application names of the running replicas whose FLOORLINE_SECRET_KEY is not this vault's."""
        return await db.values(_WITH_ANOTHER_KEY, self._lock_id)

    async def _current(self, tx: Tx) -> Cipher:
        key_check = await tx.value(_KEYS_IN_USE)
        for cipher in self._ciphers:
            if cipher.key_check == key_check:
                return cipher
        raise UnknownKey

    def _cipher_of(self, sealed: bytes) -> Cipher:
        for cipher in self._ciphers:
            with suppress(InvalidTag):
                cipher.open(sealed)
                return cipher
        raise UnknownKey

    async def _first_key(self, tx: Tx, purpose: Purpose) -> bytes:
        """Random, so that no secret key reveals it. It is derived where hashes by such a key may exist."""
        has_badges = await tx.value("SELECT EXISTS (SELECT FROM users WHERE badge_hash IS NOT NULL)")
        if purpose == "mqtt sessions" or (purpose == "badges" and has_badges):
            return (await self._current(tx)).derive(purpose)
        return secrets.token_bytes(32)
