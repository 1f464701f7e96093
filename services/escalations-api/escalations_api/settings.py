"""The settings of escalations-api."""

from typing import Annotated, Self

from pydantic import AfterValidator, ByteSize, StringConstraints, model_validator

from floorline_contracts.base import Duration, duration
from floorline_runtime.settings import RetentionPeriod, Settings

ServiceUrl = Annotated[
    str, StringConstraints(pattern=r"^https?://[^\s/]+\S*$"), AfterValidator(lambda url: url.rstrip("/"))
]


def _is_a_database_size(size: ByteSize) -> ByteSize:
    if not 10**6 <= size <= 10**18:
        raise ValueError('must be a size with its unit, such as "500GB"')
    return size


class EscalationsSettings(Settings):
    # Where the dashboard finds the other services. The defaults are their names in Compose.
    outbox_sender_url: ServiceUrl = "http://outbox-sender:8000"
    hook_runner_url: ServiceUrl = "http://hook-runner:8000"
    webhook_dispatcher_url: ServiceUrl = "http://webhook-dispatcher:8000"
    line_gateway_url: ServiceUrl = "http://line-gateway:8000"
    demo_url: ServiceUrl | None = None

    #: How long a sign-in lasts after its last page was closed.
    session_idle: Duration = "12h"

    # Each is for ever if unset.
    keep_rows: RetentionPeriod | None = None
    keep_facts: RetentionPeriod | None = None
    keep_genealogy: RetentionPeriod | None = None
    keep_machine_history: RetentionPeriod | None = None

    #: The size that the database has room for. Admins are warned as it nears that; nothing is refused.
    database_limit: Annotated[ByteSize, AfterValidator(_is_a_database_size)] = ByteSize(50 * 10**9)

    @model_validator(mode="after")
    def _genealogy_outlasts_facts(self) -> Self:
        facts, genealogy = self.keep_facts, self.keep_genealogy
        if genealogy and not (facts and duration(facts) <= duration(genealogy)):
            raise ValueError("FLOORLINE_KEEP_GENEALOGY: needs a FLOORLINE_KEEP_FACTS that is no longer.")
        return self
