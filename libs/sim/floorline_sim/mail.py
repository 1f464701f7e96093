"""An SMTP server that records mail instead of delivering it."""

import asyncio
import email
import email.policy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from email.message import EmailMessage
from weakref import WeakSet

from aiosmtpd.smtp import SMTP, Envelope, Session

from floorline_sim.listener import LOOPBACK, Listener


@dataclass(frozen=True)
class Mail:
    sender: str | None
    recipients: list[str]
    message: EmailMessage

    @property
    def subject(self) -> str:
        return str(self.message.get("Subject", ""))

    def body(self, subtype: str = "plain") -> str | None:
        part = self.message.get_body((subtype,))
        return None if part is None else str(part.get_content())


class MailCatcher(Listener):
    """Appends each message to `mail`, or passes it to the callback `keep` if that is given."""

    def __init__(
        self, port: int = 0, *, host: str = LOOPBACK, keep: Callable[[Mail], None] | None = None
    ) -> None:
        super().__init__(port, host=host)
        self.mail: list[Mail] = []
        self._keep = keep or self.mail.append
        self._refusals: deque[str] = deque()
        self._server: asyncio.Server | None = None
        self._sessions: WeakSet[SMTP] = WeakSet()

    def refuse_next(self, *replies: str) -> None:
        """Answers the next messages with these SMTP replies, such as `"451 Try again later"`."""
        self._refusals.extend(replies)

    async def _listen(self) -> None:
        if not self._server:
            self._server = await asyncio.get_running_loop().create_server(self._session, self.host, self.port)

    async def down(self) -> None:
        if server := self._server:
            self._server = None
            server.close()
            for session in self._sessions:
                if session.transport:
                    session.transport.close()
            await server.wait_closed()

    def _session(self) -> SMTP:
        session = SMTP(self, hostname="localhost", enable_SMTPUTF8=True)
        self._sessions.add(session)
        return session

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:  # noqa: N802
        if self._refusals:
            return self._refusals.popleft()
        message = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        self._keep(Mail(envelope.mail_from, envelope.rcpt_tos, message))
        return "250 OK"
