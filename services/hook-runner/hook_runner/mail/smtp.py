"""Hands one email to the mail server, and says what became of it."""

import asyncio
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import format_datetime
from functools import cached_property

import aiosmtplib
from yarl import URL

from hook_runner.mail.models import Email

_TIMEOUT_SEC = 30
# "Sign in first" is about our settings, so the mail can still go once they are right.
_SIGN_IN_FIRST = 530


@dataclass(frozen=True)
class Refusal:
    reason: str
    for_good: bool


@dataclass(frozen=True)
class Handed:
    refused: dict[str, Refusal] = field(default_factory=dict)  # the server has the mail for all others


@dataclass(frozen=True)
class NoServer:
    reason: str


def compose(email: Email, sender: str) -> EmailMessage:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, ", ".join(email.to), email.subject
    message["Date"] = format_datetime(email.created_at)
    # The same on every attempt, so that a mailbox can tell a repeat.
    message["Message-ID"] = f"<{email.id}@{sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    if email.text is not None:
        message.set_content(email.text)
    if email.html is not None:
        (message.set_content if email.text is None else message.add_alternative)(email.html, subtype="html")
    return message


class MailServer:
    def __init__(self, url: str | None, sender: str | None) -> None:
        self._url = URL(url) if url else None
        self._sender = sender

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    async def send(self, email: Email) -> Handed | NoServer:
        if not (self._url and self._sender):
            return NoServer("no mail server is set up (FLOORLINE_SMTP_URL and FLOORLINE_MAIL_FROM)")
        client = self._client(self._url)
        try:
            async with asyncio.timeout(2 * _TIMEOUT_SEC):
                await client.connect()
                handed = await _hand_over(client, compose(email, self._sender), email.undelivered)
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit(timeout=2)
        except (aiosmtplib.SMTPException, OSError) as error:
            return NoServer(f"the mail server {self._url.host} cannot be used: {_words(error)}")
        finally:
            client.close()
        return handed

    def _client(self, url: URL) -> aiosmtplib.SMTP:
        from_the_start = url.scheme == "smtps"
        # With a password, TLS is a must. Without one, it is used if the server offers it.
        upgrade = True if url.user else None
        return aiosmtplib.SMTP(
            hostname=url.host,
            port=url.explicit_port or (465 if from_the_start else 587 if url.user else 25),
            username=url.user,
            password=url.password,
            use_tls=from_the_start,
            start_tls=False if from_the_start else upgrade,
            tls_context=self._tls,
            timeout=_TIMEOUT_SEC,
        )


async def _hand_over(client: aiosmtplib.SMTP, message: EmailMessage, to: list[str]) -> Handed:
    try:
        refused, _ = await client.send_message(message, recipients=to)
    except aiosmtplib.SMTPRecipientsRefused as error:
        return Handed({each.recipient: _refusal(each) for each in error.recipients})
    except aiosmtplib.SMTPDataError as error:
        return Handed(dict.fromkeys(to, _refusal(error)))
    return Handed({address: _refusal(reply) for address, reply in refused.items()})


def _refusal(reply: aiosmtplib.SMTPResponse | aiosmtplib.SMTPResponseException) -> Refusal:
    return Refusal(_words(reply), for_good=reply.code >= 500 and reply.code != _SIGN_IN_FIRST)


def _words(cause: object) -> str:
    if isinstance(cause, aiosmtplib.SMTPResponse | aiosmtplib.SMTPResponseException):
        cause = f"{cause.code} {cause.message}"
    text = "".join(each if each.isprintable() else " " for each in str(cause)[:300])
    return text.rstrip(". ") or "it did not answer in time"
