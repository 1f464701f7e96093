"""What a script is given."""

from dataclasses import dataclass

from floorline_contracts.base import JsonObject
from floorline_contracts.hooks import Hooked


@dataclass(frozen=True)
class Occasion:
    """A write or a move at the moment that a hook runs on it."""

    company_id: str
    hooked: Hooked
    result: JsonObject | None = None  # what Plex answered. Without it, this is a before hook
    correlation_id: str | None = None
    tester: str | None = None  # who pressed Test

    def context(self) -> JsonObject:
        hooked, after = self.hooked, self.result is not None
        return {
            "event": f"{'after' if after else 'before'}.{hooked.transaction}",
            "transaction": hooked.transaction,
            "companyId": self.company_id,
            "siteId": hooked.site_id or "",
            "ref": hooked.ref,
            "request": hooked.request if hooked.changeable else {},
            "details": hooked.details,
            **({"result": self.result} if after else {}),
            "user": self.tester or hooked.user,
            "surface": "setup_test" if self.tester else hooked.surface,
            "test": self.tester is not None,
        }
