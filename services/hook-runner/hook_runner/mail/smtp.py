"""The SMTP client: submits one email to the mail server, and returns the outcome as a value."""

import asyncio
import ssl
from contextlib import suppress
from email.message import EmailMessage
from email.utils import format_datetime
from functools import cached_property
from pathlib import Path

import aiosmtplib
from yarl import URL

from floorline_runtime.outbound.tls import client_context, describe_tls_error
from hook_runner.domain.delivery import SmtpRefusal, SmtpReplied, SmtpUnavailable
from hook_runner.domain.email import Email

_TIMEOUT_SEC = 30
# This 5xx reply is treated as temporary: the mail can still go once Floorline's SMTP settings are corrected.
_AUTHENTICATION_REQUIRED = 530


def compose(email: Email, sender: str) -> EmailMessage:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, ", ".join(email.to), email.subject
    message["Date"] = format_datetime(email.created_at)
    # The same on every attempt, so that a mail client can recognize a duplicate.
    message["Message-ID"] = f"<{email.id}@{sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    if email.text is not None:
        message.set_content(email.text)
    if email.html is not None:
        (message.set_content if email.text is None else message.add_alternative)(email.html, subtype="html")
    return message


class MailServer:
    def __init__(
        self,
        url: str | None,
        sender: str | None,
        *,
        ehlo_name: str | None = None,
        ca_file: Path | None = None,
        cert_file: Path | None = None,
    ) -> None:
        self._url = URL(url) if url else None
        self._sender = sender
        self._ehlo_name = ehlo_name
        self._ca_file = ca_file
        self._cert_file = cert_file

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = client_context(cafile=self._cert_file or self._ca_file)
        if self._cert_file:
            # A pinned certificate identifies the relay by itself, whoever signed it and whatever it names.
            context.check_hostname = False
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    async def send(self, email: Email) -> SmtpReplied | SmtpUnavailable:
        if not (self._url and self._sender):
            return SmtpUnavailable("no mail server is set up (FLOORLINE_SMTP_URL and FLOORLINE_MAIL_FROM)")
        client = self._client(self._url, self._sender)
        try:
            async with asyncio.timeout(2 * _TIMEOUT_SEC):
                await client.connect()
                outcome = await _submit(client, compose(email, self._sender), email.undelivered)
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit(timeout=2)
        except (aiosmtplib.SMTPException, OSError) as error:
            return SmtpUnavailable(f"the mail server {self._url.host} cannot be used: {_describe(error)}")
        finally:
            client.close()
        return outcome

    def _client(self, url: URL, sender: str) -> aiosmtplib.SMTP:
        implicit_tls = url.scheme == "smtps"
        # STARTTLS is required with a password or a trusted file. With None, it is used if it is offered.
        start_tls = True if url.user or self._ca_file or self._cert_file else None
        return aiosmtplib.SMTP(
            hostname=url.host,
            port=url.explicit_port or (465 if implicit_tls else 587 if url.user else 25),
            username=url.user,
            password=url.password,
            # The default is the host's name, which in a container is an id that strict relays refuse.
            local_hostname=self._ehlo_name or sender.partition("@")[2],
            use_tls=implicit_tls,
            start_tls=False if implicit_tls else start_tls,
            tls_context=self._tls,
            timeout=_TIMEOUT_SEC,
        )


async def _submit(client: aiosmtplib.SMTP, message: EmailMessage, to: list[str]) -> SmtpReplied:
    try:
        refused, _ = await client.send_message(message, recipients=to)
    except aiosmtplib.SMTPRecipientsRefused as error:
        return SmtpReplied({each.recipient: _read_refusal(each) for each in error.recipients})
    except aiosmtplib.SMTPDataError as error:
        return SmtpReplied(dict.fromkeys(to, _read_refusal(error)))
    return SmtpReplied({address: _read_refusal(reply) for address, reply in refused.items()})


def _read_refusal(reply: aiosmtplib.SMTPResponse | aiosmtplib.SMTPResponseException) -> SmtpRefusal:
    return SmtpRefusal(
        _describe(reply), permanent=reply.code >= 500 and reply.code != _AUTHENTICATION_REQUIRED
    )


def _describe(cause: object) -> str:
    # aiosmtplib wraps an error of implicit TLS, and lets one of STARTTLS through.
    for error in cause, getattr(cause, "__cause__", None):
        if isinstance(error, ssl.SSLError):
            return describe_tls_error(error)
    if isinstance(cause, aiosmtplib.SMTPResponse | aiosmtplib.SMTPResponseException):
        cause = f"{cause.code} {cause.message}"
    text = "".join(each if each.isprintable() else " " for each in str(cause)[:300])
    return text.rstrip(". ") or "it did not answer in time"
