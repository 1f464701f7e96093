"""hook-runner's settings, which come from `FLOORLINE_…` environment variables."""

from typing import Annotated, Self

from pydantic import Field, SecretStr, model_validator

from floorline_contracts.base import Duration
from floorline_contracts.mail import Address
from floorline_runtime.settings import Settings, url_of


class HookSettings(Settings):
    smtp_url: Annotated[SecretStr, url_of("smtp", "smtps")] | None = None
    mail_from: Address | None = None
    mail_retry_sec: float = Field(5, gt=0, le=600)
    script_workers: int = Field(64, ge=8, le=256)
    keep_executions: Duration = "30d"
    keep_emails: Duration = "30d"

    @model_validator(mode="after")
    def _mail_has_a_sender(self) -> Self:
        if self.smtp_url and not self.mail_from:
            raise ValueError("FLOORLINE_MAIL_FROM: is not set, and FLOORLINE_SMTP_URL needs it")
        return self
