"""Argon2id with OWASP's parameters (19 MiB, 2 passes), off the event loop."""

import asyncio
import secrets
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

MIN_LENGTH = 8

_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def generate() -> str:
    """About 77 bits, easy to tell apart and to type on a tablet, and with no vowels to spell words."""
    return "-".join(
        "".join(secrets.choice("bcdfghjkmnpqrstvwxyz23456789") for _ in range(4)) for _ in range(4)
    )


def _normalized(password: str) -> str:
    """Keyboards differ in how they encode the same accented letter."""
    return unicodedata.normalize("NFKC", password)


async def hashed(password: str) -> str:
    return await asyncio.to_thread(_hasher.hash, _normalized(password))


async def matches(password: str, password_hash: str | None) -> bool:
    """Takes as long without a hash as with one, so that the time does not tell which names exist."""
    if password_hash is None:
        await hashed(password)
        return False
    try:
        return await asyncio.to_thread(_hasher.verify, password_hash, _normalized(password))
    except VerificationError:
        return False
