"""The webhook API's filters and responses. What a user submits is in `domain.webhooks`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Name
from floorline_contracts.versioned import Versioned
from floorline_runtime.db.paging import Paging
from webhook_dispatcher.domain.webhooks import WebhookConfig


class Webhook(WebhookConfig, Versioned):
    id: str
    header_names: list[str] = Field(description="Their values are secret, but for `plainHeaders`")
    plain_headers: dict[str, str] = Field(description="`Content-Type` and `Accept`, if it sets them")
    status: Literal["active", "failing", "paused"] = Field(
        description="`failing` while a message is retried, or one was given up and none delivered since"
    )
    paused_at: datetime | None
    paused_by: str | None
    backlog: int = Field(description="Messages in its queue")
    given_up: int = Field(description="Messages that were given up, and neither replayed nor let go of")
    failing_since: datetime | None
    last_error: str | None = Field(description="Of the message that makes it `failing`")
    created_at: datetime
    credentials_version: bytes = Field(exclude=True, repr=False)

    def versioned_content(self) -> object:
        """Leaves out the state of its deliveries, which changes while somebody edits it."""
        return [self.credentials_version, *(getattr(self, name) for name in WebhookConfig.model_fields)]


class WebhookWithSecret(Webhook):
    secret: str = Field(description="Checks the signatures. It is shown only this once")


class WebhookFilter(Paging):
    name: Name | None = None
