"""One attempt: builds the request from the webhook as it is now, signs it, and makes the call."""

import string
import time
from datetime import datetime
from urllib.parse import quote

from yarl import URL

from floorline_contracts.base import now
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from floorline_runtime.workers import log_failure
from webhook_dispatcher.delivery.oauth import NoToken, token_source
from webhook_dispatcher.delivery.policy import Answer
from webhook_dispatcher.delivery.signing import signatures
from webhook_dispatcher.delivery.tls import context_for
from webhook_dispatcher.events.models import StoredEvent
from webhook_dispatcher.payloads.template import BodyTooLarge, Template, body_of, content_type_of
from webhook_dispatcher.webhooks.models import PLAIN_HEADERS
from webhook_dispatcher.webhooks.store import StoredWebhook

EXCERPT_CHARACTERS = 1000
# More is read than is kept, so that an ordinary answer ends and its connection can be used again.
_READ_BYTES = 32 * 1024
_AS_IT_IS = string.punctuation.replace("%", "")
_SHORTEST_SECRET = 6


class Sender:
    def __init__(self, webhook: StoredWebhook, outbound: Outbound) -> None:
        setup, credentials = webhook.setup, webhook.credentials
        self._outbound = outbound
        self._credentials = credentials
        self._url = URL(setup.url)
        self._timeout = float(setup.timeout_sec)
        self._template = Template.of(setup.payload)
        self._tls = (
            context_for(setup.tls.ca, setup.tls.certificate, credentials.tls_key) if setup.tls else None
        )
        self._tokens = (
            token_source(webhook.id, outbound, setup.oauth, credentials.client_secret)
            if setup.oauth
            else None
        )
        self._headers = dict(credentials.headers)
        if "content-type" not in map(str.lower, self._headers):
            self._headers["Content-Type"] = content_type_of(setup.payload)
        self._hidden = [
            part
            for name, value in credentials.headers.items()
            if name.lower() not in PLAIN_HEADERS
            for part in (value, value.rpartition(" ")[2])
        ]

    async def send(self, event: StoredEvent, sequence: int | None) -> Answer:
        """A test has no `sequence`."""
        answer, began = Answer(now(), 0), time.monotonic()
        try:
            await self._call(answer, event, sequence)
        except BodyTooLarge as error:
            answer.error, answer.hopeless = str(error), True
        except NoToken as error:
            answer.error = f"no OAuth token: {error}"
        except Exception as error:
            # As a failed attempt it backs off and raises a row. As an exception it would stall unseen.
            log_failure("calling a receiver", error)
            answer.error = f"the call could not be made ({type(error).__name__}). Check the URL"
        answer.duration_ms = round((time.monotonic() - began) * 1000)
        return answer

    async def _call(self, answer: Answer, event: StoredEvent, sequence: int | None) -> None:
        body = body_of(event, self._template)
        token = await self._tokens.get(self._timeout, self._tls) if self._tokens else ""
        headers = self._headers | self._signed(event, body, answer.at)
        headers |= {"webhook-test": "true"} if sequence is None else {"webhook-sequence": str(sequence)}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        reply = await self._outbound.post_direct(
            self._url,
            timeout=self._timeout,
            max_body=_READ_BYTES,
            headers=headers,
            body=body,
            tls=self._tls,
        )
        self._note(answer, reply, token)

    def _signed(self, event: StoredEvent, body: bytes, at: datetime) -> dict[str, str]:
        webhook_id, timestamp = quote(event.id, safe=_AS_IT_IS), str(int(at.timestamp()))
        keys = [
            self._credentials.secret,
            *(old.secret for old in self._credentials.old_secrets if old.until > at),
        ]
        return {
            "webhook-id": webhook_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": signatures(keys, webhook_id, timestamp, body),
        }

    def _note(self, answer: Answer, reply: Reply | NoReply, token: str) -> None:
        if isinstance(reply, NoReply):
            answer.error = reply.reason
            return
        answer.status = reply.status
        answer.excerpt = self._excerpt(reply.body, token)
        if 200 <= reply.status < 300:
            return
        answer.error = f"the receiver answered {reply.status}"
        answer.retry_after = reply.headers.get("Retry-After")
        if 300 <= reply.status < 400 and (location := reply.headers.get("Location")):
            where = self._excerpt(location.encode(errors="replace"), token)
            answer.error += f" and points to {where}. Redirects are not followed: change the webhook's URL"
        if reply.status == 401 and self._tokens:
            self._tokens.forget(token)

    def _excerpt(self, body: bytes, token: str) -> str:
        """Some receivers echo a request's headers, and more people may read the log than those."""
        text = body.decode(errors="replace")
        for secret in (*self._hidden, token):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return text[:EXCERPT_CHARACTERS].replace("\0", "\ufffd")
