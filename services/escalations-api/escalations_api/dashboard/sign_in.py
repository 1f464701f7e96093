"""Password authentication for the sign-in form, with throttling.

A cookie lists the users who have signed in with a browser. Their attempts from such a browser are counted
separately, so that guessing from elsewhere cannot lock somebody out of their own tablet.
"""

import asyncio
import hmac
from dataclasses import dataclass

from escalations_api.accounts import throttle
from floorline_runtime.db.database import Database
from floorline_runtime.identity import passwords
from floorline_runtime.vault import Vault

MAX_KNOWN_USERS = 100

_ACCOUNTS = """
SELECT users.id, password_hash, lower(companies.name) = lower($2) AS in_named_company
FROM users JOIN companies ON companies.id = company_id
WHERE lower(users.name) = lower($1) AND password_hash IS NOT NULL AND NOT disabled
    AND company_id = coalesce($3, company_id)
ORDER BY in_named_company DESC LIMIT 2
"""


@dataclass(frozen=True)
class SignedIn:
    user_id: str
    known_users: str  # the cookie's new value: digests joined by dots, the latest first


@dataclass(frozen=True)
class Throttled:
    seconds: int


class CompanyNeeded:
    """Several companies have somebody of this name."""


class WrongCredentials:
    """The name, the company or the password is wrong. The user is not told which."""


class PasswordAuthenticator:
    def __init__(self, db: Database, vault: Vault) -> None:
        self._db = db
        self._vault = vault
        # Password hashing is limited, so that a flood of sign-ins leaves memory and cores for other work.
        self._hashing_slots = asyncio.Semaphore(2)

    async def authenticate(
        self, name: str, password: str, company: str, known_users: str, only_company_id: str | None
    ) -> SignedIn | Throttled | CompanyNeeded | WrongCredentials:
        accounts = await self._db.rows(_ACCOUNTS, name, company, only_company_id)
        if len(accounts) > 1:
            if not company:
                return CompanyNeeded()
            accounts = [account for account in accounts if account["in_named_company"]]
        user_id, password_hash = accounts[0][:2] if accounts else (None, None)

        # An unknown name is throttled like any other. It is hashed, since it may be a mistyped password.
        digest = self._digest(user_id or f"name {name.lower()}")
        digests = [each for each in known_users.split(".") if each]
        throttle_key = f"{digest} {'known' if digest in digests else 'new'}"
        if seconds := await throttle.begin_attempt(self._db, throttle_key):
            return Throttled(seconds)
        async with self._hashing_slots:
            matches = await passwords.matches(password, password_hash)
        if not matches or user_id is None:
            return WrongCredentials()
        await throttle.reset(self._db, throttle_key)
        return SignedIn(user_id, ".".join(list(dict.fromkeys([digest, *digests]))[:MAX_KNOWN_USERS]))

    def _digest(self, subject: str) -> str:
        return hmac.digest(self._vault.key_for("sign-in"), subject.encode(), "sha256").hex()[:24]
