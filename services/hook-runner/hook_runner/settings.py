"""hook-runner's settings, which come from `FLOORLINE_…` environment variables."""

import ssl
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from floorline_contracts.base import Duration
from floorline_contracts.mail import Address
from floorline_runtime.outbound.tls import client_context
from floorline_runtime.settings import Settings, url_of


def _holds_certificates(file: Path) -> Path:
    try:
        client_context(cafile=file)
    except ssl.SSLError:
        raise ValueError(f"{file} holds no certificate in PEM form") from None
    except OSError as error:
        raise ValueError(f"{file} cannot be read ({error.strerror})") from None
    return file


CertificateFile = Annotated[Path, AfterValidator(_holds_certificates)]


class HookSettings(Settings):
    smtp_url: Annotated[SecretStr, url_of("smtp", "smtps")] | None = None
    mail_from: Address | None = None
    smtp_ehlo_name: str | None = Field(None, max_length=253, pattern=r"^[A-Za-z0-9.:\[\]-]+$")
    smtp_ca_file: CertificateFile | None = None
    smtp_cert_file: CertificateFile | None = None
    mail_retry_sec: float = Field(5, gt=0, le=600)
    script_workers: int = Field(64, ge=8, le=256)
    keep_executions: Duration = "30d"
    keep_emails: Duration = "30d"

    @model_validator(mode="after")
    def _mail_has_a_sender(self) -> Self:
        if self.smtp_url and not self.mail_from:
            raise ValueError("FLOORLINE_MAIL_FROM: is not set, and FLOORLINE_SMTP_URL needs it")
        return self

    @model_validator(mode="after")
    def _mail_trusts_one_file(self) -> Self:
        if self.smtp_ca_file and self.smtp_cert_file:
            raise ValueError("FLOORLINE_SMTP_CERT_FILE: set either it or FLOORLINE_SMTP_CA_FILE, not both")
        return self
