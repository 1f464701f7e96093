"""The stand-in's web service account, with the lock-out that is reported of Plex."""

import time
from dataclasses import dataclass

_FAILURES_TO_LOCK = 6
_LOCK_SEC = 30 * 60


@dataclass
class Account:
    may_use_api: bool = True
    failures_in_a_row: int = 0  # only a successful sign-in resets it
    locked_until: float = 0  # on `time.monotonic`

    def sign_in(self, *, is_right: bool) -> bool:
        """A locked account rejects the right password too."""
        if time.monotonic() < self.locked_until:
            return False
        self.failures_in_a_row = 0 if is_right else self.failures_in_a_row + 1
        if self.failures_in_a_row >= _FAILURES_TO_LOCK:
            self.locked_until = time.monotonic() + _LOCK_SEC
        return is_right
