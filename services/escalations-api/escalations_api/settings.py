"""The settings of escalations-api."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from floorline_contracts.base import Duration
from floorline_runtime.settings import Settings

ServiceUrl = Annotated[
    str, StringConstraints(pattern=r"^https?://[^\s/]+\S*$"), AfterValidator(lambda url: url.rstrip("/"))
]


class EscalationsSettings(Settings):
    # Where the dashboard finds the other services. The defaults are their names in Compose.
    outbox_sender_url: ServiceUrl = "http://outbox-sender:8000"
    hook_runner_url: ServiceUrl = "http://hook-runner:8000"
    webhook_dispatcher_url: ServiceUrl = "http://webhook-dispatcher:8000"
    line_gateway_url: ServiceUrl = "http://line-gateway:8000"
    demo_url: ServiceUrl | None = None

    #: How long a sign-in lasts after its last page was closed.
    session_idle: Duration = "12h"

    #: How long ended escalations are kept; for ever if unset. The production log is kept in any case.
    keep_rows: Duration | None = None
