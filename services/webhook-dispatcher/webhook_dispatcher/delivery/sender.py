"""Makes one delivery attempt: builds the request, signs it, and calls the receiver."""

import string
import time
from datetime import datetime
from urllib.parse import quote

from yarl import URL

from floorline_contracts.base import now
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from floorline_runtime.workers import log_failure
from webhook_dispatcher.delivery.oauth import NoToken, token_source
from webhook_dispatcher.domain.events import StoredEvent
from webhook_dispatcher.domain.payloads.template import (
    BodyTooLarge,
    PayloadTemplate,
    body_of,
    content_type_of,
)
from webhook_dispatcher.domain.retries import AttemptResult
from webhook_dispatcher.domain.signing import signatures
from webhook_dispatcher.domain.webhooks import PLAIN_HEADERS, StoredWebhook
from webhook_dispatcher.webhooks.tls import context_for

EXCERPT_CHARACTERS = 1000
# More is read than is kept, so that an ordinary response ends and its connection can be used again.
_READ_BYTES = 32 * 1024
# The status decides, so a device that never ends its answer must not cost each message the whole timeout.
_MAX_SILENCE_SEC = 0.5
_UNESCAPED_IN_ID = string.punctuation.replace("%", "")
_MIN_SECRET_LENGTH = 6


class WebhookSender:
    def __init__(self, webhook: StoredWebhook, outbound: Outbound) -> None:
        config, credentials = webhook.config, webhook.credentials
        self._outbound = outbound
        self._credentials = credentials
        self._url = URL(config.url)
        self._timeout = float(config.timeout_sec)
        self._template = PayloadTemplate.of(config.payload)
        self._tls = (
            context_for(config.tls.ca, config.tls.certificate, credentials.tls_key) if config.tls else None
        )
        self._tokens = (
            token_source(webhook.id, outbound, config.oauth, credentials.client_secret)
            if config.oauth
            else None
        )
        self._headers = dict(credentials.headers)
        if "content-type" not in map(str.lower, self._headers):
            self._headers["Content-Type"] = content_type_of(config.payload)
        self._secrets = [
            part
            for name, value in credentials.headers.items()
            if name.lower() not in PLAIN_HEADERS
            for part in (value, value.rpartition(" ")[2])
        ]

    async def send(self, event: StoredEvent, sequence: int | None) -> AttemptResult:
        """Makes the call, and returns any failure as part of the result. A test has no `sequence`."""
        result, began = AttemptResult(now(), 0), time.monotonic()
        try:
            await self._call(result, event, sequence)
        except BodyTooLarge as error:
            result.error, result.permanent = str(error), True
        except NoToken as error:
            result.error = f"no OAuth token: {error}"
        except Exception as error:
            # Recorded as a failed attempt, it gets backoff and an alert. Raised, it would stall the queue.
            log_failure("calling a receiver", error)
            result.error = "the call could not be made. Check the URL"
        result.duration_ms = round((time.monotonic() - began) * 1000)
        return result

    async def _call(self, result: AttemptResult, event: StoredEvent, sequence: int | None) -> None:
        body = body_of(event, self._template)
        token = await self._tokens.get(self._timeout, self._tls) if self._tokens else ""
        headers = self._headers | self._signature_headers(event, body, result.at)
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
            max_silence=_MAX_SILENCE_SEC,
        )
        self._read_reply(result, reply, token)

    def _signature_headers(self, event: StoredEvent, body: bytes, at: datetime) -> dict[str, str]:
        webhook_id, timestamp = quote(event.id, safe=_UNESCAPED_IN_ID), str(int(at.timestamp()))
        keys = [
            self._credentials.secret,
            *(old.secret for old in self._credentials.old_secrets if old.until > at),
        ]
        return {
            "webhook-id": webhook_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": signatures(keys, webhook_id, timestamp, body),
        }

    def _read_reply(self, result: AttemptResult, reply: Reply | NoReply, token: str) -> None:
        if isinstance(reply, NoReply):
            result.error, result.stale_connection = reply.reason, reply.stale_connection
            return
        result.status = reply.status
        result.excerpt = self._excerpt(reply.body, token)
        if 200 <= reply.status < 300:
            return
        result.error = f"the receiver answered {reply.status}"
        result.retry_after = reply.headers.get("Retry-After")
        if 300 <= reply.status < 400 and (location := reply.headers.get("Location")):
            where = self._excerpt(location.encode(errors="replace"), token)
            result.error += f" and points to {where}. Redirects are not followed: change the webhook's URL"
        if reply.status == 401 and self._tokens:
            self._tokens.invalidate(token)

    def _excerpt(self, body: bytes, token: str) -> str:
        """The start of a body with secrets redacted, since some receivers echo the request's headers."""
        text = body.decode(errors="replace")
        for secret in (*self._secrets, token):
            if len(secret) >= _MIN_SECRET_LENGTH:
                text = text.replace(secret, "[hidden]")
        return text[:EXCERPT_CHARACTERS].replace("\0", "\ufffd")
