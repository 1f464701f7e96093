"""Builds the `context` argument of a script's `main`."""

from dataclasses import dataclass

from floorline_contracts.base import JsonObject
from floorline_contracts.hooks import HookTarget


@dataclass(frozen=True)
class HookInvocation:
    """The write or move that a hook runs on, and the circumstances of the run."""

    company_id: str
    target: HookTarget
    result: JsonObject | None = None  # Plex's answer for an after hook, and None for a before hook
    correlation_id: str | None = None
    tester: str | None = None  # the user's name, if the run is a test

    def context(self) -> JsonObject:
        target, after = self.target, self.result is not None
        return {
            "event": f"{'after' if after else 'before'}.{target.transaction}",
            "transaction": target.transaction,
            "companyId": self.company_id,
            "siteId": target.site_id or "",
            "ref": target.ref,
            "request": target.request,
            "details": target.details,
            **({"result": self.result} if after else {}),
            "user": self.tester or target.user,
            "surface": "setup_test" if self.tester else target.surface,
            "test": self.tester is not None,
        }
