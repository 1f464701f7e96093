"""Checks a name and a password, and slows whoever keeps getting them wrong.

A browser in which the person has signed in before has a count of its own: guessing from elsewhere cannot
shut them out of their tablet.
"""

import asyncio
import hashlib
import hmac
from dataclasses import dataclass

from escalations_api.accounts import guesses
from floorline_runtime.db.database import Database
from floorline_runtime.identity import passwords

PEOPLE_PER_BROWSER = 100

_ACCOUNTS = """
SELECT users.id, password_hash, lower(companies.name) = lower($2) AS in_named_company
FROM users JOIN companies ON companies.id = company_id
WHERE lower(users.name) = lower($1) AND password_hash IS NOT NULL AND NOT disabled
ORDER BY in_named_company DESC LIMIT 2
"""


@dataclass(frozen=True)
class Admitted:
    user_id: str
    known: str  # the browser's new list of the people who have signed in there


@dataclass(frozen=True)
class Wait:
    seconds: int


class WhichCompany:
    """Several companies have somebody of this name."""


class Wrong:
    """The name, the company or the password. Nobody is told which."""


class Doorman:
    def __init__(self, db: Database, secret_key: str) -> None:
        self._db = db
        self._secret_key = secret_key.encode()
        self._hashing = asyncio.Semaphore(2)  # a flood of sign-ins must leave memory and cores for the rows

    async def check(
        self, name: str, password: str, company: str, known: str
    ) -> Admitted | Wait | WhichCompany | Wrong:
        accounts = await self._db.rows(_ACCOUNTS, name, company)
        if len(accounts) > 1:
            if not company:
                return WhichCompany()
            accounts = [account for account in accounts if account["in_named_company"]]
        user_id, password_hash = accounts[0][:2] if accounts else (None, None)

        # A name that nobody has is slowed like any other. It is hashed, since it may be a mistyped password.
        mark = self._mark(user_id or f"name {name.lower()}")
        marks = [each for each in known.split(".") if each]
        who = f"{mark} {'known' if mark in marks else 'new'}"
        if seconds := await guesses.seconds_to_wait(self._db, who):
            return Wait(seconds)
        async with self._hashing:
            right = await passwords.matches(password, password_hash)
        if not right or user_id is None:
            return Wrong()
        await guesses.forget(self._db, who)
        return Admitted(user_id, ".".join(list(dict.fromkeys([mark, *marks]))[:PEOPLE_PER_BROWSER]))

    def _mark(self, subject: str) -> str:
        return hmac.new(self._secret_key, f"sign-in {subject}".encode(), hashlib.sha256).hexdigest()[:24]
