"""Badge numbers: their normal form, their keyed hash, and the shape that sets them apart from most labels."""

import hmac
import re
from collections.abc import Callable
from dataclasses import dataclass

MIN_LENGTH = 4
MAX_LENGTH = 64

_AIM_PREFIX = re.compile(r"^\][A-Za-z][0-9A-Za-z]")


def normalized(scanned: str) -> str:
    """Readers differ in prefix, sentinels, separators, zero padding and case, so none of those counts."""
    bare = _AIM_PREFIX.sub("", scanned.strip())
    return re.sub(r"[^A-Za-z0-9]", "", bare).upper().lstrip("0")


def check_length(scanned: str) -> str:
    if not MIN_LENGTH <= len(normalized(scanned)) <= MAX_LENGTH:
        raise ValueError(
            f"a badge has {MIN_LENGTH} to {MAX_LENGTH} letters and digits, not counting leading zeros"
        )
    return scanned


def shape_of(scanned: str) -> str:
    """Such as `8 digits` or `10 mixed`. The dashboard's tablet/badge-scans.js computes the same."""
    number = normalized(scanned)
    return f"{len(number)} {'digits' if number.isdigit() else 'mixed'}"


@dataclass(frozen=True, repr=False)
class BadgeHasher:
    """HMAC-SHA256. Badge numbers are few enough to try them all, so only a secret key can protect them."""

    key: Callable[[], bytes]  # it is known only once the service has started

    def hash(self, company_id: str, scanned: str) -> bytes:
        return hmac.digest(self.key(), f"{company_id} {normalized(scanned)}".encode(), "sha256")
